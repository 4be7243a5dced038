// Several crawls in one process that reach the same host. Each keeps its own limiter, and all of them are told of
// every request and answer. A request goes only when each would allow it, so the strictest settings bind the total.
import pLimit from 'p-limit';
import type { Decision } from '../protocol/views.ts';
import { isOfTarget } from '../settings/cookies-file.ts';
import type { Grant, Limiter, LimiterReport, Permit, PermitRequest } from './limiter.ts';
import type { LocalLimiter } from './local-limiter.ts';

/** A crawl's limits bind for this long after it was last due to ask. */
const ACTIVE_MS = 5000;
/** How long a crawl's turn is kept for it, in case it no longer wants one. */
const TURN_MS = 50;
/** The other crawl may be paused or retuned meanwhile. */
const RECHECK_MS = 1000;

export interface BudgetMember {
  /** Its collection's name. */
  name: string;
  limiter: LocalLimiter;
  isCrawling(): boolean;
  /** The target may be able to send sooner than it was told. */
  wake(target: string): void;
  note(text: string, target: string): void;
}

/** One crawl's use of one target. */
interface Use {
  member: BudgetMember;
  target: string;
  /** The other crawls' uses of the same host. */
  peers: Set<Use>;
  activeUntilMs: number;
  /** It has asked for a permit, and got none. */
  isWaiting: boolean;
  lastTurn: number;
  /** Until when another crawl stands back for it. Null while none does. */
  turnUntilMs: number | null;
}

const covers = (group: string, target: string): boolean => isOfTarget(target.replace(/^\*\./, ''), group);

/** The names that cover a target: its own, and each group above it. */
function namesCovering(target: string): string[] {
  const labels = target.replace(/^\*\./, '').split('.');
  return [target, ...labels.map((_label, index) => `*.${labels.slice(index).join('.')}`)];
}

export class SharedBudgets {
  readonly members = new Set<BudgetLimiter>();
  /** Asking several limiters takes several awaits, between which no other crawl may take the permit. */
  readonly inTurn = pLimit(1);
  turns = 0;

  join(member: BudgetMember): BudgetLimiter {
    const limiter = new BudgetLimiter(this, member);
    this.members.add(limiter);
    return limiter;
  }
}

/** One crawl's limiter, which also asks those of the crawls that it shares a host with. */
export class BudgetLimiter implements Limiter {
  private readonly uses = new Map<string, Use>();
  /** By a permit's id: the permits that stand for it in the other limiters. */
  private readonly copies = new Map<number, [Use, Permit][]>();

  constructor(
    private readonly budgets: SharedBudgets,
    private readonly member: BudgetMember,
  ) {}

  async acquire(wants: PermitRequest[], nowMs: number): Promise<Grant[]> {
    const isShared = wants.map(({ target }) => this.useOf(target)).some(({ peers }) => peers.size > 0);
    const askOne = ({ target, count }: PermitRequest): Promise<Grant> => {
      const use = this.useOf(target);
      if (use.peers.size === 0) return ask(use, count, nowMs);
      return this.budgets.inTurn(() => this.acquireShared(use, count, nowMs));
    };
    const grants = await (isShared ? Promise.all(wants.map(askOne)) : this.member.limiter.acquire(wants, nowMs));
    for (const { target, retryAtMs } of grants) this.useOf(target).activeUntilMs = (retryAtMs ?? nowMs) + ACTIVE_MS;
    return grants;
  }

  report(reports: LimiterReport[], nowMs: number): Promise<Decision[]> {
    for (const report of reports) {
      if (!('permit' in report)) continue;
      for (const [peer, permit] of this.copies.get(report.permit.id) ?? []) {
        peer.member.limiter.apply({ ...report, permit }, nowMs);
        if (peer.isWaiting) peer.member.wake(peer.target);
      }
      if (report.type === 'judged' || report.type === 'unused') this.copies.delete(report.permit.id);
    }
    return this.member.limiter.report(reports, nowMs);
  }

  isPermitValid(permit: Permit, nowMs: number): Promise<boolean> {
    takeUpHolds(this.useOf(permit.target), nowMs);
    for (const [peer] of this.copies.get(permit.id) ?? [])
      peer.member.limiter.paceOf(peer.target, nowMs).sending(nowMs);
    return this.member.limiter.isPermitValid(permit, nowMs);
  }

  forget(target: string): void {
    const use = this.uses.get(target);
    this.uses.delete(target);
    for (const peer of use?.peers ?? []) peer.peers.delete(use as Use);
  }

