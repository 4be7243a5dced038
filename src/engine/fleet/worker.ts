import { nullIfUnavailable } from '../../backend/redis/connection.ts';
import { HEARTBEAT_EVERY_MS, type Heartbeat } from '../../backend/redis/fleet-scripts.ts';
import { openFleet } from '../../backend/redis/fleet-store.ts';
import { type Enlisted, writeMeta } from '../../collection/meta.ts';
import { retuneRun } from '../../crawl/run/retune.ts';
import type { Run } from '../../crawl/run/run.ts';
import { vetConfig } from '../../crawl/state/steering.ts';
import { messageOf, UsageError } from '../../protocol/errors.ts';
import type { EngineEvent } from '../../protocol/views.ts';
import { systemClock } from '../../system/clock.ts';
import type { Board } from '../views/board.ts';
import { StatusReporter } from './bulletin.ts';
import type { FleetMember } from './member.ts';

const HOLD_MS = 3000;

/** Keeps a run in step with its fleet: new work, new settings, pauses, and the end. */
export class FleetWorker {
  /** The fleet's settings need something that this machine does not have. */
  private lacksMeans = false;
  private isSeeding: boolean;
  /** Targets that this worker has parked, and the others have yet to hear of. */
  private readonly newlyParked = new Set<string>();
  private reporter: StatusReporter | null = null;
  private timer: NodeJS.Timeout | undefined;
  private beating: Promise<void> = Promise.resolve();
  private appliedConfig: string;
  private isPaused = false;
  private isDrained = false;
  private hasLeft = false;
  private mustReseed = false;

  constructor(
    readonly member: FleetMember,
    private readonly enlistment: Enlisted,
    private readonly seeds: string[],
    private readonly firstHeartbeat: Heartbeat,
  ) {
    this.appliedConfig = JSON.stringify(member.config);
    this.isSeeding = firstHeartbeat.isSeeding;
  }

  /** Until all seeds are in, the scope is not known, and a page's links would be judged wrongly. */
  get mustWait(): boolean {
    return this.lacksMeans || this.isSeeding;
  }

  /** Call once the run has started, since that unparks every target. */
  start(run: Run, board: Board): void {
    for (const [target, reason] of this.member.parked) run.state.limiter.park(target, systemClock.nowMs(), reason);
    this.reporter = new StatusReporter(this.member.store, this.enlistment.workerId, board);
    run.onDrained = () => {
      this.isDrained = true;
    };
    this.member.store.connection.reconnectListeners.add(() => {
      this.mustReseed = true;
    });
    this.obeyPause(run, this.firstHeartbeat);
    const beat = (): void => {
      this.beating = this.beat(run)
        .catch(nullIfUnavailable)
        .then(
          () => {
            if (!this.hasLeft) this.timer = setTimeout(beat, HEARTBEAT_EVERY_MS);
          },
          (error: unknown) => run.fail(error),
        );
    };
    this.timer = setTimeout(beat);
  }

  hear(event: EngineEvent): void {
    if (event.type !== 'update') return;
    this.reporter?.add(event.targets, event.decisions);
    for (const { kind, target } of event.decisions) if (kind === 'park' && target) this.newlyParked.add(target);
  }

  /** Whatever Redis does not hear now is made good when the leases expire. */
  async leave(): Promise<void> {
    const { member, enlistment } = this;
    this.hasLeft = true;
    clearTimeout(this.timer);
    await this.beating;
    const farewell = async (): Promise<void> => {
      await member.frontier.flush();
      await this.tellParkings();
      await member.heartbeat();
      await this.reporter?.postLast();
    };
    await farewell().catch(nullIfUnavailable);
    const stuck = member.targets().filter((target) => member.state.limiter.view(target, Date.now()).allowedRate === 0);
    const queuedByTarget = Object.fromEntries(stuck.map((target) => [target, member.counts(target).queued]));
    writeMeta(member.state.db, 'enlistment', { ...enlistment, queued: member.counts(null).queued, queuedByTarget });
  }

