import { rankedCaptures } from '../analysis/choose-capture.ts';
import { referrerChain, urlRow } from '../frontier/frontier-queries.ts';
import { formatDuration, plural } from '../protocol/format.ts';
import type { Output } from '../protocol/requests.ts';
import type { CaptureRow, UrlRow } from '../protocol/views.ts';
import { parseSeedUrl } from '../settings/seed-url.ts';
import type { Board } from './board.ts';
import { systemClock } from './clock.ts';

const sentence = (text: string | null): string => (text ? `${text.replace(/\.$/, '')}.` : '');

function aboutKnown(board: Board, row: UrlRow, capture: CaptureRow | null): string {
  if (board.inFlight().some(({ id }) => id === row.id)) return 'It is being fetched right now.';
  const { stateText, queued } = board.targetView(row.target);
  const target = `${row.target} has ${plural(queued, 'URL')} queued: ${sentence(stateText)}`;
  const waitMs = (row.dueAtMs ?? 0) - systemClock.nowMs();
  const answers: Partial<Record<UrlRow['state'], string>> = {
    queued: `It is queued. ${target}`,
    waiting: `It is waiting for robots.txt. ${target}`,
    retrying: `It will be tried again${waitMs > 0 ? ` in ${formatDuration(waitMs)}` : ''}. Last time: ${sentence(row.reason)}`,
    done: `It was ${capture?.verdict === 'ok' ? 'saved' : 'fetched'}. ${sentence(row.reason)}`,
    failed: `It failed. ${sentence(row.reason)}`,
    skipped: `It was skipped. ${sentence(row.reason)}`,
  };
  return (answers[row.state] ?? '').trim();
}

/** What happened to a URL in the last run, or which rule would stop it. */
export function why(board: Board, typed: string): Output<'why'> {
  const parsed = parseSeedUrl(typed);
  if ('problem' in parsed) return { answer: sentence(parsed.problem), depth: null, referrers: [], capture: null };
  const { db, record, collection, admission } = board.state;
  const candidates = [parsed.url, admission.asLink(parsed.url)];
  const row = candidates.map((url) => urlRow(db, record.id, url)).find(Boolean);
  const url = row?.url ?? parsed.url;
  const capture = rankedCaptures(collection, url, systemClock.nowMs())[0] ?? null;
  if (row)
    return {
      answer: aboutKnown(board, row, capture),
      depth: row.depth,
      referrers: referrerChain(db, record.id, url),
      capture,
    };
  const rule = admission.ruleAgainst(url, systemClock.nowMs());
  const outlook = rule
    ? `If one did, it would be skipped. ${sentence(rule)}`
    : 'No rule known so far would stop it; add it to have it fetched.';
  return { answer: `No page saved in this run links to it. ${outlook}`, depth: null, referrers: [], capture };
}
