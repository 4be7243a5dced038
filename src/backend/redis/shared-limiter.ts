import { randomUUID } from 'node:crypto';
import pLimit from 'p-limit';
import type { Grant, Limiter, LimiterReport, Permit, PermitRequest } from '../../pacing/limiter.ts';
import type { LocalLimiter } from '../../pacing/local-limiter.ts';
import type { Decision } from '../../protocol/views.ts';
import { nullIfUnavailable, RETRY_UNAVAILABLE_MS, type RedisConnection } from './connection.ts';
import { type PaceReply, permitScript } from './permit-script.ts';
import { RENEW_EVERY_MS } from './script.ts';
import { SharedTarget } from './shared-target.ts';

type Granted = Pick<PaceReply, 'waitMs' | 'wasBehind'> & { permits: Permit[] };

/** A limiter whose permits come from Redis, and from nowhere else: while that is out of reach there are none. */
export class SharedLimiter implements Limiter {
  /** Decisions that follow from what other processes have met. */
  onDecisions: (decisions: Decision[]) => void = () => {};
  /** While this is true, no request goes. */
  isWithheld: () => boolean = () => false;
  private readonly process = randomUUID().slice(0, 13);
  private readonly targets = new Map<string, SharedTarget>();
  /** Targets with reports to send, and targets with slots to renew. */
  private readonly unsent = new Set<SharedTarget>();
  private readonly busy = new Set<SharedTarget>();
  private readonly idsByPermit = new Map<number, string>();
  private readonly renewal: NodeJS.Timeout;
  private renewalIsDue = false;
  private lastId = 0;
  /** One at a time keeps each log in order, and lets the reports that arrive meanwhile go together. */
  private readonly inTurn = pLimit(1);
  private nextSync: Promise<boolean> | null = null;

  constructor(
    private readonly connection: RedisConnection,
    private readonly local: LocalLimiter,
    private readonly nowMs: () => number,
  ) {
    this.renewal = setInterval(() => this.renew(), RENEW_EVERY_MS).unref();
    connection.reconnectListeners.add(() => {
      for (const target of this.targets.values()) {
        target.resetCursor();
        // A process asks nothing about a target that it holds, so a server that has forgotten the hold must be told.
        if (this.local.heldGrant(target.name, this.nowMs())) this.unsent.add(target);
      }
      this.renew();
    });
  }

  async acquire(wants: PermitRequest[], nowMs: number): Promise<Grant[]> {
    const granted = new Map<string, Granted>();
    const mayAsk = ({ target }: PermitRequest): boolean => !this.local.heldGrant(target, this.nowMs());
    let open = this.isWithheld() ? [] : wants;
    // A process that is new to a target needs one exchange to catch up, and perhaps another to offer its rate.
    for (let round = 0; round < 3; round++) {
      open = open.filter(mayAsk);
      // An exchange that is ahead in the line may show that a budget is spent.
      const answers = open.length > 0 ? await this.inTurn(() => this.exchange(open.filter(mayAsk))) : null;
      for (const [target, answer] of answers ?? []) granted.set(target, answer);
      open = open.filter(({ target }) => answers?.get(target)?.wasBehind);
    }
    return wants.map(({ target }): Grant => {
      const answer = granted.get(target);
      const permits = answer?.permits ?? [];
      const refusal = this.local.heldGrant(target, this.nowMs());
      if (refusal) return { ...refusal, permits };
      const waitMs = answer ? (answer.wasBehind ? 0 : answer.waitMs) : RETRY_UNAVAILABLE_MS;
      const retryAtMs = waitMs === undefined ? null : waitMs === 0 ? nowMs : this.nowMs() + waitMs;
      return { target, permits, retryAtMs, parked: false };
    });
  }

  async report(reports: LimiterReport[], nowMs: number): Promise<Decision[]> {
    const decisions = this.local.report(reports, nowMs);
    for (const report of reports) {
      const target = this.targetOf('permit' in report ? report.permit.target : report.target);
      const id = 'permit' in report ? this.idsByPermit.get(report.permit.id) : '';
      if (id !== undefined && target.record(report, id)) this.unsent.add(target);
      if (report.type === 'judged' || report.type === 'unused') this.idsByPermit.delete(report.permit.id);
    }
    if (this.unsent.size > 0) await this.sync();
    return decisions;
  }

  async isPermitValid(permit: Permit, nowMs: number): Promise<boolean> {
    if (this.isWithheld() || !(await this.local.isPermitValid(permit, nowMs))) return false;
    const target = this.targetOf(permit.target);
    target.noteSending();
    this.unsent.add(target);
    return (await this.sync()) && this.local.isPermitValid(permit, this.nowMs());
  }

  forget(target: string): void {
    this.targets.delete(target);
  }

  close(): void {
    clearInterval(this.renewal);
  }

  private targetOf(name: string): SharedTarget {
    const target = this.targets.get(name) ?? new SharedTarget(name, this.local);
    this.targets.set(name, target);
    return target;
  }

  private renew(): void {
    for (const target of this.busy) {
      if (target.heldIds.size > 0) this.unsent.add(target);
      else this.busy.delete(target);
    }
    this.renewalIsDue = true;
    if (this.unsent.size > 0) void this.sync();
  }

  /** False if Redis has not taken the reports. */
  private sync(): Promise<boolean> {
    this.nextSync ??= this.inTurn(async () => {
      this.nextSync = null;
      return (await this.exchange([])) !== null;
    });
    return this.nextSync;
  }

  private async exchange(wants: PermitRequest[]): Promise<Map<string, Granted> | null> {
    const counts = new Map<SharedTarget, number | null>([...this.unsent].map((target) => [target, null]));
    for (const { target, count } of wants) counts.set(this.targetOf(target), count);
    const granted = new Map<string, Granted>();
    if (counts.size === 0) return granted;
    const targets = [...counts.keys()];
    const requests = targets.map((target) => {
      const length = counts.get(target) ?? null;
      const ids = length === null ? null : Array.from({ length }, () => `${this.process}:${++this.lastId}`);
      return target.request(ids, this.renewalIsDue, this.nowMs());
    });
    this.unsent.clear();
    this.renewalIsDue = false;
    const reply = await this.connection.run(permitScript, { process: this.process, requests }).catch(nullIfUnavailable);
    const nowMs = this.nowMs();
    for (const [index, target] of targets.entries()) {
      const [request, answer] = [requests[index], reply?.answers[index]];
      if (!reply || !answer) {
        target.resetCursor(request);
        this.unsent.add(target);
        continue;
      }
      target.applyReply(answer, nowMs - reply.nowMs, nowMs);
      const permits = answer.granted.map((wasPaced, turn) => {
        const [permit, id] = [
          this.local.issue(target.name, nowMs, wasPaced, (answer.inFlight ?? 0) + turn + 1),
          request?.wanted?.[turn] as string,
        ];
        this.idsByPermit.set(permit.id, id);
        target.heldIds.add(id);
        this.busy.add(target);
        return permit;
      });
      granted.set(target.name, { ...answer, permits });
    }
    this.onDecisions(await this.local.report([], nowMs));
    return reply && granted;
  }
}
