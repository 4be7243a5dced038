import { inspectStored } from '../analysis/inspect-stored.ts';
import { capturesOf, type NewCapture } from '../archive/capture-index.ts';
import { type CaptureIdentity, exchangeRecords, type Member, newRecordId, ResponseBlock } from '../archive/records.ts';
import { readUpTo } from '../archive/stored-response.ts';
import type { Location, WarcWriter } from '../archive/warc-writer.ts';
import type { Fetched, Fetcher } from '../fetch/fetcher.ts';
import type { HttpHead } from '../fetch/http-head.ts';
import type { Lease } from '../frontier/frontier.ts';
import { bytesToInspect, inspectJob } from '../inspect/job.ts';
import { LookAlikes } from '../inspect/look-alikes.ts';
import type { InspectPool } from '../inspect/pool.ts';
import type { Inspection } from '../inspect/types.ts';
import type { Judgement, Permit, Report } from '../pacing/limiter.ts';
import { isValid } from '../protocol/words.ts';
import { captureOf, verdictRecord } from './capture-of.ts';
import { systemClock } from './clock.ts';
import type { NetworkWatch } from './network-watch.ts';
import type { RunState } from './run-state.ts';
import type { Attempt, Visit } from './visit.ts';

const SUSPECT_REASON = 'Different URLs suddenly returned nearly the same thin page';

export interface VisitorParts {
  state: RunState;
  fetcher: Fetcher;
  writer: WarcWriter;
  pool: InspectPool;
  network: NetworkWatch;
  signal: AbortSignal;
  isCrawling(): boolean;
  report(report: Report): Promise<void>;
  onWriteFailure(error: unknown): void;
}

type JudgedPage = { lease: Lease; capture: NewCapture; identity: CaptureIdentity };

/** Takes one leased URL through fetch, archive and inspect. */
export class Visitor {
  readonly inFlight = new Set<Lease>();
  /** Bodies held in memory for inspection. */
  backlogBytes = 0;
  private readonly lookAlikes = new Map<string, LookAlikes<JudgedPage>>();
  private readonly lastGood = new Map<string, Lease>();

  constructor(private readonly parts: VisitorParts) {}

  knownGood(target: string): Lease | null {
    const lease = this.lastGood.get(target);
    return lease ? { ...lease, id: -1, kind: 'probe', isSeed: false, attempts: 0, refusals: 0 } : null;
  }

  /** The lease's own result comes last, after any earlier pages that it has shown to be suspect. */
  async visit(lease: Lease, permit: Permit): Promise<Visit[]> {
    const { state, report } = this.parts;
    const isAllowed = lease.kind === 'robots' || state.admission.passes(lease, systemClock.nowMs());
    if (lease.reread || !isAllowed) {
      await report({ type: 'unused', permit });
      if (!isAllowed) this.lastGood.delete(lease.target);
      return [lease.reread ? await this.reread(lease) : { type: 'returned', lease }];
    }
    const { fetched, block } = await this.fetch(lease, permit);
    try {
      if (!fetched || fetched.failure?.kind === 'private') {
        await report({ type: 'unused', permit });
        return [
          fetched?.failure ? { type: 'refused', lease, reason: fetched.failure.message } : { type: 'returned', lease },
        ];
      }
      await report({ type: 'received', permit });
      const { visits, judgement } = await this.conclude(lease, permit, fetched, block);
      await report({ type: 'judged', permit, judgement });
      return visits;
    } finally {
      await block?.body.discard();
    }
  }

