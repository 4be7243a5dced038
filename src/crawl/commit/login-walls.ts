import QuickLRU from 'quick-lru';
import type { Attempt } from '../../capture/request.ts';
import { lastGoodCapture } from '../../collection/capture-index.ts';
import { shapeOf } from '../../frontier/families/pattern.ts';
import type { Lease, Outcome } from '../../frontier/frontier.ts';
import { requeued } from '../../frontier/queue-rules.ts';
import { isLoginUrl } from '../../inspect/stand-ins.ts';
import { SESSION_LOST } from '../../protocol/families.ts';
import { isSameAddress } from '../../protocol/url.ts';
import { overrideOf } from '../../settings/resolve.ts';
import { hasCredentials } from '../../settings/secrets.ts';
import { type Run, setParked } from '../run.ts';
import { backoffMs } from './retry-policy.ts';
import type { Effects } from './robots-outcomes.ts';

/** One wall may be a page that this member has no right to. So many, with no sign of the session between, are not. */
const WALLS_TO_LOSE_SESSION = 3;

const ACCOUNT_PAGE = /\/(?:my[-_]?)?(?:account|orders?|wishlist|checkout|profile|settings|admin|dashboard)\b/i;

interface SessionSigns {
  wallsInARow: number;
  /** The site offers members a link to sign out, so a good page without one may be only a public page. */
  showsSignOut: boolean;
}

/** Tells a lost session from a closed page, on targets for which the user has given one. */
export class LoginWalls {
  private readonly signs = new QuickLRU<string, SessionSigns>({ maxSize: 1000 });

  constructor(private readonly run: Omit<Run, 'secrets' | 'exitStatistics'>) {}

  afterGoodPage({ target }: Lease, { inspection }: Attempt): void {
    if (!inspection?.signs || !hasCredentials(this.run.settings.current, target)) return;
    const signs = this.signsOf(target);
    const hasSignOut = [...inspection.signs.links.values()].includes('sign-out');
    signs.showsSignOut ||= hasSignOut;
    if (hasSignOut || !signs.showsSignOut) signs.wallsInARow = 0;
  }

  /** Keeps the URL for another try while the session may be to blame, and parks the target once it surely is. */
  afterWall(lease: Lease, { inspection }: Attempt, effects: Effects, nowMs: number): Partial<Outcome> {
    const { settings, collection, record, log, limiter } = this.run;
    const { target, url, attempts } = lease;
    if (!hasCredentials(settings.current, target) || isSideView(lease)) return {};
    const isDestination = lease.hops > 0 && !isSameAddress(lease.referrer ?? url, url);
    if (isDestination && (isLoginUrl(url) || inspection?.redirectTo === null)) {
      // The walls are the pages that redirect here. Those that did so before this was known as a login form go again.
      const { table } = this.run.queues.localFrontier;
      effects.writes.push(() => table.update(table.redirectingTo(target, url), (entry) => requeued(entry)));
      // In a fleet they do not, and a seed's destination has to show that the seed did not come.
      return lease.isSeed || this.run.queues.membership ? {} : { state: 'skipped' };
    }
    const isParked = limiter.view(target, nowMs).state === 'parked';
    // A wall counts once, so that the user can send the crawl on past pages that are closed for good.
    // Where Andante has the password, src/crawl/login finds out, and signs in again.
    if (attempts === 0 && !isParked && !overrideOf(settings.current, target).loginUser) {
      const signs = this.signsOf(target);
      const wasOpen = lease.isSeed || lastGoodCapture(collection.db, url, record.id) !== undefined;
      // The user's cookie or password may be for something else, such as consent or a staging server.
      const mayBeOtherLogin = !signs.showsSignOut && ACCOUNT_PAGE.test(url);
      if (wasOpen || (!mayBeOtherLogin && ++signs.wallsInARow >= WALLS_TO_LOSE_SESSION)) {
        signs.wallsInARow = 0;
        const reason = `${SESSION_LOST}: ${url} asks for a login. Give a new cookies file or header, or sign in again, and resume`;
        setParked(this.run, target, true, reason);
        log.note('park', `Parked with its queue intact. ${reason}.`, target);
      }
    }
    return attempts === 0 || isParked ? { state: 'retrying', dueAtMs: nowMs + backoffMs(1) } : {};
  }

  private signsOf(target: string): SessionSigns {
    if (!this.signs.has(target)) this.signs.set(target, { wallsInARow: 0, showsSignOut: false });
    return this.signs.get(target) as SessionSigns;
  }
}

/** An edit form that wants a login, or a history that is not found, says nothing about the site's content. */
export function isSideView({ url, isSeed, hops, deferral }: Lease): boolean {
  return !isSeed && hops === 0 && (Boolean(deferral) || shapeOf(new URL(url)).sideView !== 'none');
}
