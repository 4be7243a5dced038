import { randomUUID } from 'node:crypto';
import { basename } from 'node:path';
import { hasLiveWriter, lockForWriting } from '../../collection/collection.ts';
import { WATCH_LOCK_NAME, type WatchState, WatchStore } from '../../collection/watch-store.ts';
import type { Trouble } from '../../protocol/changes.ts';
import { messageOf } from '../../protocol/errors.ts';
import type { EndReason, RunView } from '../../protocol/views.ts';
import type { Check } from '../../protocol/watch.ts';
import { realFolder, type Secrets } from '../../settings/secrets.ts';
import type { Clock } from '../../system/clock.ts';
import { Thread } from '../../system/threads.ts';
import type { RunEnd } from '../events.ts';
import type { Session, Workspace } from '../workspace/workspace.ts';
import type { Alert } from './alert.ts';
import { channelsOf } from './channels.ts';
import type { CheckResult } from './check-run.ts';
import { Outbox } from './outbox.ts';
import { Schedule } from './schedule.ts';
import type { WatchCall } from './watch-work.ts';

const KEEP_THREAD_MS = 60_000;
const TROUBLE_TITLES: Record<Trouble['kind'], string> = {
  blocked: 'the crawl was blocked',
  'login-lost': 'the login is lost',
  'recipe-stopped-matching': 'the recipe stopped matching',
  incomplete: 'the crawl is incomplete',
  failed: 'the run failed',
};

export interface WatcherOptions {
  clock: Clock;
  secrets: Secrets;
  /** The collection's address in the monitor that this process serves. */
  monitorUrl: string | null;
  log(text: string): void;
  onCheck(check: Omit<Check, 'deliveries'>, alerts: Alert[]): void;
}

/** What a scheduled run has to do, given the collection's last run. A queue that was left unfinished is not abandoned. */
function nextStep(run: RunView | null, pendingRun: number | null): 'crawlAgain' | 'resume' | 'join' | 'wait' | 'check' {
  if (!run) return 'crawlAgain';
  if (run.isLocked) return 'wait';
  if (run.state !== 'ended') return run.id === pendingRun ? 'join' : 'wait';
  const wasCut = [null, 'stopped', 'crashed'].includes(run.endReason);
  if (wasCut && (run.totals.queued > 0 || run.id === pendingRun)) return 'resume';
  return run.id >= (pendingRun ?? Infinity) ? 'check' : 'crawlAgain';
}

/** Keeps one collection's schedule. It holds a lock, so that no other process does. */
export class Watcher {
  readonly outbox: Outbox;
  private readonly unlock: () => void;
  private readonly thread = new Thread<{ watch: WatchCall }, CheckResult>('job');
  private cycle: Promise<void> | null = null;
  /** While it waits for a crawl to end. */
  private crawl: { session: Session; wasOpen: boolean; isPausedByHours: boolean; leave(): void } | null = null;
  private isClosed = false;

  /** Throws if another process has the lock. */
  constructor(
    private readonly workspace: Workspace,
    private readonly dir: string,
    private readonly options: WatcherOptions,
  ) {
    using store = new WatchStore(dir);
    this.unlock = lockForWriting(dir, WATCH_LOCK_NAME);
    this.outbox = new Outbox(dir, options.secrets, options.clock, options.log);
    store.makeAllDue();
  }

  /** Does what is due. */
  tick(state: WatchState): void {
    const nowMs = this.options.clock.nowMs();
    const schedule = new Schedule(state.settings);
    const isOpen = schedule.openFromMs(nowMs) === nowMs;
    void this.outbox.flush();
    this.keepHours(isOpen);
    if (this.cycle) return;
    // The user, or `serve --resume`, may have resumed the run that was pending.
    const isResumed = this.workspace
      .crawls()
      .some(({ dir, run }) => run.id === state.pendingRun && realFolder(dir) === this.dir);
    const isDue = state.isRequested || (isOpen && (state.pendingRun !== null || state.dueAtMs <= nowMs));
    // Runs never overlap: one that is due waits for whatever else writes to the collection.
    if (isResumed || (isDue && !hasLiveWriter(this.dir))) {
      this.cycle = this.runOnce(state, schedule, isOpen)
        .catch((error: unknown) => this.options.log(messageOf(error)))
        .finally(() => {
          this.cycle = null;
        });
    } else if (state.dueAtMs - nowMs > KEEP_THREAD_MS) void this.thread.stop();
  }

  /** A run that is under way is left to its workspace. A watch that `isOff` no longer holds it to its hours. */
  async close(isOff: boolean): Promise<void> {
    this.isClosed = true;
    if (isOff) this.keepHours(true);
    this.crawl?.leave();
    await Promise.all([this.thread.stop(), this.outbox.close(), this.cycle]);
    this.unlock();
  }

