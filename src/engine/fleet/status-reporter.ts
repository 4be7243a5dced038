import { hostname } from 'node:os';
import { reportStatusScript } from '../../backend/redis/fleet-scripts.ts';
import type { FleetStore } from '../../backend/redis/fleet-store.ts';
import { listTraps } from '../../collection/urls.ts';
import type { Run } from '../../crawl/run.ts';
import type { ExitView } from '../../protocol/exits.ts';
import type { Decision, RunSummary, TargetView, WorkerView } from '../../protocol/views.ts';
import { systemClock } from '../../system/clock.ts';
import type { Board } from '../views/board.ts';

const DETAILS_EVERY_MS = 1000;
const MAX_UNPOSTED_DECISIONS = 500;
const TARGETS_PER_POST = 500;

export type PostedWorker = Omit<WorkerView, 'seenAtMs'> & { activeMs: number };

/** What a monitor asks for only now and then. */
export interface WorkerDetails {
  exits: ExitView[];
  traps: RunSummary['traps'];
}

/** Posts one worker's figures and decisions in Redis, for whoever watches the fleet. */
export class StatusReporter {
  private readonly targets = new Map<string, TargetView>();
  private decisions: Decision[] = [];
  private detailedAtMs = 0;

  constructor(
    private readonly store: FleetStore,
    private readonly workerId: string,
    private readonly run: Pick<Run, 'collection' | 'record'>,
    private readonly board: Board,
  ) {
    board.on('update', ({ targets, decisions }) => {
      for (const target of targets) this.targets.set(target.name, target);
      this.decisions = [...this.decisions, ...decisions].slice(-MAX_UNPOSTED_DECISIONS);
    });
  }

  async postLast(): Promise<void> {
    for (const target of this.board.targetViews()) this.targets.set(target.name, target);
    this.detailedAtMs = 0;
    do await this.post(true);
    while (this.targets.size > 0);
  }

  async post(hasLeft = false): Promise<void> {
    const { collection, record } = this.run;
    const { state, pauseReason, diskBytes, totals, activeMs } = this.board.runView();
    const name = `${hostname()}/${collection.name}`;
    const view: PostedWorker = {
      name,
      dir: collection.dir,
      pauseReason,
      diskBytes,
      totals,
      activeMs,
      state: hasLeft ? 'left' : state === 'paused' ? 'paused' : 'crawling',
    };
    const isDetailed = systemClock.nowMs() - this.detailedAtMs > DETAILS_EVERY_MS;
    const details: WorkerDetails | null = isDetailed
      ? { exits: await this.board.exits(), traps: listTraps(collection.db, record.id) }
      : null;
    const targets = [...this.targets.values()].slice(0, TARGETS_PER_POST);
    const { decisions } = this;
    await this.store.run(reportStatusScript, {
      worker: this.workerId,
      view: JSON.stringify(view),
      details: details && JSON.stringify(details),
      spend: details?.exits.reduce((sum, { cost }) => sum + (cost ?? 0), 0) ?? null,
      targets: targets.map((target) => ({ name: target.name, view: JSON.stringify(target) })),
      decisions: decisions.map((decision) => {
        const text = decision.kind === 'run' ? `${name}: ${decision.text}` : decision.text;
        const dedupKey = decision.kind === 'run' ? text : `${decision.target} ${text.replace(/[\d.]+/g, '')}`;
        return { dedupKey, json: JSON.stringify({ ...decision, text }) };
      }),
    });
    if (isDetailed) this.detailedAtMs = systemClock.nowMs();
    for (const target of targets) if (this.targets.get(target.name) === target) this.targets.delete(target.name);
    this.decisions = this.decisions.filter((decision) => !decisions.includes(decision));
  }
}
