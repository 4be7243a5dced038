// The pages that were known as of two runs, side by side.
import { captureById } from '../../collection/capture-index.ts';
import type { Database } from '../../collection/database.ts';
import type { PageSelection } from '../../collection/page-selection.ts';
import { PAGING_NAMES } from '../../frontier/families/pattern.ts';
import type { CaptureRow } from '../../protocol/rows.ts';
import { NoiseMask } from './noise.ts';

export type Runs = [before: number, after: number];

type Known = Pick<CaptureRow, 'id' | 'run'>;

/** A page that a run could not read keeps its last capture, so the two may be the same. */
export interface PagePair {
  url: string;
  before?: Known;
  after?: Known;
}

const CACHE_BUSTER = /^(_|cb|no_?cache|cache_?bust(er)?)=/i;

/** A link that carries the time, to get past caches, names the same page in every run. */
function withoutCacheBuster(url: string, timeMs: number): string {
  const [, address, query, fragment] = /^([^?#]*)\?([^#]*)(.*)$/.exec(url) ?? [];
  if (query === undefined) return url;
  const isClock = (parameter: string): boolean =>
    new NoiseMask([timeMs]).isEpochTime(Number(/^(?:_?t|ts|v|timestamp)=(\d+)$/.exec(parameter)?.[1]));
  const kept = query.split('&').filter((parameter) => !CACHE_BUSTER.test(parameter) && !isClock(parameter));
  return `${address}${kept.length > 0 ? '?' : ''}${kept.join('&')}${fragment}`;
}

export async function pagePairs(runs: Runs, select: (run: number) => PageSelection): Promise<PagePair[]> {
  const pairs = new Map<string, PagePair>();
  for (const [side, run] of [['before', runs[0]] as const, ['after', runs[1]] as const]) {
    for await (const window of select(run).matching()) {
      for (const page of window.filter(({ isChosen }) => isChosen)) {
        const request = `${withoutCacheBuster(page.url, page.timeMs)} ${page.requestDigest}`;
        pairs.set(request, { ...pairs.get(request), url: page.url, [side]: { id: page.id, run: page.run } });
      }
    }
  }
  return [...pairs.values()].sort((a, b) => (a.url < b.url ? -1 : 1));
}

/** `isSame`: byte for byte, so there is no need to read them. */
export function capturesOfPair(
  db: Database,
  pair: PagePair,
): { before?: CaptureRow; after?: CaptureRow; isSame: boolean } {
  const [before, after] = [pair.before, pair.after].map((known) => known && captureById(db, known.id));
  if (!before || !after) return { before, after, isSame: false };
  const isAlike = before.digest !== null && before.digest === after.digest && before.domDigest === after.domDigest;
  return { before, after, isSame: isAlike || before.id === after.id };
}

/** What APIs call the page, beside the names that sites use. */
const PAGING_PARAMETER = /^(_?page[_-]?(number|token|\[\w+\])?|starting_after|next|\$skip)$/i;
const PAGING_PATH = /\/(page[/_-]?\d+|index)(\.\w{3,4})?\/?$|\/$/i;

/** What all the pages of one paged list have in common: the URL without its page number or cursor. */
export function listingOf(address: string): string {
  const url = new URL(address);
  const rest = [...url.searchParams].filter(
    ([name]) => !PAGING_NAMES.has(name.toLowerCase()) && !PAGING_PARAMETER.test(name),
  );
  return `${url.origin}${url.pathname.replace(PAGING_PATH, '')}?${new URLSearchParams(rest.sort())}${url.hash}`;
}

export function groupBy<Item>(items: Iterable<Item>, keyOf: (item: Item) => string): Map<string, Item[]> {
  const groups = new Map<string, Item[]>();
  for (const item of items) {
    const key = keyOf(item);
    if (!groups.get(key)?.push(item)) groups.set(key, [item]);
  }
  return groups;
}
