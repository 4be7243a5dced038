import type { ReactElement } from 'react';
import { useShallow } from 'zustand/react/shallow';
import { formatRate, plural } from '../../src/protocol/format.ts';
import { tune } from '../shared/edit-settings.ts';
import { NumberField } from '../shared/number-field.tsx';
import { runAction, useApp } from '../shared/store.ts';
import { park, unpark } from './parking.ts';

export function BulkTuning({ names }: { names: string[] }): ReactElement {
  const subject = plural(names.length, 'target');
  const parked = useApp(useShallow(({ targets }) => names.filter((name) => targets.get(name)?.state === 'parked')));
  const button = (label: string, onClick: () => void): ReactElement => (
    <button type="button" onClick={onClick}>
      {label}
    </button>
  );
  return (
    <fieldset className="row bulk-tuning" aria-label="Selected targets">
      <b>{subject}:</b>
      <NumberField
        name="maxRate"
        aria-label="Ceiling for the selected targets"
        placeholder="Ceiling /s"
        style={{ width: 78 }}
        value={null}
        onCommit={(maxRate) => tune(names, { maxRate }, `${subject}: ceiling ${formatRate(maxRate)}.`)}
      />
      {button('Adaptive', () => tune(names, { mode: 'adaptive' }, `${subject}: adaptive pace.`))}
      {button('Fixed', () => tune(names, { mode: 'fixed' }, `${subject}: fixed pace.`))}
      {button('Pause', () => tune(names, { paused: true }, `${subject} paused.`))}
      {button('Resume', () =>
        tune(
          names,
          { paused: false },
          `${subject} resumed.${parked.length > 0 ? ' Those that are parked stay so.' : ''}`,
        ),
      )}
      {parked.length < names.length &&
        button('Park', () => runAction(() => park(names.filter((name) => !parked.includes(name)))))}
      {parked.length > 0 && button('Unpark', () => runAction(() => unpark(parked)))}
    </fieldset>
  );
}
