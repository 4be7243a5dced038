import { rankedCaptures } from '../../analysis/choose-capture.ts';
import { referrerChain, urlRow } from '../../collection/urls.ts';
import type { Admission } from '../../frontier/admission.ts';
import { formatDuration, plural } from '../../protocol/format.ts';
import type { Output } from '../../protocol/requests.ts';
import type { CaptureRow, UrlRow } from '../../protocol/rows.ts';
import type { TargetView } from '../../protocol/views.ts';
import { parseSeedUrl } from '../../settings/seed-url.ts';
import { systemClock } from '../../system/clock.ts';
import type { Board } from './board.ts';

const sentence = (text: string | null): string => (text ? `${text.replace(/\.$/, '')}.` : '');

export function aboutKnown(row: UrlRow, { stateText, queued }: TargetView, capture: CaptureRow | null): string {
  const target = `${row.target} has ${plural(queued, 'URL')} queued: ${sentence(stateText)}`;
  const waitMs = (row.dueAtMs ?? 0) - systemClock.nowMs();
  const answers: Record<UrlRow['state'], string> = {
    'in-flight': 'It is being fetched right now.',
    queued: `It is queued. ${target}`,
    waiting: `It is waiting for robots.txt. ${target}`,
    retrying: `It will be tried again${waitMs > 0 ? ` in ${formatDuration(waitMs)}` : ''}. Last time: ${sentence(row.reason)}`,
    done: `It was ${capture?.verdict === 'ok' ? 'saved' : 'fetched'}. ${sentence(row.reason)}`,
    failed: `It failed. ${sentence(row.reason)}`,
    skipped: `It was skipped. ${sentence(row.reason)}`,
  };
  return answers[row.state].trim();
}

export function aboutUnknown(admission: Admission, url: string): string {
  const rule = admission.ruleAgainst(url, systemClock.nowMs());
  const outlook = rule
    ? `If one did, it would be skipped. ${sentence(rule)}`
    : 'No rule known so far would stop it; add it to have it fetched.';
  return `No page saved in this run links to it. ${outlook}`;
}

/** For what is no URL, the answer says what is wrong with it. */
export async function withParsed(
  typed: string,
  answer: (url: string) => Promise<Output<'why'>>,
): Promise<Output<'why'>> {
  const parsed = parseSeedUrl(typed);
  return 'problem' in parsed
    ? { answer: sentence(parsed.problem), depth: null, referrers: [], capture: null }
    : answer(parsed.url);
}

/** What happened to a URL in the last run, or which rule would stop it. */
export function why(board: Board, typed: string): Promise<Output<'why'>> {
  const { db, record, collection, admission } = board.state;
  return withParsed(typed, async (given) => {
    const row = urlRow(db, record.id, given) ?? urlRow(db, record.id, admission.asLink(given));
    const url = row?.url ?? given;
    const capture = rankedCaptures(collection, url, systemClock.nowMs())[0] ?? null;
    if (!row) return { answer: aboutUnknown(admission, url), depth: null, referrers: [], capture };
    const state = board.inFlight().some(({ id }) => id === row.id) ? 'in-flight' : row.state;
    const answer = aboutKnown({ ...row, state }, board.targetView(row.target), capture);
    return { answer, depth: row.depth, referrers: referrerChain(db, record.id, url), capture };
  });
}
