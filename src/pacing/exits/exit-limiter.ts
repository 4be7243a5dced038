import type { Settings } from '../../protocol/settings.ts';
import type { Decision } from '../../protocol/views.ts';
import { targetSettings } from '../../settings/resolve.ts';
import type { Feedback, Grant, Limiter, LimiterReport, Permit, PermitRequest } from '../limiter.ts';
import { Exit, namedProxies } from './exit.ts';
import { type ExitSignalHooks, ExitSignals, type ExitUse } from './signals.ts';
import { exitRulesOf, TargetExits } from './target-exits.ts';

const NO_GROWTH_AFTER_BLOCK_MS = 300_000;

interface ExitLimiterOptions {
  /** The limiter that keeps each target's total. */
  targetLimiter(): Limiter;
  /** A change of settings must be a new object. */
  settings(): Settings;
  park: ExitSignalHooks['park'];
  newSessionId(): string;
}

interface RoutedPermit extends ExitUse {
  /** As the target limiter granted it. */
  permit: Permit;
  /** It waited for an exit, or one was just blocked: its success is no reason to go faster. */
  isHeldBack: boolean;
  holdsExit: boolean;
  undo(): void;
}

/**
 * Gives each of the target limiter's permits an exit, and asks the target limiter for no more than the exits can carry.
 */
export class ExitLimiter implements Limiter {
  private pool: Exit[] = [];
  private settings: Settings | null = null;
  /** Null for a target that goes direct with no rules of its own, and so needs nothing from here. */
  private readonly targets = new Map<string, TargetExits | null>();
  private readonly routedPermits = new Map<number, RoutedPermit>();
  private decisions: Decision[] = [];
  private turn = 0;
  private readonly signals: ExitSignals;

  constructor(private readonly options: ExitLimiterOptions) {
    this.signals = new ExitSignals({
      exits: () => this.pool,
      park: options.park,
      note: (kind, text, target, atMs) => this.decisions.push({ atMs, target, kind, text, rate: null, limit: null }),
    });
  }

  get exits(): Exit[] {
    this.syncSettings();
    return this.pool;
  }

  async acquire(wants: PermitRequest[], nowMs: number): Promise<Grant[]> {
    const asked = wants.map(({ target, count }) => ({
      target,
      count: this.exitsOf(target)?.capacity(this.pool, count, nowMs).count ?? count,
    }));
    const unused: LimiterReport[] = [];
    const grants = (await this.options.targetLimiter().acquire(asked, nowMs)).map((grant) =>
      this.route(grant, unused, nowMs),
    );
    if (unused.length > 0) this.decisions.push(...(await this.options.targetLimiter().report(unused, nowMs)));
    return grants;
  }

  async report(reports: LimiterReport[], nowMs: number): Promise<Decision[]> {
    const passedOn = reports.map((report) => this.applyToExit(report, nowMs));
    const decisions = await this.options.targetLimiter().report(passedOn, nowMs);
    return this.decisions.length > 0 ? decisions.concat(this.decisions.splice(0)) : decisions;
  }

  async isPermitValid(permit: Permit, nowMs: number): Promise<boolean> {
    const { exits } = this;
    const routed = this.routedPermits.get(permit.id);
    if (!routed) return !exits[0]?.proxy && this.options.targetLimiter().isPermitValid(permit, nowMs);
    const { session } = routed;
    const isOpen = exits.includes(session.path.exit) && session.path.availableAtMs <= nowMs;
    const pinned = routed.exits.pinned?.session ?? session;
    return isOpen && pinned === session && this.options.targetLimiter().isPermitValid(routed.permit, nowMs);
  }

  /** The site answered by this permit's exit. */
  reached(permit: Permit, url: string, nowMs: number): void {
    const routed = this.routedPermits.get(permit.id);
    if (routed) this.signals.reached(Object.assign(routed, { url }), nowMs);
  }

  /** True when the failure is the exit's. `denied`: the proxy turned us down. `tunnel`: it did not reach the site. */
  failed(permit: Permit, url: string, kind: 'exit' | 'denied' | 'tunnel', cause: string, nowMs: number): boolean {
    const routed = this.routedPermits.get(permit.id);
    if (routed && kind === 'denied') return this.signals.denied(routed, url, cause, nowMs);
    if (routed && kind === 'tunnel') return this.signals.tunnelFailed(routed, url, cause, nowMs);
    if (routed) this.signals.exitFailed(routed, cause, nowMs);
    return true;
  }

  /** Whether a 403 is worth another try: it is the URL's first, or its exit was refused just before as well. */
  mayBeBlocked(permit: Permit, isRepeat: boolean): boolean {
    return this.pool.length > 1 && (!isRepeat || (this.routedPermits.get(permit.id)?.session.path.forbidden ?? 0) > 0);
  }

  /** A target that has sessions or rests keeps them. */
  forget(target: string): void {
    const exits = this.targets.get(target);
    const hasGatewaySession = [...(exits?.paths.keys() ?? [])].some(({ proxy }) =>
      /(\{|%7B)session(\}|%7D)/i.test(proxy?.url ?? ''),
    );
    const isPlain = !exits || (!exits.pinned && !exits.rules.sticky && exits.blockedAtMs === -Infinity);
    if (isPlain && !hasGatewaySession) this.targets.delete(target);
  }

