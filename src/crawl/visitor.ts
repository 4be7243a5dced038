import { inspectStored } from '../analysis/inspect-stored.ts';
import { capturesOf } from '../archive/capture-index.ts';
import {
  type ExchangeFacts,
  exchangeRecords,
  type Fields,
  type Member,
  newRecordId,
  ResponseBlock,
} from '../archive/records.ts';
import { revisitFields } from '../archive/revisit.ts';
import { readUpTo } from '../archive/stored-response.ts';
import type { Location, WarcWriter } from '../archive/warc-writer.ts';
import { DIRECT } from '../exits/exit.ts';
import type { Fetched, Fetcher } from '../fetch/fetcher.ts';
import type { Lease } from '../frontier/frontier.ts';
import type { HttpHead } from '../http/head.ts';
import { bytesToInspect, inspectJob } from '../inspect/job.ts';
import type { InspectPool } from '../inspect/pool.ts';
import type { Inspection } from '../inspect/types.ts';
import type { Judgement, Permit, Report } from '../pacing/limiter.ts';
import { isValid } from '../protocol/words.ts';
import { captureOf, verdictRecord } from './capture-of.ts';
import { systemClock } from './clock.ts';
import type { NetworkWatch } from './network-watch.ts';
import { type Earlier, Revisits } from './revisits.ts';
import type { RunExits } from './run-exits.ts';
import type { RunState } from './run-state.ts';
import { type JudgedPage, SUSPECT, Suspicion } from './suspicion.ts';
import type { Attempt, Visit } from './visit.ts';

export interface VisitorParts {
  state: RunState;
  fetcher: Fetcher;
  exits: RunExits;
  writer: WarcWriter;
  pool: InspectPool;
  network: NetworkWatch;
  signal: AbortSignal;
  isCrawling(): boolean;
  report(report: Report): Promise<void>;
  onWriteFailure(error: unknown): void;
}

type Answer = { permit: Permit; fetched: Fetched; head: HttpHead; block: ResponseBlock; earlier: Earlier | null };

/** Takes one leased URL through fetch, archive and inspect. */
export class Visitor {
  readonly inFlight = new Set<Lease>();
  /** Bodies held in memory for inspection. */
  backlogBytes = 0;
  readonly suspicion: Suspicion;
  private readonly revisits: Revisits;

  constructor(private readonly parts: VisitorParts) {
    const { state, report } = parts;
    this.suspicion = new Suspicion(state, report);
    this.revisits = new Revisits(state.collection, state.record.id);
  }

