import { nullIfUnavailable } from '../../backend/redis/connection.ts';
import { HEARTBEAT_EVERY_MS, type Heartbeat } from '../../backend/redis/fleet-scripts.ts';
import { openFleet } from '../../backend/redis/fleet-store.ts';
import { type FleetMembership, writeMeta } from '../../collection/meta.ts';
import type { Crawler } from '../../crawl/crawler.ts';
import type { Run } from '../../crawl/run.ts';
import { messageOf, UsageError } from '../../protocol/errors.ts';
import { reconfigure, validateConfig } from '../validate-config.ts';
import type { Board } from '../views/board.ts';
import type { FleetMember } from './member.ts';
import { fleetSettings } from './own-settings.ts';
import { StatusReporter } from './status-reporter.ts';

const HOLD_MS = 3000;

/** Keeps a run in step with its fleet: new work, new settings, pauses, and the end. */
export class FleetWorker {
  /** The fleet's settings need something that this machine does not have. */
  private hasUnusableConfig = false;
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
    private readonly run: Run,
    private readonly member: FleetMember,
    private readonly membership: FleetMembership,
    private readonly seeds: string[],
    private readonly firstHeartbeat: Heartbeat,
  ) {
    this.appliedConfig = JSON.stringify(member.config);
    this.isSeeding = firstHeartbeat.isSeeding;
  }

  /** Until all seeds are in, the scope is not known, and a page's links would be judged wrongly. */
  get mustWait(): boolean {
    return this.hasUnusableConfig || this.isSeeding;
  }

  /** Call once the run has started, since that unparks every target. */
  start(crawler: Crawler, board: Board): void {
    const { run, member, membership } = this;
    for (const [target, reason] of member.parked) run.limiter.park(target, run.clock.nowMs(), reason);
    this.reporter = new StatusReporter(member.store, membership.workerId, run, board);
    board.on('update', ({ decisions }) => {
      for (const { kind, target } of decisions) if (kind === 'park' && target) this.newlyParked.add(target);
    });
    crawler.on('drained', () => {
      this.isDrained = true;
    });
    this.member.store.connection.reconnectListeners.add(() => {
      this.mustReseed = true;
    });
    this.obeyPause(crawler, this.firstHeartbeat);
    const beat = (): void => {
      this.beating = this.beat(crawler, board)
        .catch(nullIfUnavailable)
        .then(
          () => {
            if (!this.hasLeft) this.timer = setTimeout(beat, HEARTBEAT_EVERY_MS);
          },
          (error: unknown) => crawler.fail(error),
        );
    };
    this.timer = setTimeout(beat);
  }

  /** Whatever Redis does not hear now is made good when the leases expire. */
  async leave(): Promise<void> {
    const { member, membership } = this;
    const { collection, queues, limiter, clock } = this.run;
    this.hasLeft = true;
    clearTimeout(this.timer);
    await this.beating;
    const sendLast = async (): Promise<void> => {
      await member.frontier.flush();
      await this.shareParked();
      await member.heartbeat();
      await this.reporter?.postLast();
    };
    await sendLast().catch(nullIfUnavailable);
    const stuck = queues.targets().filter((target) => limiter.view(target, clock.nowMs()).allowedRate === 0);
    const queuedByTarget = Object.fromEntries(stuck.map((target) => [target, queues.counts(target).queued]));
    writeMeta(collection.db, 'enlistment', { ...membership, queued: queues.counts(null).queued, queuedByTarget });
  }

  private async beat(crawler: Crawler, board: Board): Promise<void> {
    const { member } = this;
    const { settings, queues } = this.run;
    const wasDrained = this.isDrained;
    await this.reseed();
    await member.frontier.flush();
    await this.shareParked();
    if (this.isSeeding) await member.seeder.queueNextBatch();
    const heartbeat = await member.heartbeat();
    this.isSeeding = heartbeat.isSeeding;
    const isReconfigured = await this.obeyConfig(crawler);
    if (isReconfigured) board.markReconfigured(queues.targets());
    this.obeyPause(crawler, heartbeat);
    const { maxSpend, maxPages } = settings.current;
    if (heartbeat.spend >= (maxSpend ?? Infinity)) crawler.stop('max-spend');
    if (heartbeat.stoppedAtMs > member.store.fleet.openedAtMs) crawler.stop('stopped');

    if (heartbeat.changed.length > 0 || isReconfigured) {
      this.isDrained = false;
      // A target that waits for its turn will find the new URLs then, and need not ask Redis now.
      const isWaiting = (target: string): boolean => {
        const scheduled = crawler.scheduleOf(target);
        return (
          scheduled?.state === 'paced' && scheduled.dueAtMs !== null && queues.counts(target).queued > heartbeat.leases
        );
      };
      const due = heartbeat.changed.filter((target) => !isWaiting(target));
      crawler.wake(due, heartbeat.changed);
    }
    // Another worker's lease may yet bring links, or expire. A fleet with no URLs at all is still being seeded.
    const isSeeded = !heartbeat.isSeeding && heartbeat.totals.some((count) => count > 0);
    const isOver = wasDrained && this.isDrained && heartbeat.leases === 0 && isSeeded;
    if (isOver && crawler.status.state === 'crawling') {
      const end = crawler.naturalEnd();
      crawler.stop(end !== 'done' && heartbeat.pagesTried >= (maxPages ?? Infinity) ? 'max-pages' : end);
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
  private async shareParked(): Promise<void> {
    const { member } = this;
    for (const target of this.newlyParked) {
      const reason = this.run.limiter.paceOf(target, this.run.clock.nowMs()).health.parkedReason;
      if (reason !== null && !member.parked.has(target)) {
        await member.control({ event: { type: 'park', targets: [target], reason } });
        member.parked.set(target, reason);
      }
      this.newlyParked.delete(target);
    }
  }

  private obeyPause(crawler: Crawler, { isPaused }: Heartbeat): void {
    if (isPaused !== this.isPaused) crawler.setPaused(isPaused);
    this.isPaused = isPaused;
  }

  /** Holds, rather than go on by the old settings, while the new ones need what this machine lacks. */
  private async obeyConfig(crawler: Crawler): Promise<boolean> {
    const config = JSON.stringify(this.member.config);
    if (config === this.appliedConfig && !this.hasUnusableConfig) return false;
    try {
      const validated = await validateConfig({ ...fleetSettings(this.member.config), ...this.membership.own });
      await reconfigure(this.run, crawler, this.run.secrets.extract(validated.config));
    } catch (error) {
      if (!(error instanceof UsageError)) throw error;
      this.hasUnusableConfig = true;
      crawler.pauseFor(`The fleet's new settings cannot be used here. ${messageOf(error)}`, HOLD_MS);
      return false;
    }
    this.appliedConfig = config;
    this.hasUnusableConfig = false;
    return true;
  }
}
