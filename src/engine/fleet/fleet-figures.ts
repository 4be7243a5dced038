import { detailsScript, readStatusesScript } from '../../backend/redis/fleet-scripts.ts';
import { LEASE_MS } from '../../backend/redis/script.ts';
import type { Run } from '../../crawl/run.ts';
import type { UrlCounts } from '../../frontier/run-urls.ts';
import type { ExitView } from '../../protocol/exits.ts';
import type { UrlRow } from '../../protocol/rows.ts';
import { noVerdicts, VERDICTS, type VerdictCounts } from '../../protocol/verdicts.ts';
import type { Decision, RunSummary, Tally, TargetView, WorkerView } from '../../protocol/views.ts';
import { systemClock } from '../../system/clock.ts';
import type { Activity, Figures } from '../views/board.ts';
import type { FleetMember } from './member.ts';
import type { PostedWorker, WorkerDetails } from './status-reporter.ts';

const sum = <Item>(items: Item[], amount: (item: Item) => number): number =>
  items.reduce((total, item) => total + amount(item), 0);

function sumVerdicts(parts: { verdicts: VerdictCounts }[]): VerdictCounts {
  const verdicts = noVerdicts();
  for (const name of VERDICTS) verdicts[name] = sum(parts, (part) => part.verdicts[name]);
  return verdicts;
}

function addUp(all: Activity[], working: Activity[]): Activity {
  return {
    verdicts: sumVerdicts(all),
    saved: sum(all, ({ saved }) => saved),
    savedMedia: sum(all, ({ savedMedia = 0 }) => savedMedia),
    bytes: sum(all, ({ bytes }) => bytes),
    inFlight: sum(working, ({ inFlight }) => inFlight),
    rate: sum(working, ({ rate }) => rate),
  };
}

const isAtWork = ({ state }: Pick<WorkerView, 'state'>): boolean => state === 'crawling' || state === 'paused';

const withNoTraffic = (totals: Tally): Tally => ({ ...totals, rate: 0, inFlight: 0 });

/** While Redis cannot be read, a target's last pace must not pass for its present one. */
function duringOutage(view: TargetView): TargetView {
  const still = { ...view, rate: 0, inFlight: 0, spark: [] };
  if (['idle', 'parked', 'paused', 'capped'].includes(view.state)) return still;
  return { ...still, state: 'waiting', stateText: 'Waiting for Redis', untilMs: null, allowedRate: 0 };
}

/** Adds up the workers' status reports into the figures of one run. */
export class FleetFigures implements Figures {
  isPaused = false;
  pagesTried = 0;
  /** Why Redis cannot be read just now. */
  outage: string | null = null;
  private workers = new Map<string, PostedWorker & WorkerView>();
  /** By target, then by worker; the newest comes last. */
  private readonly views = new Map<string, Map<string, TargetView>>();
  private lastView = 0;
  private lastDecisionId = '0-0';

  constructor(
    private readonly member: Pick<FleetMember, 'store' | 'urls'>,
    private readonly parts: Pick<Run, 'settings' | 'limiter'>,
  ) {
    member.store.connection.reconnectListeners.add(() => {
      this.lastView = 0;
    });
  }

  get hasWorkers(): boolean {
    return [...this.workers.values()].some(isAtWork);
  }

  /** Returns the targets with new figures, and the new decisions. */
  async read(): Promise<{ changed: string[]; decisions: Decision[] }> {
    const [changed, decisions]: [string[], Decision[]] = [[], []];
    const presence = (): string => [...this.workers.values()].map(({ state }) => state).join();
    const presenceBefore = presence();
    for (let hasMore = true; hasMore; ) {
      const reply = await this.member.store.run(readStatusesScript, {
        views: this.lastView,
        decisionId: this.lastDecisionId,
      });
      for (const { id, seenAtMs, view } of reply.workers) {
        const worker = JSON.parse(view) as PostedWorker;
        const silentMs = reply.nowMs - seenAtMs;
        const state = isAtWork(worker) && silentMs > LEASE_MS ? 'lost' : worker.state;
        const totals = isAtWork({ state }) ? worker.totals : withNoTraffic(worker.totals);
        this.workers.set(id, { ...worker, state, totals, seenAtMs: systemClock.nowMs() - silentMs });
      }
      for (const { worker, view } of reply.targets) {
        const target = JSON.parse(view) as TargetView;
        const byWorker = this.views.get(target.name) ?? new Map<string, TargetView>();
        byWorker.delete(worker);
        this.views.set(target.name, byWorker.set(worker, target));
        changed.push(target.name);
      }
      for (const { id, json } of reply.decisions) {
        this.lastDecisionId = id;
        decisions.push(JSON.parse(json) as Decision);
      }
      ({ views: this.lastView, hasMore } = reply);
    }
    return { changed: presence() === presenceBefore ? changed : this.member.urls.targets(), decisions };
  }

