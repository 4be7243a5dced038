import { EventEmitter, setMaxListeners } from 'node:events';
import { setImmediate as nextTurn, setTimeout as sleep } from 'node:timers/promises';
import { CapturePipeline } from '../capture/capture.ts';
import { machineHasNetwork, OutageDetector } from '../capture/outage-detector.ts';
import { newSessionId, Permits } from '../capture/permits.ts';
import { Referers } from '../capture/referer.ts';
import type { CaptureRequest, CaptureResult } from '../capture/request.ts';
import { SuspectPages } from '../capture/suspect-pages.ts';
import type { WarcArchive } from '../capture/warc-archive.ts';
import { lastGoodCapture } from '../collection/capture-index.ts';
import { freeBytesAt } from '../collection/disk.ts';
import { hasUsedHttps, saveProgress } from '../collection/runs.ts';
import type { WarcWriter } from '../collection/warc-writer.ts';
import { countsAsPage, type Lease } from '../frontier/frontier.ts';
import { InspectPool } from '../inspect/pool.ts';
import { ExitLimiter } from '../pacing/exits/exit-limiter.ts';
import type { Limiter, Permit } from '../pacing/limiter.ts';
import { messageOf } from '../protocol/errors.ts';
import { HOST_GIVEN_UP } from '../protocol/families.ts';
import { formatCost } from '../protocol/format.ts';
import type { Settings } from '../protocol/settings.ts';
import type { EndReason, RunView } from '../protocol/views.ts';
import { CookieJournal } from '../settings/cookie-journal.ts';
import { rendersAny } from '../settings/resolve.ts';
import { realFolder } from '../settings/secrets.ts';
import { CookieJars } from '../transport/cookie-jars.ts';
import { Http1Transport } from '../transport/http1.ts';
import { type Lookup, Resolver } from '../transport/resolver.ts';
import type { Transport } from '../transport/transport.ts';
import { AutoPause } from './auto-pause.ts';
import { Committer, MAX_UNCOMMITTED } from './commit/committer.ts';
import { type Fetched, leaseBehind, requestFor } from './commit/outcomes.ts';
import { CrawlLimits } from './crawl-limits.ts';
import { IdleTargets, type TargetCache } from './idle-targets.ts';
import { Logins } from './login/logins.ts';
import { SessionPages } from './login/session-pages.ts';
import { RenderedFetches } from './render/rendered-fetches.ts';
import { RuleReview, SUPERSEDED } from './rule-review.ts';
import { beginCrawling, type Run, setParked } from './run.ts';
import { archiveFor, warcinfoClaims, writerFor } from './run-archive.ts';
import { type Fetching, Scheduler } from './scheduler.ts';
import { Stopwatch } from './stopwatch.ts';

/** How long requests in flight may take to finish once the run is stopping. */
const STOP_GRACE_MS = 2000;
const SWEEP_RETRY_MS = 2000;
const MAX_BACKLOG_BYTES = 64 * 1024 * 1024;

/** The parts of the machine that a test replaces. */
export interface Machine {
  lookup?: Lookup;
  hasNetwork?: () => boolean;
  freeBytes?: (dir: string) => number;
}

