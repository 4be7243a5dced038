// Checks of whether what came back was the content.
import { type AuditedUrl, Sample } from '../../collection/audit-queries.ts';
import { isLoginUrl } from '../../inspect/stand-ins.ts';
import type { Finding } from '../../protocol/findings.ts';
import { formatCount, formatShare } from '../../protocol/format.ts';
import { hasCredentials } from '../../transport/identities.ts';
import {
  byViewing,
  commonestReason,
  counted,
  type Evidence,
  FORBIDDEN,
  isBrokenLink,
  isNotable,
  listing,
  RETRY,
  remedyFor,
} from './evidence.ts';

/** Each is a finding if it hit a seed, or this share of the pages. */
const STAND_INS = [
  {
    kind: 'soft-404',
    share: 0.2,
    what: 'a "not found" page',
    explanation: 'The status said success, but the page says that there is nothing at that address.',
  },
  {
    kind: 'holding-page',
    share: 0,
    what: 'a holding page',
    explanation: 'A notice of maintenance or of an error came in place of the content.',
  },
  { kind: 'blank', share: 0.05, what: 'nothing', explanation: 'The status said success, but the answer was empty.' },
] as const;

const hasSeed = ({ rows }: Sample): boolean => rows.some(({ isSeed }) => isSeed);

export function* loginWalls({ urls, settings }: Evidence): Generator<Finding> {
  // The login address that a page redirects to is not a further page lost.
  const flagged = urls.flagged('login-wall').where(({ url, referrer }) => referrer === null || !isLoginUrl(url));
  const walls = new Map(flagged.groups(({ target }) => target));
  const lost = urls.targetsWithLostSession().filter((target) => urls.counts(target).queued > 0);
  const flags = (target: string): string => `--cookies-file ${target}=FILE or --header '${target}=Cookie: …'`;
  const action = (target: string, label: string) => ({ type: 'new-session', label, target }) as const;
  for (const target of lost) {
    const { queued } = urls.counts(target);
    const sample = walls.get(target) ?? urls.inState('queued').where((row) => row.target === target);
    yield {
      kind: 'session-lost',
      title: `The session on ${target} is lost`,
      explanation: `The site now answers with a login wall, so it is parked with its queue of ${formatCount(queued)} intact.`,
      ...listing(sample),
      count: queued,
      isEstimate: false,
      fix: `Sign in again in a browser, and resume with ${flags(target)}.`,
      action: action(target, 'Give a new session'),
    };
  }
  for (const [target, walled] of walls) {
    const hasSession = hasCredentials(settings, target);
    const matters = hasSession || hasSeed(walled) || isNotable(walled.count, urls.savedPages(target), 0.2);
    if (!matters || lost.includes(target)) continue;
    yield {
      kind: 'login-wall',
      title: `${counted(walled, 'page')} on ${target} ${walled.count === 1 ? 'is' : 'are'} behind a login`,
      explanation: `A login wall came in place of the content, and is not counted as saved.${hasSession ? ' The session that you gave has lapsed, or does not reach that far.' : ''}`,
      ...listing(walled),
      fix: `Sign in with a browser, and resume with ${flags(target)}.`,
      action: action(target, hasSession ? 'Give a new session' : 'Give a session'),
    };
  }
}

export function* emptyWithoutScripts({ urls, saved }: Evidence): Generator<Finding> {
  // A static site's search page has no content to miss.
  const empty = urls.flagged('needs-scripts').where(({ url, isSeed }) => isSeed || !/\/search[^/]*\/?$/i.test(url));
  if (!hasSeed(empty) && empty.count < Math.min(10, Math.max(1, saved * 0.02))) return;
  yield {
    kind: 'needs-scripts',
    title: counted(empty, 'page', 'is empty without scripts', 'are empty without scripts'),
    explanation:
      'Scripts fill in the content, and Andante does not run them. What was saved is the empty frame, and the links that scripts would add were not followed.',
    ...listing(empty),
    ...byViewing(
      empty,
      "No flag mends this. Give the files that the scripts load as seeds (a browser's network panel lists them), or use a crawler that runs a browser.",
    ),
  };
}

export function* standIns({ urls, saved }: Evidence): Generator<Finding> {
  for (const { kind, share, what, explanation } of STAND_INS) {
    const failed = urls.flagged(kind).where(({ state }) => state === 'failed');
    if (!hasSeed(failed) && !isNotable(failed.count, saved, share)) continue;
    yield {
      kind,
      title: `${counted(failed, 'URL')} gave ${what}`,
      explanation: `${explanation} It is not counted as saved.`,
      ...listing(failed),
      ...RETRY,
    };
  }
}

export function* sameContent({ urls, saved }: Evidence): Generator<Finding> {
  const copies = urls.flagged('same-content');
  if (copies.count < 4) return;
  // Pairs such as /a/ and /a/index.html are normal. A title tells one content from another even if the bytes vary.
  const [, alike] =
    copies.groups(({ url }) => {
      const capture = urls.newestCapture(url);
      return capture?.title ?? capture?.digest ?? null;
    })[0] ?? [];
  if (!alike || alike.count < Math.min(100, Math.max(4, saved * 0.1))) return;
  yield {
    kind: 'same-content',
    title: `${counted(alike, 'URL')} gave the same content as another`,
    explanation:
      'They may be views of one page, or the site may answer every address with a consent form or the frame of an app.',
    ...listing(alike),
    ...byViewing(
      alike,
      'Look at one with "andante cat". If it stands in for the content, the site may need a --cookies-file. If they are mere copies, --exclude them.',
    ),
  };
}

export function* failedPages({ urls, saved }: Evidence): Generator<Finding> {
  const failed = urls
    .inState('failed')
    .where((row) => row.kind === 'page' && !row.isSeed && row.flag === null && !isBrokenLink(row));
  if (!isNotable(failed.count, Math.max(saved, 20), 0.25)) return;
  yield {
    kind: 'failed-pages',
    title: `${counted(failed, 'page')} failed`,
    explanation: `${commonestReason(failed).text} Broken links are not among them.`,
    ...listing(failed),
    ...RETRY,
  };
}

/** Icons that are asked for unprompted, and names that were only guessed from a script, are often not there. */
function isGuess(row: AuditedUrl): boolean {
  const isIcon = /\/(favicon|apple-touch-icon)[^/]*$/.test(row.url);
  return isIcon || (isBrokenLink(row) && /\.[cm]?js($|\?)/.test(row.referrer ?? ''));
}

export function* missingRequisites({ urls }: Evidence): Generator<Finding> {
  const isNeeded = (row: AuditedUrl): boolean => row.kind === 'requisite' && !isGuess(row);
  const failed = urls.inState('failed').where(isNeeded);
  const refused = urls
    .inState('skipped')
    .where((row) => isNeeded(row) && [FORBIDDEN, 'Private address'].some((start) => row.reason?.startsWith(start)));
  const [rows, count] = [[...failed.rows, ...refused.rows], failed.count + refused.count];
  if (count === 0) return;
  const total = count + urls.inState('done').where(isNeeded).count;
  const isMost = count >= 2 && count > total / 2;
  if (!isMost && !isNotable(count, total, 0.1)) return;
  const missing = new Sample(rows, count / rows.length);
  const { text, alike } = commonestReason(missing);
  yield {
    kind: 'missing-requisites',
    title: counted(missing, 'file', 'that pages need is missing', 'that pages need are missing'),
    explanation: `Pages will replay without ${formatShare(count / total)} of their images, styles and scripts. ${text}`,
    ...listing(missing),
    ...remedyFor(alike),
  };
}