  /** It acts when the hours begin or end, so the user can overrule it in between. */
  private keepHours(isOpen: boolean): void {
    const { crawl } = this;
    if (!crawl || crawl.wasOpen === isOpen) return;
    crawl.wasOpen = isOpen;
    const state = crawl.session.collection.shown.run?.state;
    if (isOpen ? !crawl.isPausedByHours || state === 'ended' : state !== 'crawling') return;
    crawl.isPausedByHours = !isOpen;
    this.options.log(
      isOpen ? "The watch's hours have begun, so the crawl goes on." : "Paused outside the watch's hours.",
    );
    crawl.session
      .request(isOpen ? 'resume' : 'pause', {})
      .catch((error: unknown) => this.options.log(messageOf(error)));
  }

  private async runOnce(state: WatchState, schedule: Schedule, isOpen: boolean): Promise<void> {
    const nowMs = this.options.clock.nowMs();
    const isDue = state.dueAtMs <= nowMs;
    using store = new WatchStore(this.dir);
    const begun = { isRequested: false, ...(isDue && { dueAtMs: schedule.nextDueMs(state.dueAtMs, nowMs) }) };
    const session = this.workspace.session({ isQuiet: true });
    let runId: number | null = null;
    try {
      await session.request('open', { dir: this.dir });
      const { run } = await session.request('snapshot', {});
      const step = nextStep(run, state.pendingRun);
      if (this.isClosed || step === 'wait' || session.collection.isAttached) return;
      const pendingRun = (run?.id ?? 0) + Number(step === 'crawlAgain');
      store.update({ ...begun, pendingRun });
      if (step === 'crawlAgain' || step === 'resume') await session.request(step, {});
      runId = pendingRun;
      const isPausedByHours = step === 'join' && run?.state === 'paused' && state.settings.hours !== '';
      const end =
        step === 'check'
          ? null
          : await this.awaitEnd(session, step === 'join' ? !isPausedByHours : isOpen, isPausedByHours);
      if (this.isClosed) return;
      if (end !== 'stopped') return await this.check(store, runId);
      const text = 'It was stopped, and goes on when the next run is due.';
      this.record(store, { run: runId, comparedWith: null, outcome: 'stopped', text }, []);
    } catch (error) {
      if (this.isClosed) return;
      const trouble = { kind: 'failed', text: messageOf(error) } as const;
      const check = { run: runId, comparedWith: null, outcome: 'trouble', text: trouble.text } as const;
      this.record(store, check, [{ title: TROUBLE_TITLES.failed, trouble }], runId === null ? begun : {});
    } finally {
      await session.end();
    }
  }

  /** Rejects with the failure of a run that crashed. */
  private async awaitEnd(session: Session, wasOpen: boolean, isPausedByHours: boolean): Promise<EndReason | null> {
    const { engine } = session.collection;
    const end = await new Promise<RunEnd | null>((resolve) => {
      this.crawl = { session, wasOpen, isPausedByHours, leave: () => resolve(null) };
      if (engine.isCrawling && !this.isClosed) engine.once('runEnded', resolve);
      else resolve(null);
    });
    this.crawl = null;
    if (end?.failure) throw new Error(end.failure);
    return end?.reason ?? session.collection.shown.run?.endReason ?? null;
  }

  private async check(store: WatchStore, run: number): Promise<void> {
    const { dir, options, thread } = this;
    const { settings, baselineRun, checkpoint, trimmedRun } = store.read() as WatchState;
    const given = settings.monitorUrl && `${settings.monitorUrl}?collection=${encodeURIComponent(basename(dir))}`;
    const result = await thread.call({
      watch: { dir, run, baselineRun, checkpoint, settings, monitorUrl: given || options.monitorUrl },
    });
    // The audit reads the last two frontiers.
    const trim = store.runsAfter(trimmedRun).filter((old) => old < run - 1);
    if (trim.length > 0) {
      await thread.call({ watch: { dir, trim } }).then(
        () => store.update({ trimmedRun: trim.at(-1) }),
        (error: unknown) => this.isClosed || options.log(`Old runs are trimmed next time: ${messageOf(error)}`),
      );
    }
    const { outcome, text, trouble, changes, total, summary } = result;
    const alerts = [
      trouble && { title: TROUBLE_TITLES[trouble.kind], trouble },
      total > 0 && { title: summary, changes, total },
    ];
    const check = { run, comparedWith: baselineRun, outcome, text };
    this.record(
      store,
      check,
      alerts.flatMap((alert) => alert || []),
      { baselineRun: result.baselineRun, checkpoint: result.checkpoint },
    );
  }

  private record(
    store: WatchStore,
    found: Omit<Check, 'deliveries' | 'atMs'>,
    contents: (Partial<Alert> & { title: string })[],
    change: Partial<WatchState> = {},
  ): void {
    const check = { atMs: this.options.clock.nowMs(), ...found };
    const [collection, { run, comparedWith }] = [basename(this.dir), found];
    const alerts = contents.map(
      ({ title, trouble = null, changes = [], total = 0 }): Alert => ({
        ...{ id: randomUUID(), type: trouble ? 'trouble' : 'changes', collection, run, comparedWith },
        ...{ time: new Date(check.atMs).toISOString(), title: `${collection}: ${title}`, total, changes, trouble },
      }),
    );
    store.record(check, alerts, channelsOf((store.read() as WatchState).settings), { ...change, pendingRun: null });
    void this.outbox.flush();
    this.options.onCheck(check, alerts);
  }
}
