import { setMaxListeners } from 'node:events';
import { folderWarning, freeBytesAt, isDiskFull } from '../../collection/disk.ts';
import { saveProgress } from '../../collection/runs.ts';
import type { WarcWriter } from '../../collection/warc-writer.ts';
import { countsAsPage, type Lease } from '../../frontier/frontier.ts';

import { InspectPool } from '../../inspect/pool.ts';
import type { LimiterReport, Permit } from '../../pacing/limiter.ts';
import { messageOf } from '../../protocol/errors.ts';
import type { EndReason, RunView } from '../../protocol/views.ts';
import { systemClock } from '../../system/clock.ts';
import type { Fetcher } from '../../transport/fetcher.ts';
import type { Lookup } from '../../transport/resolver.ts';
import { Committer } from '../commit/committer.ts';
import { Allowances } from '../state/allowances.ts';
import type { RunState } from '../state/run-state.ts';
import { writerFor } from '../state/warcinfo.ts';
import { machineHasNetwork, NetworkWatch } from '../visit/network-watch.ts';
import { RunExits } from '../visit/run-exits.ts';
import { Visitor } from '../visit/visitor.ts';
import { HistoryRecorder } from './history-recorder.ts';
import { IdleTargets } from './idle-targets.ts';
import { Obstacles } from './obstacles.ts';
import { Scheduler } from './scheduler.ts';
import { Stopwatch } from './stopwatch.ts';

/** How long requests in flight may take to finish once the run is stopping. */
const STOP_GRACE_MS = 2000;
const MAX_BACKLOG_BYTES = 64 * 1024 * 1024;
const MAX_BACKLOG_VISITS = 256;

/** The parts of the machine that a test replaces. */
export interface Environment {
  lookup?: Lookup;
  hasNetwork?: () => boolean;
  freeBytes?: (dir: string) => number;
}

/** A run while it crawls: it joins the scheduler, the visitor and the committer, and starts and stops them. */
export class Run {
  readonly scheduler: Scheduler;
  readonly visitor: Visitor;
  readonly writer: WarcWriter;
  readonly obstacles: Obstacles;
  readonly exits: RunExits;
  readonly stopwatch: Stopwatch;
  /** Resolves once all is committed and the WARC file is closed. Rejects if the engine itself failed. */
  readonly ended: Promise<void>;
  /** Something about these targets, or about the run, is worth showing. */
  onChange: (targets: Iterable<string>) => void = () => {};
  /** This process has nothing more to send. In a fleet that is not yet the end. */
  onDrained: () => void = () => this.stop(this.naturalEnd());
  private readonly fetcher: Fetcher;
  private readonly pool = new InspectPool();
  private readonly committer: Committer;
  private readonly history: HistoryRecorder;
  private readonly allowances: Allowances;
  private readonly idleTargets: IdleTargets;

  private readonly aborter = new AbortController();
  private readonly visits = new Set<Promise<void>>();
  private requestEnd: (reason: EndReason) => void = () => {};
  private isStopping = false;
  private isPausedByUser = false;
  private failure: unknown = null;

