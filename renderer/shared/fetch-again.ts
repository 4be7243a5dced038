import { perform } from './actions.ts';
import { callEngine } from './bridge.ts';
import { notify, runAction, useApp } from './store.ts';

/** A run that had nothing left to do is resumed for it. Any other would go on with its whole queue, so that is the user's call. */
export function fetchAgain(url: string): void {
  runAction(async () => {
    const { run } = useApp.getState();
    const [refused] = (await callEngine('fetchAgain', { urls: [url] })).refused;
    if (refused) throw new Error(`It was not queued. ${refused.reason.replace(/\.$/, '')}.`);
    const wasFinished = run?.state === 'ended' && run.totals.queued === 0 && !run.fleet;
    if (wasFinished) perform('togglePause');
    notify(
      wasFinished || run?.state === 'crawling'
        ? 'It is being fetched again.'
        : 'It is at the front of its queue. Resume the crawl to fetch it.',
    );
  });
}
