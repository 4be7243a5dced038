// Whether a link works, by the newest answers along its redirects.
import type { LinkQueries } from '../../collection/link-queries.ts';
import { withoutTracking } from '../../frontier/scope.ts';
import { isLoginWall } from '../../inspect/stand-ins.ts';
import { HOST_GIVEN_UP } from '../../protocol/families.ts';
import type { LinkResult } from '../../protocol/links.ts';
import type { CaptureRow } from '../../protocol/rows.ts';
import { withoutFragment } from '../../protocol/url.ts';
import { isRefusal } from '../../protocol/verdicts.ts';

const MAX_REDIRECTS = 100;
/** These are about who asks, and the link may well work for a reader. LinkedIn answers crawlers with 999. */
const CLOSED_STATUSES = [401, 403, 407, 429, 451, 999];

type End = Omit<LinkResult, 'redirects'>;
type Entry = ReturnType<LinkQueries['entry']>;

function byAnswer({ verdict, reason }: CaptureRow, status: number): End {
  if (verdict === 'ok') return { state: 'ok', status, reason: null };
  if (verdict === 'redirect')
    return { state: 'unknown', status, reason: 'The redirect cannot be read from the archive.' };
  const isClosed = isRefusal(verdict) || CLOSED_STATUSES.includes(status) || isLoginWall(reason);
  return { state: isClosed ? 'unknown' : 'broken', status, reason };
}

function withoutAnswer(url: string, entry: Entry, queries: LinkQueries): End {
  const unknown = (reason: string): End => ({ state: 'unknown', status: null, reason });
  const reason = entry?.reason ?? '';
  if (!entry) return unknown('It was not fetched.');
  if (entry.state === 'done') return unknown('Its capture has been deleted.');
  if (entry.state === 'skipped') return unknown(reason);
  if (entry.state !== 'failed') return unknown(`It is still queued. ${reason}`.trim());
  // A host that answers for robots.txt with an error is there, and the URL itself was never asked for.
  const isUnasked =
    reason.startsWith(HOST_GIVEN_UP) ||
    reason.startsWith('Undecided: ') ||
    (reason.startsWith('robots.txt') && queries.hasAnswerIn(entry.run, new URL('/robots.txt', url).href));
  return isUnasked ? unknown(reason) : { state: 'broken', status: null, reason };
}

/** The URL's newest answer, or else what is known without one. */
function lookUp(url: string, queries: LinkQueries): CaptureRow | End {
  // The crawl may have dropped tracking parameters, and without a browser a route is only its document.
  const spellings = [...new Set([url, withoutTracking(url), url.includes('#') ? withoutFragment(url) : url])];
  const [capture] = spellings.flatMap((spelling) => queries.newest(spelling) ?? []);
  const [entry] = (capture ? [capture.url] : spellings).flatMap((spelling) => queries.entry(spelling) ?? []);
  if (!capture) return withoutAnswer(url, entry, queries);
  // A host that has gone since leaves no capture.
  const hasFailedSince =
    entry?.state === 'failed' && entry.run > (capture.run ?? 0) && !queries.hasAnswerIn(entry.run, capture.url);
  const end = hasFailedSince ? withoutAnswer(url, entry, queries) : null;
  return end?.state === 'broken' ? end : capture;
}

/** `destinations` has, for each URL whose newest answer is a redirect, where that leads. */
export function resultOf(linked: string, queries: LinkQueries, destinations: Map<string, string>): LinkResult {
  const redirects: LinkResult['redirects'] = [];
  const seen = new Set<string>();
  for (let url = linked; ; ) {
    const found = lookUp(url, queries);
    if ('state' in found) return { ...found, redirects };
    const [status, next] = [queries.statusOf(found), destinations.get(found.url)];
    if (next === undefined) return { ...byAnswer(found, status), redirects };
    redirects.push({ status, url: next });
    seen.add(found.url);
    if (seen.has(next) || redirects.length > MAX_REDIRECTS)
      return { state: 'broken', status, reason: 'The redirects never end.', redirects };
    url = next;
  }
}
