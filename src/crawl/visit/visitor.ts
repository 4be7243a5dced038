import { ResponseBlock } from '../../archive/records.ts';
import type { Lease } from '../../frontier/frontier.ts';
import { DIRECT } from '../../pacing/exits/exit.ts';
import type { Feedback, LimiterReport, Permit } from '../../pacing/limiter.ts';
import { systemClock } from '../../system/clock.ts';
import type { Fetched, Fetcher } from '../../transport/fetcher.ts';
import { Keeper, type KeeperParts } from './keeper.ts';
import type { NetworkWatch } from './network-watch.ts';
import { type Earlier, Revisits } from './revisits.ts';
import type { RunExits } from './run-exits.ts';
import { SUSPECT, Suspicion } from './suspicion.ts';
import type { Attempt, Visit } from './visit.ts';

interface VisitorParts extends KeeperParts {
  fetcher: Fetcher;
  exits: RunExits;
  network: NetworkWatch;
  signal: AbortSignal;
  isCrawling(): boolean;
  report(report: LimiterReport): Promise<void>;
}

/** Takes one leased URL through fetch, archive and inspect. */
export class Visitor {
  readonly inFlight = new Set<Lease>();
  readonly keeper: Keeper;
  readonly suspicion: Suspicion;
  private readonly revisits: Revisits;

  constructor(private readonly parts: VisitorParts) {
    const { state, report } = parts;
    this.keeper = new Keeper(parts);
    this.suspicion = new Suspicion(state, report);
    this.revisits = new Revisits(state.collection, state.record.id);
  }

  /** The lease's own result comes last, after any earlier pages that it has shown to be suspect. */
  async visit(lease: Lease, permit: Permit): Promise<Visit[]> {
    const { state, exits, report } = this.parts;
    const isAllowed = lease.kind === 'robots' || state.admission.passes(lease, systemClock.nowMs());
    if (lease.reread || !isAllowed) {
      await report({ type: 'unused', permit });
      if (!isAllowed) this.suspicion.forgetCanary(lease.target);
      return [lease.reread ? await this.keeper.reread(lease) : { type: 'returned', lease }];
    }
    this.inFlight.add(lease);
    const earlier = await this.revisits.earlier(lease, permit.country ?? null);
    const { fetched, block } = await this.fetch(lease, permit, earlier?.conditions);
    try {
      if (!fetched || fetched.failure?.kind === 'private') {
        await report({ type: 'unused', permit });
        return [
          fetched?.failure ? { type: 'refused', lease, reason: fetched.failure.message } : { type: 'returned', lease },
        ];
      }
      if (exits.takesBlame(permit, lease.url, fetched)) {
        // Once the request is written the site may have had it, so its turn stays spent.
        await report(
          fetched.requestHead.length > 0 ? { type: 'judged', permit, feedback: null } : { type: 'unused', permit },
        );
        return [{ type: 'returned', lease }];
      }
      await report({ type: 'received', permit });
      const { visits, feedback } = await this.conclude(lease, permit, fetched, block, earlier);
      await report({ type: 'judged', permit, feedback });
      return visits;
    } finally {
      await block?.body.discard();
    }
  }

  private async fetch(
    lease: Lease,
    permit: Permit,
    headers?: string[],
  ): Promise<{ fetched: Fetched | null; block: ResponseBlock | null }> {
    const { state, fetcher, exits, signal, report, isCrawling } = this.parts;
    const { statistics } = state;
    let block: ResponseBlock | null = null;
    statistics.update(lease.target, (meter) => meter.inFlight++);
    const fetched = await fetcher.fetch(permit, {
      url: lease.url,
      kind: lease.kind,
      headers,
      isRetry: lease.attempts > 0,
      signal,
      async maySend() {
        const nowMs = systemClock.nowMs();
        const maySend = isCrawling() && (await exits.limiter.isPermitValid(permit, nowMs));
        if (maySend) statistics.update(lease.target, (meter) => meter.sent(nowMs));
        return maySend;
      },
      onHead({ status, headers }, storedHead) {
        void report({ type: 'answered', permit, status, headers });
        block = new ResponseBlock(storedHead, headers, state.collection.spoolDir);
        return block;
      },
    });
    this.inFlight.delete(lease);
    statistics.update(lease.target, (meter) => meter.inFlight--);
    return { fetched, block };
  }

  private async conclude(
    lease: Lease,
    permit: Permit,
    fetched: Fetched,
    block: ResponseBlock | null,
    earlier: Earlier | null,
  ): Promise<{ visits: Visit[]; feedback: Feedback | null }> {
    const { failure, head } = fetched;
    const { exits, fetcher } = this.parts;
    const notTheSites = { visits: [{ type: 'returned', lease } as const], feedback: null };
    if (this.parts.network.blamesUs(lease, fetched)) return notTheSites;
    const attempt: Attempt = {
      type: 'attempt',
      lease,
      targetWasFailing: permit.targetWasFailing,
      failure,
      response: null,
      verdict: 'network-error',
      reason: failure?.message ?? null,
      redirectHasCookies: false,
      mayBeTheExit: false,
    };
    let relabelled: Visit[] = [];
    if (head && block) {
      attempt.response = await this.keeper.keep(lease, { permit, fetched, head, block, earlier });
      if (!attempt.response) return notTheSites;
      const { capture, identity, inspection } = attempt.response;
      relabelled = this.suspicion.compare({ lease, capture, identity }, inspection).map((page) => {
        this.keeper.writeVerdict({ ...page, capture: { ...page.capture, ...SUSPECT } });
        exits.ledger.relabelled(page.capture.exit ?? DIRECT);
        return { type: 'relabelled', lease: page.lease, capture: page.capture, reason: SUSPECT.reason };
      });
      this.keeper.writeVerdict({ lease, capture, identity });
      const { redirectTo } = inspection;
      const redirectHasCookies = redirectTo !== null && fetcher.identities.hasCookies(permit, lease.url, redirectTo);
      const mayBeTheExit = head.status === 403 && exits.limiter.mayBeBlocked(permit, lease.attempts > 0);
      Object.assign(attempt, { verdict: capture.verdict, reason: capture.reason, redirectHasCookies, mayBeTheExit });
    }
    const lacksRobots = lease.kind === 'robots' && attempt.verdict === 'client-error';
    exits.ledger.answered(permit.exit, lacksRobots ? 'ok' : attempt.verdict, fetched.latencyMs);
    const feedback: Feedback = {
      verdict: attempt.verdict,
      status: head?.status ?? null,
      kind: lease.kind,
      // A 304 is cheap to serve, so its speed says nothing about the server's load.
      latencyMs: fetched.latencySpoiled || head?.status === 304 ? null : fetched.latencyMs,
      roundTripMs: fetched.roundTripMs,
      repeated: lease.attempts > 0,
      timedOut: failure?.kind === 'timeout',
    };
    return { visits: [...relabelled, attempt], feedback: failure?.kind === 'stale' ? null : feedback };
  }
}
