import type { HttpHead } from '../../archive/http-head.ts';
import {
  type ExchangeFacts,
  exchangeRecords,
  type Member,
  newRecordId,
  type ResponseBlock,
  type WarcFields,
} from '../../archive/records.ts';
import { revisitFields } from '../../archive/revisit.ts';
import { readUpTo } from '../../archive/stored-response.ts';
import { capturesOf } from '../../collection/capture-index.ts';
import { inspectStored } from '../../collection/read-capture.ts';
import type { Location, WarcWriter } from '../../collection/warc-writer.ts';
import type { Lease } from '../../frontier/frontier.ts';
import { bytesToInspect, inspectJob } from '../../inspect/job.ts';
import type { InspectPool } from '../../inspect/pool.ts';
import type { Inspection } from '../../inspect/types.ts';
import { DIRECT } from '../../pacing/exits/exit.ts';
import type { Permit } from '../../pacing/limiter.ts';
import { isValid } from '../../protocol/verdicts.ts';
import type { Fetched } from '../../transport/fetcher.ts';
import type { RunState } from '../state/run-state.ts';
import { captureOf, verdictRecord } from './capture-of.ts';
import type { Earlier } from './revisits.ts';
import type { JudgedPage } from './suspicion.ts';
import type { Attempt, Visit } from './visit.ts';

export interface KeeperParts {
  state: RunState;
  writer: WarcWriter;
  pool: InspectPool;
  onWriteFailure(error: unknown): void;
}

type Answer = { permit: Permit; fetched: Fetched; head: HttpHead; block: ResponseBlock; earlier: Earlier | null };

/** Puts responses and their verdicts into the archive, and has them inspected. */
export class Keeper {
  /** Bodies held in memory for inspection. */
  backlogBytes = 0;

  constructor(private readonly parts: KeeperParts) {}

  /** Archives a response and only then inspects it. Null when it could not be written. */
  async keep(lease: Lease, { permit, fetched, head, block, earlier }: Answer): Promise<Attempt['response']> {
    const { state, pool, onWriteFailure } = this.parts;
    const identity = { url: lease.url, timeMs: fetched.startedAtMs, responseId: newRecordId() };
    const isNotModified = head.status === 304;
    const unchanged = (): Earlier | null =>
      earlier &&
      !fetched.truncated &&
      (isNotModified || (head.status === 200 && block.payloadDigest === earlier.capture.digest))
        ? earlier
        : null;
    const revisit = (): WarcFields | null =>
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

  writeVerdict({ lease, capture, identity }: JudgedPage): void {
    const record = verdictRecord(lease, capture, identity);
    this.parts.writer.appendNote(record).catch(this.parts.onWriteFailure);
  }

  async reread(lease: Lease): Promise<Visit> {
    const { state, pool } = this.parts;
    const capture = capturesOf(state.db, lease.url).findLast(({ verdict }) => isValid(verdict));
    const stored =
      capture &&
      (await inspectStored(state.collection.dir, capture, lease, state.settings, (job) => pool.inspect(job)).catch(
        () => null,
      ));
    return { type: 'reread', lease, inspection: stored?.inspection ?? null };
  }

  private async archive(
    exchange: ExchangeFacts,
    block: ResponseBlock,
    revisit: () => WarcFields | null,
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
}