  /** The lease's own result comes last, after any earlier pages that it has shown to be suspect. */
  async visit(lease: Lease, permit: Permit): Promise<Visit[]> {
    const { state, exits, report } = this.parts;
    const isAllowed = lease.kind === 'robots' || state.admission.passes(lease, systemClock.nowMs());
    if (lease.reread || !isAllowed) {
      await report({ type: 'unused', permit });
      if (!isAllowed) this.suspicion.forgetKnownGood(lease.target);
      return [lease.reread ? await this.reread(lease) : { type: 'returned', lease }];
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
          fetched.requestHead.length > 0 ? { type: 'judged', permit, judgement: null } : { type: 'unused', permit },
        );
        return [{ type: 'returned', lease }];
      }
      await report({ type: 'received', permit });
      const { visits, judgement } = await this.conclude(lease, permit, fetched, block, earlier);
      await report({ type: 'judged', permit, judgement });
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
        const maySend = isCrawling() && (await exits.limiter.isStillGood(permit, nowMs));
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
  ): Promise<{ visits: Visit[]; judgement: Judgement | null }> {
    const { failure, head } = fetched;
    const { exits, fetcher } = this.parts;
    const notTheSites = { visits: [{ type: 'returned', lease } as const], judgement: null };
    if (this.parts.network.blamesUs(lease, fetched)) return notTheSites;
    const attempt: Attempt = {
      type: 'attempt',
      lease,
      duringTrouble: permit.duringTrouble,
      failure,
      response: null,
      verdict: 'network-error',
      reason: failure?.message ?? null,
      redirectHasCookies: false,
      mayBeTheExit: false,
    };
    let relabelled: Visit[] = [];
    if (head && block) {
      attempt.response = await this.keep(lease, { permit, fetched, head, block, earlier });
      if (!attempt.response) return notTheSites;
      const { capture, identity, inspection } = attempt.response;
      relabelled = this.suspicion.compare({ lease, capture, identity }, inspection).map((page) => {
        this.writeVerdict({ ...page, capture: { ...page.capture, ...SUSPECT } });
        exits.ledger.relabelled(page.capture.exit ?? DIRECT);
        return { type: 'relabelled', lease: page.lease, capture: page.capture, reason: SUSPECT.reason };
      });
      this.writeVerdict({ lease, capture, identity });
      const { redirectTo } = inspection;
      const redirectHasCookies = redirectTo !== null && fetcher.identities.hasCookies(permit, lease.url, redirectTo);
      const mayBeTheExit = head.status === 403 && exits.limiter.mayBeBlocked(permit, lease.attempts > 0);
      Object.assign(attempt, { verdict: capture.verdict, reason: capture.reason, redirectHasCookies, mayBeTheExit });
    }
    const lacksRobots = lease.kind === 'robots' && attempt.verdict === 'client-error';
    exits.ledger.answered(permit.exit, lacksRobots ? 'ok' : attempt.verdict, fetched.latencyMs);
    const judgement: Judgement = {
      verdict: attempt.verdict,
      status: head?.status ?? null,
      kind: lease.kind,
      // A 304 is cheap to serve, so its speed says nothing about the server's load.
      latencyMs: fetched.latencySpoiled || head?.status === 304 ? null : fetched.latencyMs,
      roundTripMs: fetched.roundTripMs,
      repeated: lease.attempts > 0,
      timedOut: failure?.kind === 'timeout',
    };
    return { visits: [...relabelled, attempt], judgement: failure?.kind === 'stale' ? null : judgement };
  }

  /** Archives a response and only then inspects it. Null when it could not be written. */
  private async keep(lease: Lease, { permit, fetched, head, block, earlier }: Answer): Promise<Attempt['response']> {
    const { state, pool, onWriteFailure } = this.parts;
    const identity = { url: lease.url, timeMs: fetched.startedAtMs, responseId: newRecordId() };
    const isNotModified = head.status === 304;
    const unchanged = (): Earlier | null =>
      earlier &&
      !fetched.truncated &&
      (isNotModified || (head.status === 200 && block.payloadDigest === earlier.capture.digest))
        ? earlier
        : null;
    const revisit = (): Fields | null =>
      earlier && unchanged() ? revisitFields(earlier.original, isNotModified) : null;
    const vantage = { exit: permit.exit, country: permit.country ?? null };
    const { requestHead, address, truncated, redacted, latencyMs, failure } = fetched;
    const { url, timeMs, responseId } = identity;
    const exchange = {
      url,
      timeMs,
      responseId,
      requestHead,
      address,
      truncated,
      redacted,
      vantage: vantage.exit === DIRECT ? undefined : vantage,
    };
    const location = await this.archive(exchange, block, revisit).catch(onWriteFailure);
    if (!location) return null;
    const same = unchanged()?.capture;
    const inspection =
      same && isNotModified
        ? (await inspectStored(state.collection.dir, same, lease, state.settings, (job) => pool.inspect(job)))
            .inspection
        : await this.inspect(lease, head, block, fetched.truncated !== null);
    const facts = {
      timeMs,
      status: head.status,
      bytes: block.body.size,
      digest: same ? same.digest : block.payloadDigest,
      payloadId: same && (same.payloadId ?? same.id),
      truncated,
      latencyMs,
      location,
      failure,
      exit: vantage.exit,
      country: vantage.country,
    };
    return { capture: captureOf(state, lease, facts, inspection), identity, inspection };
  }

  private async archive(
    exchange: ExchangeFacts,
    block: ResponseBlock,
    revisit: () => Fields | null,
  ): Promise<Location> {
    let members: Member[] = [];
    try {
      await block.finish();
      members = await exchangeRecords(exchange, block, revisit());
      return await this.parts.writer.appendCapture(members);
    } finally {
      for (const member of members) if (!Buffer.isBuffer(member)) await member.discard();
    }
  }

  private async inspect(lease: Lease, head: HttpHead, { body }: ResponseBlock, isCut: boolean): Promise<Inspection> {
    const { settings } = this.parts.state;
    const { url, kind, target } = lease;
    const wantedBytes = Math.min(body.size, bytesToInspect(url, kind, head.headers, settings));
    this.backlogBytes += wantedBytes;
    try {
      const bytes = body.inMemory ?? (await readUpTo(body.read(wantedBytes), wantedBytes)).bytes;
      const response = {
        url,
        kind,
        status: head.status,
        headers: head.headers,
        body: bytes,
        partial: isCut || bytes.length < body.size,
      };
      return await this.parts.pool.inspect(inspectJob(response, target, settings));
    } finally {
      this.backlogBytes -= wantedBytes;
    }
  }

  private writeVerdict({ lease, capture, identity }: JudgedPage): void {
    const record = verdictRecord(lease, capture, identity);
    this.parts.writer.appendNote(record).catch(this.parts.onWriteFailure);
  }

  private async reread(lease: Lease): Promise<Visit> {
    const { state, pool } = this.parts;
    const capture = capturesOf(state.db, lease.url).findLast(({ verdict }) => isValid(verdict));
    const stored =
      capture &&
      (await inspectStored(state.collection.dir, capture, lease, state.settings, (job) => pool.inspect(job)).catch(
        () => null,
      ));
    return { type: 'reread', lease, inspection: stored?.inspection ?? null };
  }
}