  constructor(
    readonly state: RunState,
    private readonly environment: Environment,
  ) {
    setMaxListeners(0, this.aborter.signal);
    // Some reports are not waited for, and a fault in one must end the run, not the process.
    const report = (report: LimiterReport): Promise<void> =>
      this.scheduler.report(report).catch((error) => this.fail(error));
    this.writer = writerFor(state);
    this.history = new HistoryRecorder(state);
    this.stopwatch = new Stopwatch(state, { tick: () => this.tick(), timeIsUp: () => this.stop('duration') });
    this.allowances = new Allowances(state);
    this.obstacles = new Obstacles(state, environment.freeBytes ?? freeBytesAt, () => this.applyPauses());
    this.exits = new RunExits(state, () => this.stop('max-spend'));
    this.fetcher = this.exits.fetcherWith(environment.lookup);
    this.visitor = new Visitor({
      state,
      report,
      fetcher: this.fetcher,
      writer: this.writer,
      pool: this.pool,
      signal: this.aborter.signal,
      exits: this.exits,
      network: new NetworkWatch({
        hasNetwork: environment.hasNetwork ?? machineHasNetwork,
        hasWorked: (target) => state.statistics.of(target).hasWorked,
        wait: (reason, waitMs) => this.obstacles.waitOut(reason, waitMs),
      }),
      isCrawling: () => this.stopwatch.isRunning,
      onWriteFailure: (error) => void this.onWriteFailure(error),
    });
    this.committer = new Committer(state, this.writer, {
      report,
      expectsMore: (waitingCount) => this.visits.size > waitingCount && waitingCount < MAX_BACKLOG_VISITS / 2,
      alongside: () => {
        this.history.save();
        this.exits.ledger.save();
        saveProgress(state.db, state.record.id, this.stopwatch.activeMs, null);
      },
      committed: (targets) => this.wake(targets),
      failed: (error) => this.onWriteFailure(error) && !this.aborter.signal.aborted,
    });
    this.scheduler = new Scheduler(systemClock, state.queues, this.exits.limiter, {
      freeSlots: () => this.freeSlots(),
      unsettledLimit: (target) => this.allowances.unsettledLimit(target),
      pagesLeft: (target) => this.allowances.pagesLeft(target),
      isCapped: (target) => this.allowances.isOutOfBytes(target),
      canary: (target) => this.visitor.suspicion.canary(target),
      visit: (lease, permit) => this.visit(lease, permit),
      decided: (decisions) => {
        for (const decision of decisions) state.decide(decision);
      },
      drained: () => this.onDrained(),
      failed: (error) => this.fail(error),
    });
    this.idleTargets = new IdleTargets(state, (target) => this.scheduler.isBusy(target), [
      this.scheduler,
      this.visitor.suspicion,
      this.exits.limiter,
    ]);
    this.ended = new Promise<EndReason>((resolve) => {
      this.requestEnd = resolve;
    }).then((reason) => this.finish(reason));
  }

  get status(): Pick<RunView, 'state' | 'pauseReason'> {
    const state = this.isStopping ? 'stopping' : this.stopwatch.isRunning ? 'crawling' : 'paused';
    return { state, pauseReason: this.isPausedByUser ? null : (this.obstacles.reason ?? this.exits.outage) };
  }

  /** What our own capacity is short of, if anything. */
  get shortage(): string | null {
    if (this.freeSlots().free > 0) return null;
    return this.visitor.inFlight.size >= this.state.settings.maxSockets ? 'sockets' : 'parse and write backlog';
  }

  start(): void {
    const { db, record, urls } = this.state;
    record.endReason = null;
    db.transaction(() => {
      saveProgress(db, record.id, record.activeMs, null);
      urls.retryRobots(null);
      db.run(
        `UPDATE pace_memories SET memory = json_remove(memory, '$.parkedReason') WHERE memory LIKE '%parkedReason%'`,
      );
    });
    this.state.limiter.unparkAll();
    const warning = folderWarning(this.state.collection.dir);
    if (warning) this.state.note('warning', warning);
    this.exits.announce();
    this.exits.checkCap();
    this.pool.warmUp();
    this.wake(this.state.targets());
    this.obstacles.checkDisk();
    this.applyPauses();
  }

  setPaused(isPaused: boolean): void {
    if (isPaused !== this.isPausedByUser)
      this.state.note('user', isPaused ? 'You paused the crawl.' : 'You resumed the crawl.');
    this.isPausedByUser = isPaused;
    if (!isPaused) this.obstacles.tryAgain();
    this.applyPauses();
  }

  /** Takes up changed settings or queues. */
  refresh(): void {
    this.fetcher.identities.load();
    this.exits.checkCap();
    this.stopwatch.armDeadline();
    this.wake(this.state.targets());
  }

