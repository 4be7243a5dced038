import type { ReactElement } from 'react';
import { formatRate, plural } from '../../src/protocol/format.ts';
import { callEngine } from '../shared/bridge.ts';
import { tune } from '../shared/edit-settings.ts';
import { NumberField } from '../shared/number-field.tsx';
import { notify, runAction, useApp } from '../shared/store.ts';

async function park(targets: string[]): Promise<void> {
  const wasCrawling = useApp.getState().run?.state === 'crawling';
  await callEngine('park', { targets });
  notify(`${plural(targets.length, 'target')} parked. The crawl can end without them.`, async () => {
    await callEngine('unpark', { targets });
    // Parking the last busy target ends the crawl, which has to be undone as well.
    if (wasCrawling && useApp.getState().run?.endReason === 'parked') await callEngine('resume', {});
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
      {button('Park', () => runAction(() => park(names)))}
      {button('Resume', () => {
        tune(names, { paused: false }, `${subject} resumed.`);
        runAction(() => callEngine('unpark', { targets: names }));
      })}
    </fieldset>
  );
}
