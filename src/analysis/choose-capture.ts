import { captureById, capturesOf, isFullResponse } from '../collection/capture-index.ts';
import { matchesExitFilter } from '../collection/capture-queries.ts';
import type { Collection } from '../collection/collection.ts';
import { withResponse } from '../collection/read-capture.ts';
import type { ExitFilter } from '../protocol/analysis.ts';
import { UsageError } from '../protocol/errors.ts';
import { headerValue } from '../protocol/headers.ts';
import type { CaptureRow } from '../protocol/rows.ts';
import { browserSpelling, withoutFragment } from '../protocol/url.ts';
import { isRefusal } from '../protocol/verdicts.ts';

const MAX_HOPS = 20;
const MAX_READS = 200;

export function quality({ verdict, truncated }: CaptureRow): number {
  if (verdict === 'ok') return truncated ? 3 : 4;
  if (verdict === 'redirect') return 4;
  return isRefusal(verdict) ? 0 : 1;
}

/** The view of the archive that is wanted. A plain time has no page. */
export interface Moment {
  timeMs: number;
  /** The page that asks. */
  page?: CaptureRow;
  /** It asks for one of its own parts, and does not follow a link. */
  isPart?: boolean;
}

/** Good captures first; among equals, those of the page's own run and country, and then the nearest in time. */
export function byPreference({ timeMs, page, isPart }: Moment): (a: CaptureRow, b: CaptureRow) => number {
  const isOwn = ({ run }: CaptureRow): boolean => run !== null && run === page?.run;
  // A part that the site did not have then was no part of the page, whatever another run found.
  const worth = (capture: CaptureRow): number =>
    isPart && isOwn(capture) && [404, 410].includes(capture.status) ? 4 : quality(capture);
  const kinship = (capture: CaptureRow): number =>
    isOwn(capture) ? 1 + quality(capture) * 2 + Number(capture.country === page?.country) : 0;
  const distance = (capture: CaptureRow): number => Math.abs(capture.timeMs - timeMs);
  return (a, b) => worth(b) - worth(a) || kinship(b) - kinship(a) || distance(a) - distance(b);
}

export function rankedCaptures({ db }: Collection, url: string, when: number | Moment): CaptureRow[] {
  return capturesOf(db, url)
    .filter(isFullResponse)
    .reverse()
    .sort(byPreference(typeof when === 'number' ? { timeMs: when } : when));
}

export function redirectOf({ dir }: Collection, capture: CaptureRow): Promise<string | null> {
  return withResponse(dir, capture, async ({ head }) => {
    const location = Buffer.from(headerValue(head.headers, 'location') ?? '', 'latin1').toString('utf8');
    const url = location && URL.parse(location, capture.url);
    return url ? browserSpelling(withoutFragment(url.href)) : null;
  });
}

/** The hops of one chain may have gone by different exits, so another's redirect serves where there is no other way. */
function seenFrom(captures: CaptureRow[], exitFilter: ExitFilter): CaptureRow[] {
  const own = captures.filter((capture) => matchesExitFilter(capture, exitFilter));
  return own.length > 0 ? own : captures.filter(({ verdict }) => verdict === 'redirect');
}

/** The captures from a URL to the end of its redirects, passing over any redirect that leads back. */
export function resolveCaptures(
  collection: Collection,
  start: string,
  when: number | Moment,
  exitFilter: ExitFilter = {},
): Promise<CaptureRow[] | 'loop'> {
  let readsLeft = MAX_READS;
  const returnedTo = new Set<string>();
  const resolve = async (url: string, path: string[]): Promise<CaptureRow[] | 'loop'> => {
    if (path.includes(url)) returnedTo.add(url);
    if (path.includes(url) || path.length > MAX_HOPS) return 'loop';
    const candidates = seenFrom(rankedCaptures(collection, url, when), exitFilter);
    const good = candidates.find(({ verdict }) => verdict === 'ok');
    for (const capture of candidates) {
      if (capture.verdict !== 'redirect') return [capture];
      if (readsLeft-- <= 0) break;
      const next = await redirectOf(collection, capture);
      const rest = next === null ? [] : await resolve(next, [...path, url]);
      if (rest === 'loop') continue;
      // A browser asks afresh at each hop, so two pages that each once redirected to the other would send it round.
      const endsAtGoodPage = rest.at(-1)?.verdict === 'ok' && !returnedTo.has(url);
      return good && !endsAtGoodPage ? [good] : [capture, ...rest];
    }
    if (good) return [good];
    return candidates.length > 0 ? 'loop' : [];
  };
  return resolve(browserSpelling(start), []);
}

export function requireCapture({ db }: Collection, id: number): CaptureRow {
  const capture = captureById(db, id);
  if (!capture) throw new UsageError('That capture is no longer in the collection.');
  return capture;
}
