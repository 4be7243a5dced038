// A rate signal (429, Retry-After, a challenge) is waited out on the exit that got it.
// Only an address signal (a block, or a failure of the proxy) changes the exit.

import QuickLRU from 'quick-lru';
import { formatDuration } from '../../protocol/format.ts';
import type { HeaderList } from '../../protocol/headers.ts';
import { isValid } from '../../protocol/verdicts.ts';
import type { Decision } from '../../protocol/views.ts';
import type { Feedback } from '../limiter.ts';
import { rateRefusal } from '../rate-headers.ts';
import type { Exit, ExitPath, PathSession } from './exit.ts';
import type { TargetExits } from './target-exits.ts';

const FIRST_BLOCK_REST_MS = 600_000;
const LONGEST_BLOCK_REST_MS = 6 * 3_600_000;
const UNREACHED_REST_MS = 60_000;
const OTHERS_FIRST_MS = 1000;
const REMEMBERED_FAILURES = 10_000;
const MOST_EXITS_TRIED = 4;
/** A site that has answered before is given this many more free tries, which last about two minutes. */
const TRIES_FOR_A_KNOWN_SITE = 6;
const FIRST_TUNNEL_WAIT_MS = 1000;

/** One request's use of an exit. */
export interface ExitUse {
  target: string;
  exits: TargetExits;
  session: PathSession;
  grantedAtMs: number;
  isRateSignal: boolean;
  /** Empty until the site has answered. */
  url: string;
}

export interface ExitSignalHooks {
  exits(): Exit[];
  note(kind: Decision['kind'], text: string, target: string | null, nowMs: number): void;
  park(target: string, reason: string, nowMs: number): void;
}

/** A bought list may hold a few addresses that the site had blocked already, so a large pool is allowed more. */
const blocksToPark = (exitCount: number): number => Math.min(5, Math.max(2, Math.ceil(exitCount / 4)));

/** Reads each answer and failure for what it says about an exit. */
export class ExitSignals {
  private readonly tunnelFailures = new TunnelFailures();

  constructor(private readonly hooks: ExitSignalHooks) {}

  /** Acts on the head alone, before another permit can be granted. */
  onHead(use: ExitUse, status: number, headers: HeaderList, nowMs: number): void {
    if (rateRefusal(status, headers, nowMs)) this.pin(use, nowMs);
  }

  reached({ target, exits, session, grantedAtMs, url }: ExitUse, nowMs: number): void {
    const { exit } = session.path;
    Object.assign(session.path, { deniedAtMs: null, isDenied: false });
    if (exit.answer(grantedAtMs, nowMs)) this.hooks.note('exit', `Exit ${exit.label} works again.`, null, nowMs);
    if (session.isSticky && session.startedAtMs === null) {
      session.startedAtMs = grantedAtMs;
      this.hooks.note('exit', `Began a sticky session on exit ${exit.label}.`, target, nowMs);
    }
    if (!exit.proxy) return;
    for (const { path, reachesOthers } of this.tunnelFailures.answered(url, session.path, grantedAtMs)) {
      exits.endSession(path);
      if (reachesOthers) this.restFor(target, path, UNREACHED_REST_MS, 'cannot reach it while others can', nowMs);
      else this.rest(path.exit, 'It cannot reach a site that other exits can', nowMs, nowMs);
    }
  }

  exitFailed({ exits, session, grantedAtMs }: ExitUse, cause: string, nowMs: number): void {
    this.rest(session.path.exit, cause, grantedAtMs, nowMs);
    exits.endSession(session.path);
  }

  /**
   * Gateways turn down a site that they do not serve just as they do a wrong password. False if the failure is the
   * site's.
   */
  denied(use: ExitUse, url: string, cause: string, nowMs: number): boolean {
    const { path } = use.session;
    const { exit, deniedAtMs } = path;
    if (deniedAtMs !== null && use.grantedAtMs > deniedAtMs && exit.failures === 0) path.isDenied = true;
    if (path.isDenied && exit.failures === 0) return this.tunnelFailed(use, url, cause, nowMs);
    this.exitFailed(use, cause, nowMs);
    path.deniedAtMs = nowMs;
    // Another target must get the exit's next try, or this one could keep it down for all.
    path.triesAfterMs = exit.restsUntilMs + OTHERS_FIRST_MS;
    return true;
  }

