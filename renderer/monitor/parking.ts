import { plural } from '../../src/protocol/format.ts';
import { perform } from '../shared/actions.ts';
import { callEngine } from '../shared/bridge.ts';
import { notify, useApp } from '../shared/store.ts';

export async function park(targets: string[]): Promise<void> {
  const wasCrawling = useApp.getState().run?.state === 'crawling';
  await callEngine('park', { targets });
  notify(`${plural(targets.length, 'target')} parked. The crawl can end without them.`, async () => {
    await callEngine('unpark', { targets });
    // Parking the last busy target ends the crawl, which has to be undone as well.
    if (wasCrawling && useApp.getState().run?.endReason === 'parked') await callEngine('resume', {});
  });
}

/** A crawl that has ended for want of these targets goes on. */
export async function unpark(targets: string[]): Promise<void> {
  const { run } = useApp.getState();
  await callEngine('unpark', { targets });
  const hasRunDry = run?.endReason === 'parked' && !run.fleet;
  if (hasRunDry) perform('togglePause');
  const outlook = hasRunDry || run?.state === 'crawling' ? '' : ' Resume the crawl to go on.';
  notify(`${targets.length === 1 ? targets[0] : plural(targets.length, 'target')} unparked.${outlook}`);
}
