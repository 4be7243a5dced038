import { Permits } from '../../src/capture/permits.ts';
import { Scheduler } from '../../src/crawl/scheduler.ts';
import type { HiddenLimit, LimitAnswer } from '../../src/demo/limits.ts';
import type { Lease } from '../../src/frontier/frontier.ts';
import { RetryMix } from '../../src/frontier/queue-rules.ts';
import { ExitLimiter } from '../../src/pacing/exits/exit-limiter.ts';
import type { PaceMemory, Permit } from '../../src/pacing/limiter.ts';
import { LocalLimiter } from '../../src/pacing/local-limiter.ts';
import type { Config } from '../../src/protocol/settings.ts';
import type { Verdict } from '../../src/protocol/verdicts.ts';
import type { Decision } from '../../src/protocol/views.ts';
import { resolveSettings, targetSettings } from '../../src/settings/resolve.ts';
import { seededRandom } from './random.ts';
import { EPOCH_MS, VirtualClock } from './virtual-clock.ts';

export interface SimulatedHost {
  limit: HiddenLimit;
  /** One way. */
  networkMs?: () => number;
  /** What the TCP handshake seemed to take. Two network trips by default. */
  handshakeMs?: (nowMs: number) => number;
  crawlDelaySeconds?: number;
  /** Its address and port. */
  server?: string;
  /** Whether the page with this number always answers 403. */
  isPrivate?: (page: number) => boolean;
  /** Endless by default. */
  pages?: number;
  /** What becomes of a request by this exit, where it is not what the limit says. */
  byExit?: (permit: Permit, nowMs: number) => LimitAnswer | 'exit' | 'tunnel' | undefined;
}

interface Visit {
  page: number;
  previousStatus?: number;
  tries: number;
  dueAtMs: number;
}

/** Times count from the start. */
export interface Exchange {
  target: string;
  exit: string;
  session?: string;
  sentMs: number;
  arrivedMs: number;
  answeredMs: number;
  answer: LimitAnswer;
}

/** Status 0 stands for a time-out. */
function verdictOf({ status, challenge, headers }: LimitAnswer): Verdict {
  if (challenge) return 'challenge';
  if (headers.some(([name]) => name === 'X-Sucuri-Block')) return 'blocked';
  if (status === 429 || (status === 503 && headers.some(([name]) => name === 'Retry-After'))) return 'throttled';
  return status === 0 ? 'network-error' : status >= 500 ? 'server-error' : status >= 400 ? 'client-error' : 'ok';
}

/** The real scheduler and limiter in virtual time, with only the network and the queues made up. */
export class Simulation {
  clock = new VirtualClock();
  exchanges: Exchange[] = [];
  decisions: Decision[] = [];
  drainedAtMs: number | null = null;
  limiter: LocalLimiter;
  exits: ExitLimiter;
  permits: Permits;
  scheduler: Scheduler;
  private sessions = 0;
  private settings;
  private inFlight = 0;
  private left = new Map<string, number>();
  private failure: unknown;
  private pagesBegun = new Map<string, number>();
  private retries = new Map<string, Visit[]>();
  private mix = new RetryMix();
  private served = new Set<string>();

  constructor(
    private hosts: Record<string, SimulatedHost>,
    config: Config = {},
    { seed = 1, memories = {} as Record<string, PaceMemory> } = {},
  ) {
    this.settings = resolveSettings(config);
    for (const [target, { pages = Infinity }] of Object.entries(hosts)) this.left.set(target, pages);
    this.limiter = new LocalLimiter({
      tuningFor: (target) => targetSettings(this.settings, target),
      memoryOf: (target) => memories[target] ?? {},
      random: seededRandom(seed),
    });
    this.exits = new ExitLimiter({
      targetLimiter: () => this.limiter,
      settings: () => this.settings,
      park: (target, reason, nowMs) => this.limiter.park(target, nowMs, reason),
      newSessionId: () => `s${++this.sessions}`,
    });
    this.permits = new Permits(this.exits, this.clock).on('decision', (decision) => this.decisions.push(decision));
    this.scheduler = new Scheduler(
      this.clock,
      {
        lease: async (requests, _pages, nowMs) => requests.map(({ target, count }) => this.offer(target, count, nowMs)),
      },
      this.permits,
      { maxUncommitted: () => Infinity, pagesLeft: () => Infinity, isOutOfBytes: () => false },
      {
        freeSlots: () => ({ free: this.settings.maxSockets - this.inFlight, total: this.settings.maxSockets }),
        canary: (target) => (this.served.has(target) ? ({ target, kind: 'probe' } as Lease) : null),
        fetch: ({ kind }, permit) => this.visit(permit, kind === 'probe'),
      },
    ).on('drained', () => {
      this.drainedAtMs ??= this.elapsedMs;
    });
    for (const part of [this.permits, this.scheduler]) {
      part.on('error', (error) => {
        this.failure = error;
      });
    }
    for (const [target, { crawlDelaySeconds: seconds }] of Object.entries(hosts)) {
      if (seconds) this.permits.report({ type: 'crawl-delay', target, seconds });
    }
    this.scheduler.wake(Object.keys(hosts));
    this.scheduler.start();
  }

