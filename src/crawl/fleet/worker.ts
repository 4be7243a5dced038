import { messageOf, UsageError } from '../../protocol/errors.ts';
import type { EngineEvent } from '../../protocol/views.ts';
import type { Pulse } from '../../redis/fleet-scripts.ts';
import { openFleet } from '../../redis/fleet-store.ts';
import { unlessTrouble } from '../../redis/link.ts';
import { type Enlisted, writeMeta } from '../../store/meta.ts';
import type { Board } from '../board.ts';
import { retuneRun } from '../retune.ts';
import type { Run } from '../run.ts';
import { vetConfig } from '../steering.ts';
import { BulletinWriter } from './bulletin.ts';
import { type FleetMember, PULSE_EVERY_MS } from './member.ts';

const HOLD_MS = 3000;

/** Keeps a run in step with its fleet: new work, new settings, pauses, and the end. */
export class FleetWorker {
  /** The fleet's settings need something that this machine does not have. */
  lacksMeans = false;
  private bulletin: BulletinWriter | null = null;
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
    private readonly firstPulse: Pulse,
  ) {
    this.appliedConfig = JSON.stringify(member.config);
  }

  start(run: Run, board: Board): void {
    this.bulletin = new BulletinWriter(this.member.store, this.enlistment.workerId, board);
    run.onDrained = () => {
      this.isDrained = true;
    };
    this.member.store.link.reconnectListeners.add(() => {
      this.mustReseed = true;
    });
    this.obeyPause(run, this.firstPulse);
    const beat = (): void => {
      this.beating = this.beat(run)
        .catch(unlessTrouble)
        .then(
          () => {
            if (!this.hasLeft) this.timer = setTimeout(beat, PULSE_EVERY_MS);
          },
          (error: unknown) => run.fail(error),
        );
    };
    this.timer = setTimeout(beat);
  }

  hear(event: EngineEvent): void {
    if (event.type === 'update') this.bulletin?.add(event.targets, event.decisions);
  }

  /** Whatever Redis does not hear now is made good when the leases expire. */
  async leave(): Promise<void> {
    const { member, enlistment } = this;
    this.hasLeft = true;
    clearTimeout(this.timer);
    await this.beating;
    const farewell = async (): Promise<void> => {
      await member.frontier.flush();
      await member.pulse();
      await this.bulletin?.postLast();
    };
    await farewell().catch(unlessTrouble);
    writeMeta(member.state.db, 'enlistment', { ...enlistment, queued: member.counts(null).queued });
  }

  private async beat(run: Run): Promise<void> {
    const { member } = this;
    const wasDrained = this.isDrained;
    await this.reseed();
    await member.frontier.flush();
    const pulse = await member.pulse();
    const isReconfigured = await this.obeyConfig(run);
    this.obeyPause(run, pulse);
    const { maxSpend, maxPages } = run.state.settings;
    if (pulse.spend >= (maxSpend ?? Infinity)) run.stop('max-spend');
    if (pulse.stoppedAtMs > member.store.fleet.openedAtMs) run.stop('stopped');

    if (pulse.changed.length > 0 || isReconfigured) {
      this.isDrained = false;
      // A target that waits for its turn will find the new URLs then, and need not ask Redis now.
      const isWaiting = (target: string): boolean => {
        const lane = run.scheduler.laneOf(target);
        return lane?.state === 'paced' && lane.dueAtMs !== null && member.counts(target).queued > pulse.leases;
      };
      run.onChange(pulse.changed);
      run.wake(pulse.changed.filter((target) => !isWaiting(target)));
    }
    // Another worker's lease may yet bring links, or expire. A fleet with no URLs at all is still being seeded.
    const isOver = wasDrained && this.isDrained && pulse.leases === 0 && pulse.totals.some((count) => count > 0);
    if (isOver && run.status.state === 'crawling') {
      const end = run.naturalEnd();
      run.stop(end !== 'done' && pulse.pagesTried >= (maxPages ?? Infinity) ? 'max-pages' : end);
    }
    await this.bulletin?.post();
  }

  /** A server that restarts within a moment of the seeds' arrival may have lost them, or the whole fleet. */
  private async reseed(): Promise<void> {
    const { store, config } = this.member;
    if (!this.mustReseed || this.seeds.length === 0) return;
    await openFleet(store.link, store.fleet.name, { config, id: store.fleet.id });
    await this.member.addSeeds(this.seeds);
    this.mustReseed = false;
  }

  private obeyPause(run: Run, { isPaused }: Pulse): void {
    if (isPaused !== this.isPaused) run.setPaused(isPaused);
    this.isPaused = isPaused;
  }

  /** Holds, rather than go on by the old settings, while the new ones need what this machine lacks. */
  private async obeyConfig(run: Run): Promise<boolean> {
    const config = JSON.stringify(this.member.config);
    if (config === this.appliedConfig && !this.lacksMeans) return false;
    try {
      await retuneRun(
        run.state,
        run,
        (await vetConfig({ ...this.member.config, ...this.enlistment.own }, run.state.secrets)).config,
      );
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