  /** False when the failure has to be put down to the site. */
  tunnelFailed(use: ExitUse, url: string, cause: string, nowMs: number): boolean {
    const { path } = use.session;
    const exits = this.hooks.exits();
    if (path.exit.failures > 0 && exits.some(({ failures }) => failures === 0)) {
      this.exitFailed(use, cause, nowMs);
      return true;
    }
    const waitMs = this.tunnelFailures.failed(url, path, exits.length, use.grantedAtMs, nowMs);
    if (waitMs === null) {
      // The proxy did its part, so it is not down.
      path.exit.failures = 0;
      return false;
    }
    if (path.restsUntilMs <= nowMs) this.restFor(use.target, path, waitMs, `did not reach it (${cause})`, nowMs);
    // A site that drops connections after a rate signal is still asking for a wait.
    if (!use.exits.pinned) use.exits.endSession(path);
    return true;
  }

  /** True when the answer is about this exit alone, and must not count against the target's pace. */
  judged(use: ExitUse, { verdict, status, kind, repeated }: Feedback, nowMs: number): boolean {
    const { exits, session, url } = use;
    const { path } = session;
    if (verdict === 'throttled' || verdict === 'challenge' || verdict === 'suspect') this.pin(use, nowMs);
    if (use.isRateSignal || status === null) return false;
    path.forbidden = status === 403 ? path.forbidden + 1 : 0;
    if (verdict !== 'blocked' && status !== 403) {
      if (status < 500 && exits.pinned && use.grantedAtMs > exits.pinned.sinceMs) exits.unpin();
      if (isValid(verdict) && kind !== 'robots') this.served(use, nowMs);
      return false;
    }
    exits.refusals.refused(path, url, nowMs);
    // A block that follows a rate signal is still about the pace, and not about the address.
    if (exits.pinned || this.hooks.exits().length < 2 || use.grantedAtMs <= exits.parkedAtMs) return false;
    if (path.blocks > 0 && path.restsUntilMs > nowMs) return true;
    // A URL that is refused again while others are served is itself forbidden, whatever the exit.
    if (repeated && exits.servedAtMs > exits.blockedAtMs && verdict === 'blocked') return false;
    const isBlock =
      verdict === 'blocked' ? !exits.refusals.wasRefusedElsewhere(path, url) : exits.refusals.isForbidden(path);
    if (isBlock) this.blocked(use, nowMs);
    return isBlock;
  }

  private served({ target, exits, session: { path }, url, grantedAtMs }: ExitUse, nowMs: number): void {
    exits.servedAtMs = nowMs;
    if (path.restsUntilMs <= nowMs) path.blocks = 0;
    for (const cleared of exits.refusals.served(path, url, grantedAtMs, nowMs)) {
      if (cleared.blocks === 0) continue;
      Object.assign(cleared, { blocks: 0, restsUntilMs: 0 });
      const text = `Exit ${cleared.exit.label} is not blocked after all: ${path.exit.label} was refused the same pages.`;
      this.hooks.note('exit', text, target, nowMs);
    }
  }

  private blocked({ target, exits, session: { path } }: ExitUse, nowMs: number): void {
    const restMs = Math.min(LONGEST_BLOCK_REST_MS, FIRST_BLOCK_REST_MS * 2 ** path.blocks++);
    const blocked = [...exits.paths.values()].filter(({ blocks }) => blocks > 0);
    exits.blockedAtMs = nowMs;
    path.forbidden = 0;
    if (blocked.length < blocksToPark(this.hooks.exits().length)) {
      exits.endSession(path);
      this.restFor(target, path, restMs, 'is blocked', nowMs);
      return;
    }
    const reason = `blocks have spread to exits ${blocked.map(({ exit }) => exit.label).join(', ')}`;
    // When the user asks for another try, it starts afresh.
    for (const each of blocked) Object.assign(each, { blocks: 0, restsUntilMs: 0 });
    for (const each of exits.paths.values()) exits.refusals.forget(each);
    exits.parkedAtMs = nowMs;
    this.hooks.park(target, reason, nowMs);
    this.hooks.note('park', `Parked: ${reason}.`, target, nowMs);
  }

  private pin(use: ExitUse, nowMs: number): void {
    const { target, exits, session } = use;
    use.isRateSignal = true;
    if (exits.pinned) exits.pinned.sinceMs = nowMs;
    if (exits.pinned || !this.hooks.exits().includes(session.path.exit)) return;
    exits.pinned = { session, sinceMs: nowMs };
    if (this.hooks.exits().length < 2 && !session.isSticky) return;
    const text = `Asked to slow down. All exits wait, and the next request goes by ${session.path.exit.label} again.`;
    this.hooks.note('exit', text, target, nowMs);
  }

