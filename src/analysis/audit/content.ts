// Checks of whether what came back was the content.
import { type AuditedUrl, Sample } from '../../collection/audit-queries.ts';
import { isLoginUrl } from '../../inspect/stand-ins.ts';
import { LOGIN_FAILED, SESSION_LOST } from '../../protocol/families.ts';
import type { Finding } from '../../protocol/findings.ts';
import { formatCount, formatShare } from '../../protocol/format.ts';
import { PASSWORD_VARIABLE } from '../../protocol/settings.ts';
import { overrideOf, targetSettings } from '../../settings/resolve.ts';
import { hasCredentials } from '../../settings/secrets.ts';
import {
  byEdit,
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
  const isLoginAddress = ({ url, target, state }: AuditedUrl): boolean =>
    state === 'skipped' || isLoginUrl(url) || url === overrideOf(settings, target).loginUrl;
  const flagged = urls.flagged('login-wall').where((row) => row.referrer === null || !isLoginAddress(row));
  const walls = new Map(flagged.groups(({ target }) => target));
  const parked = [SESSION_LOST, LOGIN_FAILED].flatMap((start) => urls.parkedFor(start));
  const lost = new Map(
    parked.filter(({ target }) => urls.counts(target).queued > 0).map(({ target, reason }) => [target, reason]),
  );
  const ways = (target: string): string =>
    `Sign in with "andante login URL --out DIR", and resume. Or resume with --login-url and --login-user, or --cookies-file ${target}=FILE.`;
  const action = (target: string, label: string) => ({ type: 'new-session', label, target }) as const;
  for (const [target, reason] of lost) {
    const refusal = reason.startsWith(LOGIN_FAILED) && reason.slice(LOGIN_FAILED.length + 2);
    const { queued } = urls.counts(target);
    const sample = walls.get(target) ?? urls.inState('queued').where((row) => row.target === target);
    yield {
      kind: 'session-lost',
      title: refusal ? `Signing in to ${target} failed` : `The session on ${target} is lost`,
      explanation: refusal
        ? `${refusal.replace(/^[a-z](?![a-z]*:)/, (first) => first.toUpperCase())}.`
        : `The site now answers with a login wall, so it is parked with its queue of ${formatCount(queued)} intact.`,
      ...listing(sample),
      count: queued,
      isEstimate: false,
      fix: refusal
        ? `Resume with the right --login-url, --login-user and ${PASSWORD_VARIABLE}, or use "andante login URL --out DIR".`
        : ways(target),
      action: action(target, 'Sign in again…'),
    };
  }
  for (const [target, walled] of walls) {
    const hasSession = hasCredentials(settings, target);
    const saved = urls.savedPages(target);
    // One saved page is a public front page, with all the rest behind the wall.
    const matters = hasSession || hasSeed(walled) || saved === 1 || isNotable(walled.count, saved, 0.2);
    if (!matters || lost.has(target)) continue;
    yield {
      kind: 'login-wall',
      title: `${counted(walled, 'page')} on ${target} ${walled.count === 1 ? 'is' : 'are'} behind a login`,
      explanation: `A login wall came in place of the content, and is not counted as saved.${hasSession ? ' The session that you gave has lapsed, or does not reach that far.' : ''}`,
      ...listing(walled),
      fix: ways(target),
      action: action(target, hasSession ? 'Sign in again…' : 'Sign in…'),
    };
  }
}

export function* emptyWithoutScripts({ urls, saved, settings }: Evidence): Generator<Finding> {
  // A static site's search page has no content to miss.
  const empty = urls.flagged('needs-scripts').where(({ url, isSeed }) => isSeed || !/\/search[^/]*\/?$/i.test(url));
  if (!hasSeed(empty) && empty.count < Math.min(10, Math.max(1, saved * 0.02))) return;
  const unrendered = [...new Set(empty.rows.map(({ target }) => target))].filter(
    (target) => targetSettings(settings, target).render === 'never',
  );
  const overridden = unrendered.filter((target) => overrideOf(settings, target).render);
  const config = {
    ...(overridden.length < unrendered.length && { render: 'auto' as const }),
    ...(overridden.length > 0 && {
      targets: Object.fromEntries(overridden.map((name) => [name, { render: 'auto' as const }])),
    }),
  };
  const fix =
    overridden.length > 0
      ? `Set render to auto for ${overridden.join(', ')} in a settings file, and resume with --config FILE --render auto.`
      : 'Resume with --render auto, which fetches these pages again and runs them in a browser.';
  yield {
    kind: 'needs-scripts',
    title: counted(empty, 'page', 'is empty without scripts', 'are empty without scripts'),
    explanation: `Scripts fill in the content, and ${unrendered.length > 0 ? 'rendering is off' : 'they were fetched before it was on'}. What was saved is the empty frame, and the links that scripts would add were not followed.`,
    ...listing(empty),
    ...(unrendered.length > 0
      ? byEdit('Render them in a browser', config, fix)
      : byViewing(empty, 'Have them fetched again, with --refetch URL or in a new run with --render auto.')),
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