  get elapsedMs() {
    return this.clock.now - EPOCH_MS;
  }

  async run(seconds: number) {
    await this.clock.advance(seconds * 1000);
    if (this.failure) throw this.failure;
    return this;
  }

  retune(config: Config) {
    this.settings = resolveSettings(config);
    this.limiter.retune(this.clock.now);
    this.scheduler.wakeAll();
  }

  view(target = 'site') {
    return this.limiter.view(target, this.clock.now);
  }

  /** Requests a second that were sent between two times, in seconds. */
  rate(from: number, to: number, target = 'site') {
    const sent = this.exchanges.filter((e) => e.target === target && e.sentMs >= from * 1000 && e.sentMs < to * 1000);
    return sent.length / (to - from);
  }

  private offer(target: string, count: number, nowMs: number) {
    const taken = Math.min(count, this.left.get(target) ?? 0);
    const left = (this.left.get(target) ?? 0) - taken;
    this.left.set(target, left);
    const leases = Array.from({ length: taken }, () => ({ target, kind: 'page' }) as Lease);
    return { target, leases, nextDueMs: left > 0 ? nowMs : null, dormant: false };
  }

  /** A retry that is due, or else a new page. */
  private nextVisit({ target, prefers }: Permit): Visit {
    const retries = this.retries.get(target) ?? [];
    const [isRetrysTurn] = this.mix.turns({ target, count: 1, prefers });
    const isRetry = (isRetrysTurn && retries[0]?.dueAtMs <= this.clock.now) || this.left.get(target) < retries.length;
    this.mix.record(target, isRetry);
    if (isRetry) return retries.shift();
    const page = this.pagesBegun.get(target) ?? 0;
    this.pagesBegun.set(target, page + 1);
    return { page, tries: 0, dueAtMs: 0 };
  }

  private async visit(permit: Permit, isCanary: boolean) {
    const { target } = permit;
    const visit = isCanary ? { page: -1, tries: 0, dueAtMs: 0 } : this.nextVisit(permit);
    const { limit, networkMs = () => 10, handshakeMs, byExit, server, isPrivate } = this.hosts[target] as SimulatedHost;
    const exchange = {
      target,
      exit: permit.exit,
      session: permit.session?.id,
      sentMs: this.elapsedMs,
      answeredMs: Infinity,
    } as Exchange;
    this.inFlight++;
    await this.clock.sleep(networkMs());
    exchange.arrivedMs = this.elapsedMs;
    const [url, own] = [`http://${target}/${permit.id}`, byExit?.(permit, this.elapsedMs)];
    if (typeof own === 'string' && this.exits.failed(permit, url, own, 'It failed', this.clock.now)) {
      this.inFlight--;
      this.left.set(target, (this.left.get(target) ?? 0) + 1);
      return this.permits.report({ type: 'unused', permit });
    }
    exchange.answer =
      typeof own === 'string' ? { status: 0, headers: [], delayMs: 0 } : (own ?? limit.answer(this.elapsedMs));
    if (exchange.answer.status === 200 && isPrivate?.(visit.page))
      exchange.answer = { ...exchange.answer, status: 403 };
    this.exchanges.push(exchange);
    const { status, headers, delayMs } = exchange.answer;
    await this.clock.sleep(delayMs + networkMs());
    exchange.answeredMs = this.elapsedMs;
    this.inFlight--;
    const verdict = verdictOf(exchange.answer);
    const isTriedAgain =
      verdict === 'client-error' ? status === 403 && (visit.tries === 0 || permit.targetWasFailing) : verdict !== 'ok';
    if (verdict === 'ok') this.served.add(target);
    if (isTriedAgain && !isCanary) {
      this.left.set(target, (this.left.get(target) ?? 0) + 1);
      const retry = { ...visit, tries: visit.tries + 1, previousStatus: status, dueAtMs: this.clock.now + 1250 };
      this.retries.set(target, [...(this.retries.get(target) ?? []), retry]);
    }
    if (status > 0) this.exits.reached(permit, url, this.clock.now);
    if (status > 0) await this.permits.report({ type: 'answered', permit, status, headers });
    const latencyMs = exchange.answeredMs - exchange.sentMs;
    const feedback = {
      verdict,
      status: status || null,
      kind: isCanary ? 'probe' : 'page',
      previousStatus: visit.previousStatus,
      server,
      latencyMs,
      roundTripMs: handshakeMs?.(this.elapsedMs) ?? networkMs() + networkMs(),
      repeated: false,
      timedOut: status === 0,
    } as const;
    await this.permits.report({ type: 'judged', permit, feedback });
  }
}