  /** Call when the crawl has ended. The others keep its holds, and get back the slots of what it left unanswered. */
  leave(nowMs: number): void {
    this.budgets.members.delete(this);
    for (const [peer, permit] of [...this.copies.values()].flat())
      peer.member.limiter.apply({ type: 'judged', permit, feedback: null }, nowMs);
    for (const use of this.uses.values()) {
      for (const peer of use.peers) {
        takeUpHolds(peer, nowMs);
        peer.member.wake(peer.target);
      }
      // Its limiter may read the database, which is about to be closed.
      for (const other of this.budgets.members) if (use.peers.size > 0) other.dropCopiesFor(use);
      this.forget(use.target);
    }
  }

  private dropCopiesFor(use: Use): void {
    for (const [id, copies] of this.copies)
      this.copies.set(
        id,
        copies.filter(([peer]) => peer !== use),
      );
  }

  private useOf(target: string): Use {
    const known = this.uses.get(target);
    if (known) return known;
    const { member } = this;
    const use: Use = {
      member,
      target,
      peers: new Set(),
      activeUntilMs: 0,
      isWaiting: false,
      lastTurn: 0,
      turnUntilMs: null,
    };
    for (const other of this.budgets.members) {
      if (other === this) continue;
      const inside = target.startsWith('*.') ? [...other.uses.keys()].filter((name) => covers(target, name)) : [];
      for (const name of new Set([...namesCovering(target), ...inside])) {
        const peer = other.uses.get(name);
        if (peer) link(use, peer);
      }
    }
    this.uses.set(target, use);
    return use;
  }

  /** Gives one permit at a time, to whichever crawl has waited longest. */
  private async acquireShared(use: Use, count: number, nowMs: number): Promise<Grant> {
    takeUpHolds(use, nowMs);
    const own = await ask(use, 0, nowMs);
    use.isWaiting = count > 0 && !use.member.limiter.heldGrant(use.target, nowMs);
    if (!use.isWaiting) return own;
    const peers = [...use.peers].filter((peer) => isActive(peer, nowMs));
    const times = [own, ...(await Promise.all(peers.map((peer) => ask(peer, 0, nowMs))))].map(
      ({ retryAtMs }) => retryAtMs ?? Infinity,
    );
    const readyAtMs = Math.max(...times);
    if (readyAtMs > nowMs) return { ...own, retryAtMs: Math.min(readyAtMs, nowMs + RECHECK_MS) };
    for (const peer of peers) {
      if (!peer.isWaiting || peer.lastTurn >= use.lastTurn) continue;
      if (peer.turnUntilMs === null) peer.member.wake(peer.target);
      peer.turnUntilMs ??= nowMs + TURN_MS;
      if (peer.turnUntilMs > nowMs) return { ...own, retryAtMs: peer.turnUntilMs };
      Object.assign(peer, { isWaiting: false, turnUntilMs: null });
    }
    const grant = await ask(use, 1, nowMs);
    for (const { id } of grant.permits)
      this.copies.set(
        id,
        peers.map((peer) => [peer, peer.member.limiter.issue(peer.target, nowMs)]),
      );
    Object.assign(use, { isWaiting: false, lastTurn: ++this.budgets.turns, turnUntilMs: null });
    for (const peer of peers) if (peer.isWaiting) peer.member.wake(peer.target);
    return { ...grant, retryAtMs: nowMs };
  }
}

async function ask({ member, target }: Use, count: number, nowMs: number): Promise<Grant> {
  return (await member.limiter.acquire([{ target, count }], nowMs))[0] as Grant;
}

function link(a: Use, b: Use): void {
  for (const [use, peer] of [
    [a, b],
    [b, a],
  ] as const) {
    use.peers.add(peer);
    use.member.note(`It shares its budget with the crawl into ${peer.member.name}.`, use.target);
  }
}

/** A crawl that is paused, has parked the target or has nothing for it, does not hold the others to its limits. */
function isActive({ member, target, activeUntilMs }: Use, nowMs: number): boolean {
  if (activeUntilMs < nowMs || !member.isCrawling()) return false;
  return member.limiter.heldGrant(target, nowMs)?.retryAtMs !== null;
}

/** What the site has asked of one crawl binds all, also those that had not yet begun. */
function takeUpHolds({ member, target, peers }: Use, nowMs: number): void {
  for (const peer of peers) {
    const [own, { stated, health }] = [
      member.limiter.paceOf(target, nowMs),
      peer.member.limiter.paceOf(peer.target, nowMs),
    ];
    const { rate } = own.health.controller;
    if (Math.max(stated.serverHold.untilMs, health.rest.untilMs) > nowMs)
      own.follow({ rate, othersCeiling: Infinity, asked: stated.serverHold, rest: health.rest }, nowMs);
  }
}
