import type { ReactElement } from 'react';
import { formatRate, plural } from '../../src/protocol/format.ts';
import { ask } from '../shared/bridge.ts';
import { NumberField } from '../shared/number-field.tsx';
import { attempt, notify } from '../shared/store.ts';
import { tune } from '../shared/tune.ts';

export function BulkTuning({ names }: { names: string[] }): ReactElement {
  const subject = plural(names.length, 'target');
  const button = (label: string, onClick: () => void): ReactElement => (
    <button type="button" onClick={onClick}>
      {label}
    </button>
  );
  return (
    <fieldset className="row" aria-label="Selected targets" style={{ flex: 'none' }}>
      <b>{subject}:</b>
      <NumberField
        aria-label="Ceiling for the selected targets"
        placeholder="Ceiling /s"
        style={{ width: 78 }}
        value={null}
        onCommit={(maxRate) => tune(names, { maxRate }, `${subject}: ceiling ${formatRate(maxRate)}.`)}
      />
      {button('Adaptive', () => tune(names, { mode: 'adaptive' }, `${subject}: adaptive pace.`))}
      {button('Fixed', () => tune(names, { mode: 'fixed' }, `${subject}: fixed pace.`))}
      {button('Pause', () => tune(names, { paused: true }, `${subject} paused.`))}
      {button('Park', () =>
        attempt(async () => {
          await ask('park', { targets: names });
          notify(`${subject} parked. The crawl can end without them.`, () => ask('unpark', { targets: names }));
        }),
      )}
      {button('Resume', () => {
        tune(names, { paused: false }, `${subject} resumed.`);
        attempt(() => ask('unpark', { targets: names }));
      })}
    </fieldset>
  );
}