  private restFor(target: string, path: ExitPath, restMs: number, why: string, nowMs: number): void {
    path.restsUntilMs = Math.max(path.restsUntilMs, nowMs + restMs);
    const text = `Exit ${path.exit.label} ${why}, and rests for this target for ${formatDuration(restMs)}.`;
    this.hooks.note('exit', text, target, nowMs);
  }

  private rest(exit: Exit, cause: string, grantedAtMs: number, nowMs: number): void {
    const restMs = exit.fail(cause, grantedAtMs, nowMs);
    // An exit that stays down for days is logged once.
    if (restMs === null || exit.failures > 1) return;
    const text = `Exit ${exit.label} rests, and will be tried again in ${formatDuration(restMs)}. ${cause}.`;
    this.hooks.note('exit', text, null, nowMs);
    if (this.hooks.exits().every(({ failures }) => failures > 0)) {
      this.hooks.note(
        'warning',
        'All exits are down. The crawl holds until one works; nothing goes direct.',
        null,
        nowMs,
      );
    }
  }
}

interface Outage {
  sinceMs: number;
  lastAtMs: number;
  tries: number;
  failures: Map<ExitPath, number>;
  isSiteFault: boolean;
}

/**
 * A proxy that cannot reach a site says much the same whether the site is down or its own way on is broken.
 * So the request is tried again, by other exits where there are any, until one of the two has been shown.
 */
class TunnelFailures {
  /** By origin. `outage` is null while the site answers. */
  private readonly outages = new QuickLRU<string, { hasAnswered: boolean; outage: Outage | null }>({
    maxSize: REMEMBERED_FAILURES,
  });
  private readonly triesByUrl = new QuickLRU<string, number>({ maxSize: REMEMBERED_FAILURES });

  /** How long this path should wait before another free try. Null: the failure is the site's. */
  failed(url: string, path: ExitPath, exitCount: number, grantedAtMs: number, nowMs: number): number | null {
    const site = this.siteOf(url);
    site.outage ??= { sinceMs: nowMs, lastAtMs: -Infinity, tries: 0, failures: new Map(), isSiteFault: false };
    const { outage } = site;
    const earlier = outage.failures.get(path) ?? 0;
    // Requests that were under way together count as one try.
    const isAfterLastFailure = grantedAtMs >= outage.lastAtMs;
    if (isAfterLastFailure) {
      outage.tries++;
      outage.lastAtMs = nowMs;
    }
    const failures = Math.max(1, earlier + Number(isAfterLastFailure));
    outage.failures.set(path, failures);
    const urlTries = (this.triesByUrl.get(url) ?? 0) + 1;
    this.triesByUrl.set(url, urlTries);
    const freeTries = 1 + Math.min(exitCount, MOST_EXITS_TRIED) + (site.hasAnswered ? TRIES_FOR_A_KNOWN_SITE : 0);
    const reachesOthers = failures > 1 && path.exit.answeredAtMs > outage.sinceMs;
    if (reachesOthers || outage.tries > freeTries) outage.isSiteFault = true;
    return outage.isSiteFault || urlTries > freeTries ? null : FIRST_TUNNEL_WAIT_MS * 2 ** Math.min(5, failures - 1);
  }

  /** The site has answered by this path. Returns the others, which failed to reach it although it is up. */
  answered(url: string, path: ExitPath, grantedAtMs: number): { path: ExitPath; reachesOthers: boolean }[] {
    const site = this.siteOf(url);
    const { outage } = site;
    site.hasAnswered = true;
    if (!outage || grantedAtMs < outage.sinceMs) return [];
    site.outage = null;
    const culprits = outage.isSiteFault ? [] : [...outage.failures.keys()].filter((other) => other !== path);
    return culprits.map((other) => ({ path: other, reachesOthers: other.exit.answeredAtMs > outage.lastAtMs }));
  }

  private siteOf(url: string): { hasAnswered: boolean; outage: Outage | null } {
    const { origin } = new URL(url);
    const known = this.outages.get(origin) ?? { hasAnswered: false, outage: null };
    this.outages.set(origin, known);
    return known;
  }
}
