import type { PathSession } from '../pacing/exits/exit.ts';
import type { TargetExits } from '../pacing/exits/target-exits.ts';
import type { Permit } from '../pacing/limiter.ts';
import type { Clock } from '../system/clock.ts';

interface Awaited {
  exits: TargetExits;
  session: PathSession;
  grantedAtMs: number;
  isOverdue: boolean;
  cancelTimer?(): void;
}

/** Times the requests that go by an exit until their heads come, so that a frozen proxy cannot hold a target's slots. */
export class OverdueRequests {
  private readonly awaited = new Map<number, Awaited>();

  constructor(
    private readonly clock: Clock,
    private readonly freeSlot: (permit: Permit) => void,
  ) {}

  watch(permit: Permit, exits: TargetExits): void {
    const session = permit.session as PathSession;
    const request: Awaited = { exits, session, grantedAtMs: this.clock.nowMs(), isOverdue: false };
    this.awaited.set(permit.id, request);
    if (exits.paths.size > 1) this.check(permit, request);
  }

  /** Its head has come, or never will. */
  end(permit: Permit, wasAnswered: boolean): void {
    const request = this.awaited.get(permit.id);
    if (!request) return;
    this.awaited.delete(permit.id);
    request.cancelTimer?.();
    const tookMs = wasAnswered ? this.clock.nowMs() - request.grantedAtMs : null;
    request.exits.settle(request.session.path, request.isOverdue, tookMs);
  }

  private check(permit: Permit, request: Awaited): void {
    const { exits, session, grantedAtMs } = request;
    const nowMs = this.clock.nowMs();
    // An exit that brings other answers is not frozen.
    const dueAtMs = Math.max(grantedAtMs, session.path.exit.answeredAtMs) + exits.patienceMs;
    request.isOverdue = dueAtMs <= nowMs && exits.writeOff(session.path, nowMs);
    if (request.isOverdue) this.freeSlot(permit);
    else {
      const againAtMs = dueAtMs > nowMs ? dueAtMs : nowMs + exits.patienceMs;
      request.cancelTimer = this.clock.at(againAtMs, () => this.check(permit, request));
    }
  }
}