  wake(targets: string[]): void {
    this.scheduler.wake(targets);
    this.onChange(targets);
  }

  stop(reason: EndReason): void {
    this.isStopping = true;
    this.obstacles.close();
    this.applyPauses();
    this.requestEnd(reason);
  }

  fail(error: unknown): void {
    this.failure ??= error;
    this.aborter.abort();
    this.stop('crashed');
  }

  private freeSlots(): { free: number; total: number } {
    const total = this.state.settings.maxSockets;
    const { inFlight } = this.visitor;
    const { backlogBytes } = this.visitor.keeper;
    const backlogRoom = backlogBytes > MAX_BACKLOG_BYTES ? 0 : MAX_BACKLOG_VISITS - (this.visits.size - inFlight.size);
    return { free: backlogRoom > 0 ? total - inFlight.size : 0, total };
  }

  private visit(lease: Lease, permit: Permit): Promise<void> {
    if (countsAsPage(lease)) this.state.statistics.update(lease.target, (meter) => meter.pagesUnsettled++);
    if (this.allowances.pageLimitChanged()) this.scheduler.wakeAll();
    const visit = this.visitor
      .visit(lease, permit)
      .then((visits) => this.committer.commit(visits))
      .then(() => {
        this.history.touch(lease.target);
        if (lease.kind === 'requisite') this.giveUpIfDead(lease.target);
        if (this.allowances.pageLimitChanged()) this.scheduler.wakeAll();
      })
      .finally(() => this.visits.delete(visit));
    this.visits.add(visit);
    return visit;
  }

  /** A dead host that only serves requisites is not worth coming back to. */
  private giveUpIfDead(target: string): void {
    const reason = this.state.limiter.parkedByErrors(target, systemClock.nowMs());
    if (reason !== null) this.state.urls.failIfOnlyRequisites(target, `Its host was given up on after ${reason}`);
  }

  naturalEnd(): EndReason {
    if (this.state.counts(null).queued === 0) return 'done';
    if (this.allowances.pagesLeft(null) === 0) return 'max-pages';
    return this.scheduler.hasParked() ? 'parked' : 'capped';
  }

  private applyPauses(): void {
    const shouldCrawl = !this.isPausedByUser && this.obstacles.reason === null && !this.isStopping;
    if (shouldCrawl !== this.stopwatch.isRunning) {
      this.stopwatch.setRunning(shouldCrawl);
      if (shouldCrawl) this.scheduler.start();
      else this.scheduler.pause();
    }
    this.onChange([]);
  }

  private tick(): void {
    this.history.sample(systemClock.nowMs() - 500);
    this.committer.commit([]).catch((error: unknown) => this.fail(error));
    this.obstacles.checkDisk();
    this.idleTargets.sweep(systemClock.nowMs());
  }

  /** Pauses for a full disk, and then returns true. Any other failure ends the run. */
  private onWriteFailure(error: unknown): boolean {
    const isFull = isDiskFull(error, () => (this.environment.freeBytes ?? freeBytesAt)(this.state.collection.dir));
    if (isFull) this.obstacles.diskFilled();
    else this.fail(new Error(`Writing to the collection failed: ${messageOf(error)}`));
    return isFull;
  }

  private async finish(reason: EndReason): Promise<void> {
    const { db, record } = this.state;
    const grace = setTimeout(() => this.aborter.abort(), STOP_GRACE_MS);
    try {
      while (this.visits.size > 0) await Promise.allSettled(this.visits);
      this.history.sample(systemClock.nowMs());
      await this.writer.closeFile();
      await this.committer.commit([]);
      if (this.failure) throw this.failure;
      record.endReason = reason;
      db.durably(() => saveProgress(db, record.id, record.activeMs, reason));
    } catch (error) {
      throw this.failure ?? error;
    } finally {
      clearTimeout(grace);
      this.fetcher.close();
      await this.pool.close();
    }
  }
}