  private async fetch(lease: Lease, permit: Permit): Promise<{ fetched: Fetched | null; block: ResponseBlock | null }> {
    const { state, fetcher, signal, report, isCrawling } = this.parts;
    const { statistics, limiter } = state;
    let block: ResponseBlock | null = null;
    this.inFlight.add(lease);
    statistics.update(lease.target, (meter) => meter.inFlight++);
    const fetched = await fetcher.fetch(permit, {
      url: lease.url,
      kind: lease.kind,
      isRetry: lease.attempts > 0,
      signal,
      async maySend() {
        const nowMs = systemClock.nowMs();
        const maySend = isCrawling() && (await limiter.isStillGood(permit, nowMs));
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
  ): Promise<{ visits: Visit[]; judgement: Judgement | null }> {
    const { failure, head } = fetched;
    const notTheSites = { visits: [{ type: 'returned', lease } as const], judgement: null };
    if (this.parts.network.blamesUs(lease, fetched)) return notTheSites;
    const attempt: Attempt = {
      ...{ type: 'attempt', lease, duringTrouble: permit.duringTrouble, failure, response: null },
      ...{ verdict: 'network-error', reason: failure?.message ?? null, redirectHasCookies: false },
    };
    let relabelled: Visit[] = [];
    if (head && block) {
      const identity = { url: lease.url, timeMs: fetched.startedAtMs, responseId: newRecordId() };
      const location = await this.archive(identity, fetched, block).catch(this.parts.onWriteFailure);
      if (!location) return notTheSites;
      const inspection = await this.inspect(lease, head, block, fetched.truncated !== null);
      const facts = {
        ...fetched,
        ...identity,
        status: head.status,
        bytes: block.body.size,
        digest: block.payloadDigest,
      };
      const capture = captureOf(this.parts.state, lease, { ...facts, location }, inspection);
      relabelled = this.compare({ lease, capture, identity }, inspection);
      this.writeVerdict({ lease, capture, identity }, permit.exit);
      const redirectHasCookies =
        inspection.redirectTo !== null && this.parts.fetcher.cookiesFor(inspection.redirectTo) !== '';
      Object.assign(attempt, { verdict: capture.verdict, reason: capture.reason, redirectHasCookies });
      attempt.response = { capture, identity, inspection };
    }
    const judgement: Judgement = {
      verdict: attempt.verdict,
      status: head?.status ?? null,
      kind: lease.kind,
      latencyMs: fetched.latencySpoiled ? null : fetched.latencyMs,
      roundTripMs: fetched.roundTripMs,
      repeated: lease.attempts > 0,
      timedOut: failure?.kind === 'timeout',
    };
    return { visits: [...relabelled, attempt], judgement: failure?.kind === 'stale' ? null : judgement };
  }

  private async archive(identity: CaptureIdentity, fetched: Fetched, block: ResponseBlock): Promise<Location> {
    let members: Member[] = [];
    try {
      await block.finish();
      members = await exchangeRecords({ ...fetched, ...identity }, block);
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
      const response = { url, kind, ...head, body: bytes, partial: isCut || bytes.length < body.size };
      return await this.parts.pool.inspect(inspectJob(response, target, settings));
    } finally {
      this.backlogBytes -= wantedBytes;
    }
  }

  /** May turn the capture's verdict to `suspect`, and returns the earlier pages that follow it there. */
  private compare(page: JudgedPage, { thin, mime }: Inspection): Visit[] {
    const { lease, capture } = page;
    const { state, report } = this.parts;
    if (capture.verdict !== 'ok' || (lease.kind !== 'page' && lease.kind !== 'probe') || !mime.includes('html'))
      return [];
    const lookAlikes =
      this.lookAlikes.get(lease.target) ?? new LookAlikes(state.statistics.of(lease.target).counts.saved);
    this.lookAlikes.set(lease.target, lookAlikes);
    const likeness = lookAlikes.judge(lease.url, thin, lease.kind === 'probe', page);
    if (likeness.type === 'false-alarm') {
      state.note('limit', 'The look-alike pages stay the same while others work, so they are real.', lease.target);
      void report({ type: 'false-alarm', target: lease.target });
    }
    if (likeness.type !== 'suspect') {
      if (!capture.truncated) this.remember(lease, thin !== null);
      return [];
    }
    Object.assign(capture, { verdict: 'suspect', reason: SUSPECT_REASON });
    return likeness.earlier.map((earlier) => {
      this.writeVerdict(
        { ...earlier, capture: { ...earlier.capture, verdict: 'suspect', reason: SUSPECT_REASON } },
        null,
      );
      return { type: 'relabelled', lease: earlier.lease, capture: earlier.capture, reason: SUSPECT_REASON };
    });
  }

  /** A thin page may yet prove suspect, so it serves as the known good one only for want of any other. */
  private remember(lease: Lease, isThin: boolean): void {
    if (!isThin || !this.lastGood.has(lease.target)) this.lastGood.set(lease.target, lease);
  }

  private writeVerdict({ lease, capture, identity }: JudgedPage, exit: string | null): void {
    const record = verdictRecord(this.parts.state, lease, capture, identity, exit);
    this.parts.writer.appendNote(record).catch(this.parts.onWriteFailure);
  }

  private async reread(lease: Lease): Promise<Visit> {
    const { state, pool } = this.parts;
    const capture = capturesOf(state.db, lease.url).findLast(({ verdict }) => isValid(verdict));
    const stored =
      capture &&
      (await inspectStored(state.collection.dir, capture, lease, state.settings, (job) => pool.inspect(job)));
    return { type: 'reread', lease, inspection: stored?.inspection ?? null };
  }
}
