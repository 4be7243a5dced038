import type { TargetSettings } from '../../protocol/settings.ts';
import { type Exit, ExitPath, type PathSession } from './exit.ts';

const STICKY_RATE = 1;
/** A late timer may be made up for by this much, or the rate would always fall short. */
const CATCH_UP_MS = 10;
const TRIAL_POLL_MS = 100;
const FORBIDDEN_IN_A_ROW = 3;
const REMEMBERED_URLS = 50;
const LEAST_PATIENCE_MS = 1000;
/** A request is overdue after this many times the slowest of the recent answers. */
const PATIENCE_FACTOR = 3;
/** The site may be the one that is silent, and then these come on top of its cap on requests in flight. */
const MOST_WRITTEN_OFF = 2;

interface ExitRules {
  intervalMs: number;
  sticky: { lifeMs: number; requests: number } | null;
}

export function exitRulesOf({ exitRate, stickySeconds, stickyRequests, maxRate }: TargetSettings): ExitRules {
  const isSticky = stickySeconds !== null || stickyRequests !== null;
  const rate = exitRate ?? (isSticky ? Math.min(STICKY_RATE, (maxRate ?? Infinity) / 2) : Infinity);
  const sticky = { lifeMs: (stickySeconds ?? Infinity) * 1000, requests: stickyRequests ?? Infinity };
  return { intervalMs: 1000 / rate, sticky: isSticky ? sticky : null };
}

const isOpen = (path: ExitPath, nowMs: number): boolean =>
  path.overdue === 0 && path.availableAtMs <= nowMs && !path.exit.isOnTrial;

/** Chooses the exit and the session for each of one target's requests. */
export class TargetExits {
  readonly paths = new Map<Exit, ExitPath>();
  readonly refusals = new ExitRefusals();
  /** The session that got a rate signal. Nothing goes another way until the target has served it again. */
  pinned: { session: PathSession; sinceMs: number } | null = null;
  /** The exits, and not the target's pace, are what the next request waits for. */
  waitsForExit = false;
  servedAtMs = -Infinity;
  blockedAtMs = -Infinity;
  parkedAtMs = -Infinity;
  readonly quickestMs = [Infinity, Infinity];
  private sticky: PathSession | null = null;
  /** Time to a head. It fades with each answer, and starts from a guess. */
  private slowestMs = 700;

  constructor(
    public rules: ExitRules,
    private readonly newSessionId: () => string,
  ) {}

  /** How long an exit may be silent before a request on it is overdue. */
  get patienceMs(): number {
    return Math.max(LEAST_PATIENCE_MS, this.slowestMs * PATIENCE_FACTOR);
  }

  /** How many requests the exits could take now, and when they can take one. */
  capacity(exits: Exit[], wanted: number, nowMs: number): { count: number; readyAtMs: number } {
    let [count, readyAtMs] = [0, Infinity];
    for (const path of this.candidates(exits, nowMs)) {
      const atMs = this.readyAtMs(path, nowMs);
      readyAtMs = Math.min(readyAtMs, atMs);
      if (atMs <= nowMs) count += this.rules.intervalMs > 0 || path.exit.failures > 0 ? 1 : wanted;
      if (count >= wanted) break;
    }
    return { count: Math.min(count, wanted), readyAtMs };
  }

  /**
   * Takes the turn of the exit that owes the fewest answers and has waited longest. Each turn must be settled.
   * `undo` is for a request that is not sent after all.
   */
  take(exits: Exit[], turn: number, nowMs: number): { session: PathSession; undo(): void } | null {
    let best: ExitPath | undefined;
    for (const path of this.candidates(exits, nowMs)) {
      const order = best
        ? path.unanswered - best.unanswered || path.lastTurn - best.lastTurn || path.exit.lastTurn - best.exit.lastTurn
        : -1;
      if (order < 0 && this.readyAtMs(path, nowMs) <= nowMs) best = path;
    }
    if (!best) return null;
    const path = best;
    const session = this.boundSession(nowMs) ?? this.sessionOn(path);
    const { nextAtMs, lastTurn } = path;
    const { intervalMs } = this.rules;
    path.nextAtMs = (nowMs - nextAtMs > CATCH_UP_MS ? nowMs : nextAtMs) + intervalMs;
    path.lastTurn = turn;
    path.exit.lastTurn = turn;
    path.unanswered++;
    session.requests++;
    const undo = (): void => {
      session.requests--;
      if (path.lastTurn === turn) Object.assign(path, { nextAtMs, lastTurn });
    };
    return { session, undo };
  }

  /**
   * True if an overdue request may give up its slot, because another exit could use it. Its own exit is then passed
   * over until it is settled.
   */
  writeOff(path: ExitPath, nowMs: number): boolean {
    const paths = [...this.paths.values()];
    // A request to an exit that is known to be down is unlikely to be at the site.
    const inDoubt = paths.reduce((sum, { exit, overdue }) => sum + (exit.failures > 0 ? 0 : overdue), 0);
    if (path.exit.failures === 0 && inDoubt >= MOST_WRITTEN_OFF) return false;
    if (this.boundSession(nowMs)?.path === path) return false;
    if (!paths.some((other) => other !== path && isOpen(other, nowMs))) return false;
    path.overdue++;
    path.exit.overdue++;
    return true;
  }