  run({ queued }: UrlCounts): ReturnType<Figures['run']> {
    const { store } = this.member;
    const workers = [...this.workers.values()]
      .map((worker) => this.asKnown(worker))
      .sort((a, b) => a.name.localeCompare(b.name));
    const working = workers.filter(isAtWork);
    const totals = addUp(
      workers.map((worker) => worker.totals),
      working.map((worker) => worker.totals),
    );
    const isHeld = this.isPaused || this.outage !== null || working.every((worker) => worker.state === 'paused');
    const unfinished = this.pagesTried >= (this.parts.settings.current.maxPages ?? Infinity) ? 'max-pages' : 'stopped';
    return {
      state: !this.hasWorkers ? 'ended' : isHeld ? 'paused' : 'crawling',
      pauseReason: this.outage ?? (isHeld && !this.isPaused ? (working[0]?.pauseReason ?? null) : null),
      endReason: this.hasWorkers ? null : queued === 0 ? 'done' : unfinished,
      startedAtMs: store.fleet.foundedAtMs,
      activeMs: Math.max(0, ...workers.map(({ activeMs }) => activeMs)),
      diskBytes: sum(workers, ({ diskBytes }) => diskBytes),
      totals,
      fleet: { name: store.fleet.name, workers: workers.map(({ activeMs: _activeMs, ...worker }) => worker) },
    };
  }

  target(name: string, { queued }: UrlCounts): ReturnType<Figures['target']> {
    const all = [...(this.views.get(name) ?? [])];
    const working = all
      .filter(([id]) => isAtWork(this.workers.get(id) ?? { state: 'lost' }))
      .map(([, view]) => (this.outage === null ? view : duringOutage(view)));
    const views = all.map(([, view]) => view);
    const own = this.parts.limiter.view(name, systemClock.nowMs());
    const idle = {
      state: 'idle',
      stateText: queued > 0 ? 'No worker is at work on it' : 'Done',
      untilMs: null,
    } as const;
    const newest = working.at(-1) ?? { ...own, latencyMs: null, ...views.at(-1), ...idle };
    const spark = Array.from({ length: 30 }, (_, slot) => sum(working, (view) => view.spark[slot] ?? 0));
    // They share one budget. Older workers do not report it, and this process has seen none of the refusals.
    const refusalsLeft = working.findLast((view) => view.refusalsLeft !== undefined)?.refusalsLeft;
    return { ...newest, ...addUp(views, working), refusalsLeft, tuning: own.tuning, spark };
  }

  /** The workers report each change. */
  isMoving(): boolean {
    return false;
  }

  async inFlight(): Promise<UrlRow[]> {
    return (await this.member.urls.list({ state: 'in-flight', target: null, search: '' }, 0, 1000)).rows;
  }

  /** Exits of one label are one exit, however many workers use it. */
  async exits(): Promise<ExitView[]> {
    const byLabel = new Map<string, ExitView[]>();
    for (const exit of (await this.details()).flatMap(({ exits }) => exits)) {
      byLabel.set(exit.label, [...(byLabel.get(exit.label) ?? []), exit]);
    }
    return [...byLabel.values()].map((parts) => ({
      ...((parts.find(({ state }) => state === 'healthy') ?? parts[0]) as ExitView),
      verdicts: sumVerdicts(parts),
      inFlight: this.hasWorkers ? sum(parts, ({ inFlight }) => inFlight) : 0,
      failures: sum(parts, ({ failures }) => failures),
      bytes: sum(parts, ({ bytes }) => bytes),
      cost: parts.every(({ cost }) => cost === null) ? null : sum(parts, ({ cost }) => cost ?? 0),
      restingFor: [...new Map(parts.flatMap((part) => part.restingFor).map((rest) => [rest.target, rest])).values()],
    }));
  }

  async traps(): Promise<RunSummary['traps']> {
    const byPattern = new Map<string, RunSummary['traps'][0]>();
    for (const trap of (await this.details()).flatMap(({ traps }) => traps)) {
      byPattern.set(trap.pattern, { ...trap, count: trap.count + (byPattern.get(trap.pattern)?.count ?? 0) });
    }
    return [...byPattern.values()].sort((a, b) => b.count - a.count);
  }

  /** Workers hold while Redis is lost, whatever they last posted. */
  private asKnown(worker: PostedWorker & WorkerView): PostedWorker & WorkerView {
    if (this.outage === null || !isAtWork(worker)) return worker;
    return { ...worker, state: 'paused', pauseReason: this.outage, totals: withNoTraffic(worker.totals) };
  }

  private async details(): Promise<WorkerDetails[]> {
    return (await this.member.store.run(detailsScript, {})).map((json) => JSON.parse(json) as WorkerDetails);
  }
}