  /** Null until the target has needed an exit. */
  stateOf(target: string): TargetExits | null {
    this.syncSettings();
    return this.targets.get(target) ?? null;
  }

  *rests(nowMs: number): Generator<{ exit: Exit; target: string; untilMs: number }> {
    for (const [target, exits] of this.targets) {
      for (const { exit, restsUntilMs } of exits?.paths.values() ?? []) {
        if (restsUntilMs > nowMs) yield { exit, target, untilMs: restsUntilMs };
      }
    }
  }

  private route(grant: Grant, unused: LimiterReport[], nowMs: number): Grant {
    const { target } = grant;
    const exits = this.exitsOf(target);
    if (!exits) return grant;
    const permits: Permit[] = [];
    const isBlocked = nowMs - exits.blockedAtMs < NO_GROWTH_AFTER_BLOCK_MS;
    for (const permit of grant.permits) {
      const taken = exits.take(this.pool, ++this.turn, nowMs);
      if (!taken) {
        unused.push({ type: 'unused', permit });
        continue;
      }
      const { exit } = taken.session.path;
      const use = { ...taken, target, exits, grantedAtMs: nowMs, isRateSignal: false, url: '' };
      this.routedPermits.set(permit.id, {
        ...use,
        permit,
        isHeldBack: exits.waitsForExit || isBlocked,
        holdsExit: true,
      });
      exit.inFlight++;
      permits.push({ ...permit, exit: exit.label, country: exit.proxy?.country ?? null, session: taken.session });
    }
    const paceAtMs = permits.length < grant.permits.length ? nowMs : grant.retryAtMs;
    if (grant.parked || paceAtMs === null) return { ...grant, permits };
    const { readyAtMs } = exits.capacity(this.pool, 1, nowMs);
    if (permits.length > 0) exits.waitsForExit = readyAtMs > paceAtMs;
    return { ...grant, permits, retryAtMs: Math.max(paceAtMs, readyAtMs) };
  }

  /** Returns the report as the target limiter should have it. */
  private applyToExit(report: LimiterReport, nowMs: number): LimiterReport {
    const routed = 'permit' in report ? this.routedPermits.get(report.permit.id) : undefined;
    if (!routed || !('permit' in report)) return report;
    const { permit } = routed;
    if (report.type === 'answered') this.signals.onHead(routed, report.status, report.headers, nowMs);
    else if (routed.holdsExit) {
      routed.holdsExit = false;
      routed.session.path.exit.inFlight--;
    }
    if (report.type === 'unused') routed.undo();
    if (report.type === 'unused' || report.type === 'judged') this.routedPermits.delete(permit.id);
    if (report.type !== 'judged' || !report.feedback) return { ...report, permit };
    const isExitFault = this.signals.judged(routed, report.feedback, nowMs);
    return {
      ...report,
      permit,
      feedback: isExitFault ? { ...report.feedback, isForExit: true } : withoutExitEffects(routed, report.feedback),
    };
  }

  private exitsOf(target: string): TargetExits | null {
    this.syncSettings();
    let exits = this.targets.get(target);
    if (exits !== undefined) return exits;
    const rules = exitRulesOf(targetSettings(this.options.settings(), target));
    const isPlain = !this.pool[0]?.proxy && rules.intervalMs === 0;
    exits = isPlain ? null : new TargetExits(rules, this.options.newSessionId);
    this.targets.set(target, exits);
    return exits;
  }

  private syncSettings(): void {
    const settings = this.options.settings();
    if (settings === this.settings) return;
    this.settings = settings;
    const known = new Map(this.pool.map((exit) => [exit.label, exit]));
    const proxies = namedProxies(settings.proxies);
    this.pool = (proxies.length > 0 ? proxies : [null]).map((proxy) => {
      const fresh = new Exit(proxy);
      const old = known.get(fresh.label);
      const isSame = old && old.proxy?.url === proxy?.url && old.proxy?.country === proxy?.country;
      return isSame ? Object.assign(old, { proxy }) : fresh;
    });
    const kept = new Set(this.pool);
    for (const [target, exits] of this.targets) {
      if (exits) Object.assign(exits, { rules: exitRulesOf(targetSettings(settings, target)) }).keepOnly(kept);
      else this.targets.delete(target);
    }
  }
}

/** Feedback without the exit's own delay, and without credit for a request that waited for an exit. */
function withoutExitEffects({ exits, session: { path }, isHeldBack }: RoutedPermit, given: Feedback): Feedback {
  const feedback = { ...given, wasHeldBack: isHeldBack };
  const { verdict, kind, latencyMs } = feedback;
  if (verdict !== 'ok' || latencyMs === null || kind === 'robots') return feedback;
  // A distant exit is late by the same amount each time, which must not pass for a straining server.
  const kindIndex = Number(kind === 'requisite');
  const [own = 0, best = 0] = [path, exits].map(({ quickestMs }) => {
    quickestMs[kindIndex] = Math.min(quickestMs[kindIndex] ?? Infinity, latencyMs);
    return quickestMs[kindIndex];
  });
  return { ...feedback, latencyMs: latencyMs - (own - best) };
}