  private async beat(run: Run): Promise<void> {
    const { member } = this;
    const wasDrained = this.isDrained;
    await this.reseed();
    await member.frontier.flush();
    await this.tellParkings();
    if (this.isSeeding) await member.seeder.queueNextBatch();
    const heartbeat = await member.heartbeat();
    this.isSeeding = heartbeat.isSeeding;
    const isReconfigured = await this.obeyConfig(run);
    this.obeyPause(run, heartbeat);
    const { maxSpend, maxPages } = run.state.settings;
    if (heartbeat.spend >= (maxSpend ?? Infinity)) run.stop('max-spend');
    if (heartbeat.stoppedAtMs > member.store.fleet.openedAtMs) run.stop('stopped');

    if (heartbeat.changed.length > 0 || isReconfigured) {
      this.isDrained = false;
      // A target that waits for its turn will find the new URLs then, and need not ask Redis now.
      const isWaiting = (target: string): boolean => {
        const lane = run.scheduler.laneOf(target);
        return lane?.state === 'paced' && lane.dueAtMs !== null && member.counts(target).queued > heartbeat.leases;
      };
      run.onChange(heartbeat.changed);
      run.wake(heartbeat.changed.filter((target) => !isWaiting(target)));
    }
    // Another worker's lease may yet bring links, or expire. A fleet with no URLs at all is still being seeded.
    const isSeeded = !heartbeat.isSeeding && heartbeat.totals.some((count) => count > 0);
    const isOver = wasDrained && this.isDrained && heartbeat.leases === 0 && isSeeded;
    if (isOver && run.status.state === 'crawling') {
      const end = run.naturalEnd();
      run.stop(end !== 'done' && heartbeat.pagesTried >= (maxPages ?? Infinity) ? 'max-pages' : end);
    }
    await this.reporter?.post();
  }

  /** A server that restarts within a moment of the seeds' arrival may have lost them, or the whole fleet. */
  private async reseed(): Promise<void> {
    const { store, config, frontier, seeder } = this.member;
    if (!this.mustReseed || this.seeds.length === 0) return;
    const { name, id, given } = store.fleet;
    await openFleet(store.connection, name, { config, given, id, isPaused: this.isPaused });
    // While Redis refuses writes, the seeds must not pile up behind what it has yet to take.
    await frontier.flush();
    await seeder.offer(this.seeds);
    this.mustReseed = false;
  }

  /** Otherwise each of the others would go on until its own exits were blocked as well. */
  private async tellParkings(): Promise<void> {
    const { member } = this;
    for (const target of this.newlyParked) {
      const reason = member.state.limiter.paceOf(target, systemClock.nowMs()).health.parkedReason;
      if (reason !== null && !member.parked.has(target)) {
        await member.control({ event: { type: 'park', targets: [target], reason } });
        member.parked.set(target, reason);
      }
      this.newlyParked.delete(target);
    }
  }

  private obeyPause(run: Run, { isPaused }: Heartbeat): void {
    if (isPaused !== this.isPaused) run.setPaused(isPaused);
    this.isPaused = isPaused;
  }

  /** Holds, rather than go on by the old settings, while the new ones need what this machine lacks. */
  private async obeyConfig(run: Run): Promise<boolean> {
    const config = JSON.stringify(this.member.config);
    if (config === this.appliedConfig && !this.lacksMeans) return false;
    try {
      const vetted = await vetConfig({ ...this.member.config, ...this.enlistment.own });
      await retuneRun(run.state, run, run.state.secrets.extract(vetted.config));
    } catch (error) {
      if (!(error instanceof UsageError)) throw error;
      this.lacksMeans = true;
      run.obstacles.waitOut(`The fleet's new settings cannot be used here. ${messageOf(error)}`, HOLD_MS);
      return false;
    }
    this.appliedConfig = config;
    this.lacksMeans = false;
    return true;
  }
}
