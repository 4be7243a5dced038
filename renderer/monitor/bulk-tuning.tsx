import type { ReactElement } from 'react';
import { formatRate, plural } from '../../src/protocol/format.ts';
import { ask } from '../shared/bridge.ts';
import { NumberField } from '../shared/number-field.tsx';
import { attempt, notify, useApp } from '../shared/store.ts';
import { tune } from '../shared/tune.ts';

async function park(targets: string[]): Promise<void> {
  const wasCrawling = useApp.getState().run?.state === 'crawling';
  await ask('park', { targets });
  notify(`${plural(targets.length, 'target')} parked. The crawl can end without them.`, async () => {
    await ask('unpark', { targets });
    // Parking the last busy target ends the crawl, which has to be undone as well.
    if (wasCrawling && useApp.getState().run?.endReason === 'parked') await ask('resume', {});
  });
}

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
      {button('Park', () => attempt(() => park(names)))}
      {button('Resume', () => {
        tune(names, { paused: false }, `${subject} resumed.`);
        attempt(() => ask('unpark', { targets: names }));
      })}
    </fieldset>
  );
}