  /** A request's head has come after `tookMs`, or never will. */
  settle(path: ExitPath, wasWrittenOff: boolean, tookMs: number | null): void {
    path.unanswered--;
    path.overdue -= Number(wasWrittenOff);
    path.exit.overdue -= Number(wasWrittenOff);
    if (tookMs !== null) this.slowestMs = Math.max(tookMs, this.slowestMs * 0.9);
  }

  /** After an address signal. The next session on this path has a new id, so a gateway gives it a new address. */
  endSession(path: ExitPath): void {
    path.session = null;
    if (this.sticky?.path === path) this.sticky = null;
    if (this.pinned?.session.path === path) this.pinned = null;
  }

  /** Forgets the exits that are no longer in use. */
  keepOnly(exits: Set<Exit>): void {
    for (const [exit, path] of this.paths) {
      if (exits.has(exit)) continue;
      this.endSession(path);
      this.paths.delete(exit);
      this.refusals.forget(path);
    }
  }

  /** The target has served the pinned session again, which then lives out what is left of its time. */
  unpin(): void {
    if (this.pinned?.session.isSticky) this.sticky = this.pinned.session;
    this.pinned = null;
  }

  /** When one of the exits that this target may use is out of its rest. */
  availableAtMs(exits: Exit[], nowMs: number): number {
    return this.candidates(exits, nowMs).reduce((least, path) => Math.min(least, path.availableAtMs), Infinity);
  }

  private readyAtMs(path: ExitPath, nowMs: number): number {
    return Math.max(path.nextAtMs, path.availableAtMs, nowMs + (path.exit.isOnTrial ? TRIAL_POLL_MS : 0));
  }

  private candidates(exits: Exit[], nowMs: number): ExitPath[] {
    const bound = this.boundSession(nowMs);
    if (bound) return [bound.path];
    const paths = exits.map((exit) => {
      if (!this.paths.has(exit)) this.paths.set(exit, new ExitPath(exit));
      return this.paths.get(exit) as ExitPath;
    });
    return paths.some((path) => isOpen(path, nowMs)) ? paths.filter(({ overdue }) => overdue === 0) : paths;
  }

  private boundSession(nowMs: number): PathSession | null {
    const { pinned, sticky, rules } = this;
    const session = pinned?.session ?? sticky;
    if (!session) return null;
    if (session.path.exit.restsUntilMs > nowMs) {
      this.endSession(session.path);
      return null;
    }
    if (pinned) return session;
    const ageMs = nowMs - (session.startedAtMs ?? nowMs);
    return rules.sticky && ageMs < rules.sticky.lifeMs && session.requests < rules.sticky.requests ? session : null;
  }

  private sessionOn(path: ExitPath): PathSession {
    const isSticky = this.rules.sticky !== null;
    if (!isSticky && path.session) return path.session;
    const session = { id: this.newSessionId(), isSticky, path, startedAtMs: null, requests: 0 };
    if (isSticky) this.sticky = session;
    else path.session = session;
    return session;
  }
}

/** The refusals that one exit has had since the target last served it. */
interface RefusalStreak {
  urls: Set<string>;
  sinceMs: number;
  lastAtMs: number;
  /** Another exit has been given one of these URLs. */
  isProven: boolean;
}

/**
 * One target's refusals, by exit.
 * A 403 or a block page may be about the page and not the address. What becomes of the same URL elsewhere tells which.
 */
class ExitRefusals {
  private readonly streaks = new Map<ExitPath, RefusalStreak>();
  private readonly servedAtMs = new Map<ExitPath, number>();
  private hasPrivatePages = false;

  refused(path: ExitPath, url: string, nowMs: number): void {
    const streak = this.streaks.get(path) ?? { urls: new Set(), sinceMs: nowMs, lastAtMs: nowMs, isProven: false };
    if (streak.urls.size < REMEMBERED_URLS) streak.urls.add(url);
    this.streaks.set(path, Object.assign(streak, { lastAtMs: nowMs }));
  }

  /** Returns the other paths that this answer clears: they were refused only what this one was refused too. */
  served(path: ExitPath, url: string, grantedAtMs: number, nowMs: number): ExitPath[] {
    const own = this.streaks.get(path);
    if (own && grantedAtMs < own.lastAtMs) return [];
    this.servedAtMs.set(path, nowMs);
    this.streaks.delete(path);
    if (own) this.hasPrivatePages = true;
    const cleared: ExitPath[] = [];
    for (const [other, streak] of this.streaks) {
      if (streak.urls.has(url)) streak.isProven = true;
      for (const privateUrl of own?.urls ?? []) streak.urls.delete(privateUrl);
      if (streak.urls.size > 0) continue;
      this.streaks.delete(other);
      cleared.push(other);
    }
    return cleared;
  }

  wasRefusedElsewhere(path: ExitPath, url: string): boolean {
    return [...this.streaks].some(([other, { urls }]) => other !== path && urls.has(url));
  }

  /** One 403 is a private page. A run of them is a block only if other exits are being served meanwhile. */
  isForbidden(path: ExitPath): boolean {
    const streak = this.streaks.get(path);
    if (!streak || path.forbidden < FORBIDDEN_IN_A_ROW) return false;
    // Where pages are private, such runs come by chance.
    if (this.hasPrivatePages) return streak.isProven;
    return [...this.servedAtMs].some(([other, atMs]) => atMs >= streak.sinceMs && !this.streaks.has(other));
  }

  forget(path: ExitPath): void {
    this.streaks.delete(path);
    this.servedAtMs.delete(path);
  }
}
