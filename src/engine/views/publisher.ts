import type { Decision, EngineEvent } from '../../protocol/views.ts';
import { systemClock } from '../../system/clock.ts';
import type { Board } from './board.ts';

export const UPDATE_EVERY_MS = 250;
/** With thousands of busy targets each is refreshed less often, so that an update stays small. */
export const MAX_TARGETS_PER_UPDATE = 400;
const TARGETS_PER_BRIEF_UPDATE = 25;
export const MAX_DECISIONS_PER_UPDATE = 200;

/** Batches a crawling run's changes into updates, four a second at most. A quiet, paused run sends none. */
export class Publisher {
  private readonly changed = new Set<string>();
  private readonly urgent = new Set<string>();
  private decisions: Decision[] = [];
  private configChanged = false;
  private timer: NodeJS.Timeout | null = null;
  private isClosed = false;
  private lastState = '';

  constructor(
    private readonly board: Board,
    private readonly emit: (event: EngineEvent) => void,
    private readonly isBrief: boolean,
  ) {}

  touch(targets: Iterable<string>): void {
    for (const target of targets) this.changed.add(target);
    if (!this.isClosed) this.timer ??= setTimeout(() => this.publish(), UPDATE_EVERY_MS);
  }

  /** The user has changed settings, and should see these targets follow at once. */
  reconfigured(targets: string[]): void {
    this.configChanged = true;
    for (const target of targets.slice(0, MAX_TARGETS_PER_UPDATE)) this.urgent.add(target);
    this.touch(targets);
  }

  decided(decision: Decision): void {
    this.decisions.push(decision);
    this.touch(decision.target === null ? [] : [decision.target]);
  }

  close(): void {
    this.publish();
    this.isClosed = true;
    if (this.timer) clearTimeout(this.timer);
  }

  private publish(): void {
    if (this.timer) clearTimeout(this.timer);
    this.timer = null;
    const { board, changed, urgent } = this;
    const run = board.runView();
    if (run.state !== this.lastState) for (const target of board.targetNames()) changed.add(target);
    this.lastState = run.state;
    for (const target of changed) {
      if (urgent.size >= (this.isBrief ? TARGETS_PER_BRIEF_UPDATE : MAX_TARGETS_PER_UPDATE)) break;
      urgent.add(target);
    }
    const names = [...urgent];
    urgent.clear();
    for (const name of names) changed.delete(name);
    const targets = names.map((name) => board.targetView(name));
    const decisions = this.decisions.splice(0).slice(-MAX_DECISIONS_PER_UPDATE);
    this.emit({
      type: 'update',
      run,
      targets,
      decisions,
      config: this.configChanged ? board.state.record.config : undefined,
    });
    this.configChanged = false;

    // A rate falls and a hold ends by time alone, with no event to say so.
    const nowMs = systemClock.nowMs();
    const isMoving = (name: string, index: number): boolean =>
      board.state.statistics.of(name).isRecentlyActive(nowMs) || targets[index]?.state === 'capacity';
    if (run.state === 'crawling') this.touch(names.filter(isMoving));
    else if (changed.size > 0) this.touch([]);
  }
}
