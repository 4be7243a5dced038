// Every way of putting URLs in the queue ends here, so that each says truly what will become of them.
import { plural } from '../../src/protocol/format.ts';
import type { Output } from '../../src/protocol/requests.ts';
import { perform } from './actions.ts';
import { callEngine } from './bridge.ts';
import { notify, runAction, useApp } from './store.ts';

export interface Queued {
  count: number;
  refused?: Output<'fetchAgain'>['refused'];
  note?: string;
}

function refusalText([first, ...others]: NonNullable<Queued['refused']>): string {
  if (!first) return '';
  const reason = first.reason.replace('Use --allow-private', 'Switch on allowPrivate in Settings').replace(/\.$/, '');
  return `Not queued: ${first.url}. ${reason}.${others.length > 0 ? ` Nor ${plural(others.length, 'other URL')}.` : ''}`;
}

/** Why the targets of these URLs would send nothing, though the crawl goes on. */
function standstillOf(urls: string[]): string {
  const hosts = new Set(urls.map((url) => URL.parse(url)?.hostname));
  const isOf = (name: string): boolean =>
    name.startsWith('*.') ? [...hosts].some((host) => `.${host}`.endsWith(name.slice(1))) : hosts.has(name);
  const still = [...useApp.getState().targets.values()].find(
    ({ name, state, tuning }) => (tuning.paused || state === 'parked' || state === 'capped') && isOf(name),
  );
  return still ? `${still.name} gets no requests for now (${still.tuning.paused ? 'Paused' : still.stateText}).` : '';
}

/** A run that had nothing left to do is resumed for them. Any other would go on with its whole queue, so that is the user's call. */
export async function queueUrls(urls: string[], queue: () => Promise<Queued>): Promise<void> {
  const { run } = useApp.getState();
  const { count, refused = [], note } = await queue();
  const sentences = (...parts: (string | undefined)[]): string => parts.filter(Boolean).join(' ');
  if (count === 0 && refused.length > 0) throw new Error(sentences(refusalText(refused), note));
  if (count === 0) return notify(sentences('Nothing was queued.', note));
  const wasFinished = run?.state === 'ended' && run.totals.queued === 0 && !run.fleet;
  const standstill = standstillOf(urls);
  if (wasFinished && !standstill) perform('togglePause');
  const goesOn = wasFinished ? 'The crawl goes on.' : '';
  const outlook =
    wasFinished || run?.state === 'crawling' ? goesOn : `Resume the crawl to fetch ${count === 1 ? 'it' : 'them'}.`;
  notify(sentences(`${plural(count, 'URL')} queued.`, standstill || outlook, note, refusalText(refused)));
}

export function fetchAgain(url: string): void {
  runAction(() =>
    queueUrls([url], async () => {
      const { queued, refused } = await callEngine('fetchAgain', { urls: [url] });
      return { count: queued, refused };
    }),
  );
}

export async function addSeeds(text: string): Promise<Queued> {
  const { added, waiting, known, refused } = await callEngine('addUrls', { text });
  const notes = [
    known > 0 && `${plural(known, 'URL')} had been queued or fetched already.`,
    waiting > 0 &&
      `robots.txt is still to be read for ${plural(waiting, 'URL')}, and may forbid ${waiting === 1 ? 'it' : 'them'}.`,
  ];
  return { count: added, refused, note: notes.filter(Boolean).join(' ') };
}