/** A run while it crawls: the scheduler leases URLs, the pipeline captures them, and the committer records them. */
export class Crawler
  extends EventEmitter<{
    /** Something about these targets, or about the run, is worth showing. */
    change: [targets: Iterable<string>];
    /** This process has nothing more to send. */
    drained: [];
  }>
  implements Fetching
{
  /** Resolves once all is committed and the WARC file is closed. Rejects if the crawler itself failed. */
  readonly ended: Promise<void>;
  readonly exitLimiter: ExitLimiter;
  private readonly permits: Permits;
  private readonly transport: Transport;
  private readonly logins: Logins;
  private readonly cookieJournal: CookieJournal;
  private readonly writer: WarcWriter;
  private readonly archive: WarcArchive;
  private readonly inspector = new InspectPool();
  private readonly suspects: SuspectPages;
  private readonly pipeline: CapturePipeline;
  private readonly committer: Committer;
  private readonly scheduler: Scheduler;
  private readonly limits: CrawlLimits;
  private readonly stopwatch: Stopwatch;
  private readonly autoPause: AutoPause;
  private readonly idleTargets: IdleTargets;
  private readonly aborter = new AbortController();
  /** Requests from outside the queues, and reviews of rules. The run does not end by itself while there are any. */
  private readonly otherRequests = new Set<Promise<unknown>>();
  private readonly uncommittedFetches = new Set<Promise<void>>();
  /** Made once any target is to be rendered. */
  private rendered: RenderedFetches | null = null;
  private reviewAborter = new AbortController();
  private lastReview: Promise<string | null> = Promise.resolve(null);
  private requestEnd: (reason: EndReason) => void = () => {};
  private warcinfoClaims: string;
  private isSweeping = false;
  private isStopping = false;
  private isPausedByUser = false;
  private hasReachedSpendCap = false;
  private failure: unknown = null;

  /** `sharedLimiter` takes the run's permits from Redis. */
  constructor(
    private readonly run: Run,
    { lookup, hasNetwork = machineHasNetwork, freeBytes = freeBytesAt }: Machine,
    sharedLimiter?: Limiter & TargetCache,
  ) {
    super();
    const { collection, record, clock, secrets, queues, statistics, log } = run;
    const [{ inspector }, { signal }] = [this, this.aborter];
    const settings = (): Settings => run.settings.current;
    setMaxListeners(0, signal);
    this.autoPause = new AutoPause(run, () => freeBytes(collection.dir)).on('change', () => this.applyPauses());
    this.stopwatch = new Stopwatch(run).on('tick', () => this.tick()).on('timeUp', () => this.stop('duration'));
    this.limits = new CrawlLimits(run, (target) => this.rendered?.hasRoomFor(target) ?? true);

    this.exitLimiter = new ExitLimiter({
      targetLimiter: () => sharedLimiter ?? run.limiter,
      settings,
      newSessionId,
      park: (target, reason) => setParked(run, target, true, reason),
    });
    this.permits = new Permits(this.exitLimiter, clock).on('decision', (decision) => log.add(decision));
    this.cookieJournal = new CookieJournal({
      dir: realFolder(collection.dir),
      run: `${record.id}-${record.startedAtMs}`,
      key: secrets.cookieKey,
      warn: (message) => log.note('warning', message),
    });
    const jars = new CookieJars(this.cookieJournal);
    this.logins = new Logins(run, {
      jars,
      fail: (error) => this.fail(error),
      send: (request) => this.capture({ ...request, target: queues.targetOf(request.url) }),
      keepAliveFor: (work) => this.keepAliveFor(work),
      wake: (targets) => this.wake(targets),
    });
    const { sessions } = this.logins;
    this.transport = new Http1Transport({
      sessions,
      settings,
      secrets,
      jars,
      seedHosts: queues,
      resolver: new Resolver(lookup),
      usedHttps: (target) => hasUsedHttps(collection.db, record.id, target),
      carried: (exit, bytes) => {
        run.exitStatistics.countBytes(exit, bytes);
        this.checkSpendCap();
      },
    });
    this.writer = writerFor(run);
    this.warcinfoClaims = warcinfoClaims(settings());
    this.archive = archiveFor(run, this.writer, inspector, (error) => this.onWriteFailure(error));
    this.suspects = new SuspectPages({
      savedPages: (target) => statistics.of(target).counts.saved,
      lastGood: (url) => lastGoodCapture(collection.db, url, record.id),
    }).on('falseAlarm', (target) => {
      log.note('limit', 'The look-alike pages stay the same while others work, so they are real.', target);
      void this.permits.report({ type: 'false-alarm', target });
    });
    const { permits, transport, archive, suspects, autoPause } = this;
    const outages = new OutageDetector({
      hasNetwork,
      hasWorked: (target) => statistics.of(target).hasWorked,
      wait: (reason, waitMs) => autoPause.pauseFor(reason, waitMs),
    });
    const { spoolDir } = collection;
    const referers = new Referers(queues.urls);
    const stages = { permits, transport, jars, referers, archive, inspector, redactor: sessions.redactor };
    this.pipeline = new CapturePipeline({
      ...stages,
      outages,
      suspects,
      statistics,
      clock,
      settings,
      spoolDir,
      signal,
    });

    this.committer = new Committer(run, this.writer, permits, {
      // A lease that was on its way from Redis at the stop may be committed after the run's end.
      saveProgress: () => saveProgress(collection.db, record.id, this.activeMs, record.endReason),
      onCommitted: (fetched) => this.logins.learn(fetched),
      hasInspectionBacklog: () => inspector.hasBacklog,
      mayRetryWrite: (error) => this.onWriteFailure(error) && !signal.aborted,
    }).on('commit', (targets) => this.wake(targets));
    this.scheduler = new Scheduler(clock, queues.frontier, permits, this.limits, this).on('drained', () => {
      if (this.otherRequests.size > 0 || this.logins.settle()) return;
      // In a fleet, another worker may yet bring more.
      if (queues.membership) this.emit('drained');
      else this.stop(this.naturalEnd());
    });
    // No tick saves them while the run is paused.
    log.on('decision', () => this.status.state === 'paused' && this.flush());
    permits.on('error', (error) => this.fail(error));
    this.scheduler.on('error', (error) => this.fail(error));
    const caches = [this.scheduler, suspects, this.exitLimiter, ...(sharedLimiter ? [sharedLimiter] : [])];
    this.idleTargets = new IdleTargets(run, this.scheduler, caches);
    this.ended = new Promise<EndReason>((resolve) => {
      this.requestEnd = resolve;
    }).then((reason) => this.finish(reason));
  }

  /** One queued URL, from its lease and permit to its commit. */
  async fetch(lease: Lease, permit: Permit): Promise<void> {
    const { queues, statistics, limiter, clock } = this.run;
    const { target } = lease;
    if (countsAsPage(lease)) statistics.update(target, (meter) => meter.pagesUncommitted++);
    if (this.limits.pageLimitChanged()) this.scheduler.wakeAll();
    const committed = this.rendered
      ? this.keepAliveFor(this.rendered.fetch(lease, permit))
      : this.committer.commit(this.captureLeased(lease, permit));
    this.uncommittedFetches.add(committed);
    await committed.finally(() => this.uncommittedFetches.delete(committed));
    // A dead host that only serves requisites is not worth coming back to, nor one that refuses to have links checked.
    const { parkedReason } = lease.kind === 'link' ? limiter.paceOf(target, clock.nowMs()).health : {};
    const deadReason = lease.kind === 'requisite' ? limiter.parkedByErrors(target, clock.nowMs()) : parkedReason;
    if (deadReason) queues.failIfOnlyRequisites(target, `${HOST_GIVEN_UP} after ${deadReason}`);
    if (this.limits.pageLimitChanged()) this.scheduler.wakeAll();
  }

  /** Any other request. It awaits a permit, and is archived and counted, but its links are not followed. */
  capture(request: CaptureRequest): Promise<CaptureResult> {
    const committed = this.pipeline.capture(request).then(async (result) => {
      await this.committer.commit(Promise.resolve({ result }));
      return result;
    });
    return this.keepAliveFor(committed);
  }

  /** Tries the saved pages against rules that have changed. Resolves with the result in words, or null if cut short. */
  reviewRules(): Promise<string | null> {
    this.reviewAborter.abort(SUPERSEDED);
    if (!this.isStopping) this.reviewAborter = new AbortController();
    const [{ signal }, uncommitted] = [this.reviewAborter, Promise.allSettled(this.uncommittedFetches)];
    const review = new RuleReview(this.run, this.archive, this.writer, (targets) => {
      // What the look-alikes and the canary remember as good may no longer be.
      for (const target of targets) this.suspects.forget(target);
      this.wake(targets);
    });
    this.lastReview = this.lastReview
      .then(() => review.finish(signal, uncommitted))
      .catch((error: unknown) => {
        this.onWriteFailure(error);
        return null;
      });
    return this.keepAliveFor(this.lastReview);
  }

  /** The run does not end, and its collection stays open, until `work` has. */
  keepAliveFor<Result>(work: Promise<Result>): Promise<Result> {
    this.otherRequests.add(work);
    return work.finally(() => {
      this.otherRequests.delete(work);
      this.wake([]);
    });
  }

  /** Takes turns with all other work. What a stop leaves undone is stored, and is taken up by the resume. */
  private async finishSweeps(): Promise<void> {
    if (this.isSweeping) return;
    this.isSweeping = true;
    for (await nextTurn(); !this.isStopping; await nextTurn()) {
      try {
        const targets = this.run.queues.localFrontier.sweeps.step();
        if (!targets) break;
        this.wake(targets);
      } catch (error) {
        if (this.onWriteFailure(error)) await sleep(SWEEP_RETRY_MS);
      }
    }
    this.isSweeping = false;
  }

  private prepareRendering(): void {
    if (this.rendered || !rendersAny(this.run.settings.current)) return;
    const { archive, permits, transport, inspector } = this;
    this.rendered = new RenderedFetches(this.run, {
      ...{ archive, permits, transport, inspector },
      session: new SessionPages(this.run, this.logins),
      capture: (request) => this.capture(request),
      captureLeased: (...args) => this.captureLeased(...args),
      commit: (fetching) => this.committer.commit(fetching),
      wake: (targets) => this.wake(targets),
      onBrowserFailure: (error) => this.fail(error),
    });
  }

  private async captureLeased(lease: Lease, permit: Permit, changes?: Partial<CaptureRequest>): Promise<Fetched> {
    const request = Object.assign(requestFor(lease), { hops: lease.hops, isSeed: lease.isSeed }, changes);
    // The rules may have changed since the URL was queued.
    const isAllowed = lease.kind === 'robots' || this.run.queues.admission.passes(lease, this.run.clock.nowMs());
    if (isAllowed && this.logins.isDue(lease)) {
      await this.permits.report({ type: 'unused', permit });
      return this.logins.signInFor(lease);
    }
    if (isAllowed && !lease.reread) return { lease, result: await this.pipeline.captureWith(permit, request) };
    await this.permits.report({ type: 'unused', permit });
    if (!isAllowed) this.suspects.forgetCanary(lease.target);
    if (!lease.reread) return { lease, result: { type: 'unsent', failure: null, canRepeat: false } };
    return { lease, result: { type: 'reread', inspection: await this.archive.inspectNewest(request) } };
  }

  canary(target: string): Lease | null {
    const lease = leaseBehind(this.suspects.canary(target));
    return lease ? { ...lease, id: -1, kind: 'probe', isSeed: false, attempts: 0, refusals: 0 } : null;
  }

  freeSlots(): { free: number; total: number } {
    const total = this.run.settings.current.maxSockets;
    const { inFlight, backlogBytes } = this.pipeline;
    const isBacklogged =
      backlogBytes > MAX_BACKLOG_BYTES || this.committer.uncommitted - inFlight.size >= MAX_UNCOMMITTED;
    return { free: isBacklogged ? 0 : total - inFlight.size, total };
  }

  get status(): Pick<RunView, 'state' | 'pauseReason'> {
    const state = this.isStopping ? 'stopping' : this.stopwatch.isRunning ? 'crawling' : 'paused';
    return { state, pauseReason: this.isPausedByUser ? null : (this.autoPause.reason ?? this.permits.outage) };
  }

  get activeMs(): number {
    return this.stopwatch.activeMs;
  }

  /** What our own capacity is short of, if anything. */
  get shortage(): string | null {
    const { free, total } = this.freeSlots();
    if (free > 0) return null;
    return this.pipeline.inFlight.size >= total ? 'sockets' : 'parse and write backlog';
  }

  leasesInFlight(): Lease[] {
    return [...this.pipeline.inFlight].flatMap((request) => leaseBehind(request) ?? []);
  }

  scheduleOf(target: string): ReturnType<Scheduler['entryOf']> {
    return this.scheduler.entryOf(target);
  }

  naturalEnd(): EndReason {
    if (this.run.queues.counts(null).queued === 0) return 'done';
    if (this.limits.pagesLeft(null) === 0) return 'max-pages';
    return this.scheduler.hasParked() ? 'parked' : 'capped';
  }

  start(): void {
    const { queues } = this.run;
    beginCrawling(this.run);
    this.checkSpendCap();
    this.prepareRendering();
    this.inspector.warmUp();
    void this.reviewRules();
    const sweep = (): void => void this.keepAliveFor(this.finishSweeps());
    queues.localFrontier.sweeps.on('unfinished', sweep);
    sweep();
    this.wake(queues.targets());
    this.autoPause.checkDisk();
    this.applyPauses();
  }

  setPaused(isPaused: boolean): void {
    if (isPaused !== this.isPausedByUser)
      this.run.log.note('user', isPaused ? 'You paused the crawl.' : 'You resumed the crawl.');
    this.isPausedByUser = isPaused;
    if (!isPaused) this.autoPause.tryAgain();
    this.applyPauses();
  }

  /** Pauses for a fault on our side, until `waitMs` has passed or `tryAgain` is called. */
  pauseFor(reason: string, waitMs: number): void {
    this.autoPause.pauseFor(reason, waitMs);
  }

  tryAgain(): void {
    this.autoPause.tryAgain();
  }

  /** Call when the run's settings or queues have been edited. */
  async refresh(): Promise<void> {
    const claims = warcinfoClaims(this.run.settings.current);
    // `warcinfo` has to be true of the captures after it.
    if (claims !== this.warcinfoClaims) await this.writer.closeFile();
    this.warcinfoClaims = claims;
    this.logins.load();
    this.transport.loadCredentials();
    this.prepareRendering();
    this.checkSpendCap();
    this.stopwatch.armDeadline();
    this.wake(this.run.queues.targets());
  }

  /** `targets` may have new work or a new pace, and `changed` have something new to show. */
  wake(targets: string[], changed = targets): void {
    this.permits.wakeWaiters();
    this.scheduler.wake(targets);
    this.emit('change', changed);
  }

  stop(reason: EndReason): void {
    this.isStopping = true;
    this.reviewAborter.abort();
    this.logins.stop();
    this.autoPause.close();
    this.applyPauses();
    this.requestEnd(reason);
  }

  fail(error: unknown): void {
    this.failure ??= error;
    this.aborter.abort();
    this.stop('crashed');
  }

  private checkSpendCap(): void {
    const { exitStatistics, settings, log } = this.run;
    if (this.hasReachedSpendCap || !exitStatistics.isOverCap) return;
    this.hasReachedSpendCap = true;
    const [spent, cap] = [exitStatistics.spent, settings.current.maxSpend ?? 0].map(formatCost);
    log.note('exit', `The proxies have cost ${spent}, and the spending cap (maxSpend) is ${cap}.`);
    this.stop('max-spend');
  }

  private applyPauses(): void {
    const shouldCrawl = !this.isPausedByUser && this.autoPause.reason === null && !this.isStopping;
    this.permits.setPaused(!shouldCrawl);
    if (shouldCrawl !== this.stopwatch.isRunning) {
      this.stopwatch.setRunning(shouldCrawl);
      if (shouldCrawl) this.scheduler.start();
      else this.scheduler.pause();
      if (this.status.state === 'paused') this.sample(this.run.clock.nowMs());
    }
    this.emit('change', []);
  }

  private tick(): void {
    const nowMs = this.run.clock.nowMs();
    this.sample(nowMs - 500);
    this.flush();
    this.autoPause.checkDisk();
    this.idleTargets.sweep(nowMs);
  }

  /** Records what is not counted as it happens: the queues, the paces and the exits' health. */
  private sample(atMs: number): void {
    const { queues, statistics, exitStatistics, limiter, clock } = this.run;
    const { queued, done, failed } = queues.counts(null);
    statistics.history.sample(atMs, { queued, done: done + failed }, (target) => {
      const { allowedRate, learnedLimit } = limiter.view(target, clock.nowMs());
      return { allowedRate: this.status.state === 'paused' ? 0 : allowedRate, learnedLimit };
    });
    exitStatistics.recordHealth(this.exitLimiter.exits);
  }

  private flush(): void {
    this.committer.flush().catch((error: unknown) => this.fail(error));
  }

  /** Pauses for a full disk, and then returns true. Any other failure ends the run. */
  private onWriteFailure(error: unknown): boolean {
    if (this.autoPause.pauseIfDiskFull(error)) return true;
    this.fail(new Error(`Writing to the collection failed: ${messageOf(error)}`));
    return false;
  }

  private async finish(reason: EndReason): Promise<void> {
    const { record, clock } = this.run;
    const { db } = this.run.collection;
    const grace = setTimeout(() => this.aborter.abort(), STOP_GRACE_MS);
    try {
      await this.rendered?.close();
      await Promise.allSettled(this.otherRequests);
      await this.committer.drain();
      this.logins.close();
      this.sample(clock.nowMs());
      if (reason === 'stopped') this.run.log.note('run', 'The crawl was stopped.');
      await this.writer.closeFile();
      await this.committer.flush();
      if (this.failure) throw this.failure;
      record.endReason = reason;
      db.durably(() => {
        this.run.queues.families.saveSeen(reason !== 'done');
        saveProgress(db, record.id, record.activeMs, reason);
      });
      if (reason === 'done') this.cookieJournal.remove();
    } catch (error) {
      throw this.failure ?? error;
    } finally {
      clearTimeout(grace);
      this.aborter.abort();
      this.transport.close();
      await this.inspector.close();
    }
  }
}
