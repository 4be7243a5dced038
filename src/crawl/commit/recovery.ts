import { referenceOf } from '../../archive/revisit.ts';
import { type Attempt, verdictOf } from '../../capture/request.ts';
import { verdictRecord, type WarcArchive } from '../../capture/warc-archive.ts';
import { captureById, findOriginal } from '../../collection/capture-index.ts';
import type { Collection } from '../../collection/collection.ts';
import type { Indexed } from '../../collection/indexing/reindex.ts';
import type { RunRecovery } from '../../collection/maintenance.ts';
import { readMeta, writeMeta } from '../../collection/meta.ts';
import { inspectStored, withRecord } from '../../collection/read-capture.ts';
import type { FileRow, Tail } from '../../collection/repair.ts';
import { lastRun } from '../../collection/runs.ts';
import { currentName } from '../../collection/warc-files.ts';
import type { Lease } from '../../frontier/frontier.ts';
import { InspectPool } from '../../inspect/pool.ts';
import { DIRECT } from '../../pacing/exits/exit.ts';
import { codeOf } from '../../protocol/errors.ts';
import { isRefusal } from '../../protocol/verdicts.ts';
import { targetSettings } from '../../settings/resolve.ts';
import { FetchError } from '../../transport/fetch-error.ts';
import { openRun, type Run, saveRun } from '../run.ts';
import { archiveFor, writerFor } from '../run-archive.ts';
import { MEDIA_TYPE } from '../statistics.ts';
import { type Fetched, Outcomes, requestFor } from './outcomes.ts';

/** After a crash, takes the last run's uncommitted responses through inspection and commit, so that none is fetched again. */
export class Recovery implements RunRecovery {
  private constructor(private readonly run: Run) {}

  /** Null for a collection with no run. */
  static of(collection: Collection): Recovery | null {
    const record = lastRun(collection.db);
    return record && new Recovery(openRun(collection, record));
  }

  /** It writes to no WARC file, so a reader may do it. */
  async recoverCaptures(file: FileRow, { unindexed }: Tail): Promise<number> {
    const { run } = this;
    const { record, queues, limiter, clock } = run;
    const { db } = run.collection;
    if (file.runId !== record.id) return 0;
    const [inspector, outcomesOf] = [new InspectPool(), new Outcomes(run)];
    const archive = archiveFor(run, writerFor(run), inspector, () => {});
    let recovered = 0;
    try {
      for (const location of unindexed) {
        const fetched = await this.readBack(location, archive, inspector).catch((error: unknown) => {
          if (codeOf(error)) throw error;
        });
        if (!fetched) continue;
        const { outcomes, writes, reports } = outcomesOf.decide([fetched], clock.nowMs());
        await limiter.report(reports, clock.nowMs());
        await queues.frontier.acknowledge(outcomes, () => {
          for (const write of writes) write();
          const lastId = db.lastId('captures');
          writeMeta(db, 'unwrittenVerdicts', { firstId: lastId, ...readMeta(db, 'unwrittenVerdicts'), lastId });
          saveRun(run);
        });
        recovered++;
      }
    } finally {
      await inspector.close();
    }
    return recovered;
  }

  requeue(lost: Indexed['lost']): number {
    const { collection, record, queues, statistics } = this.run;
    const ofRun = lost.filter(({ run }) => run === record.id);
    collection.db.transaction(() => {
      for (const { url, target, kind, verdict, mime } of ofRun) {
        queues.localFrontier.table.requeue(url);
        if (kind !== 'page' || verdict !== 'ok') continue;
        statistics.count(target, ({ counts }) => {
          counts.saved--;
          if (counts.savedMedia && MEDIA_TYPE.test(mime)) counts.savedMedia--;
          counts.pagesTried--;
        });
      }
      saveRun(this.run);
    });
    return ofRun.length;
  }

  /** Puts the verdicts of recovered captures into a WARC file, where a rebuilt index will find them. */
  async writeVerdicts(): Promise<void> {
    const { record, queues } = this.run;
    const { db, dir } = this.run.collection;
    const { firstId = 1, lastId = 0 } = readMeta(db, 'unwrittenVerdicts') ?? {};
    const writer = writerFor(this.run);
    try {
      for (let id = firstId; id <= lastId; id++) {
        const row = captureById(db, id);
        if (row?.run !== record.id) continue;
        const recordId = await withRecord(dir, row, async (own) => own.field('warc-record-id')).catch(() => null);
        const request = requestFor(queues.localFrontier.table.find(row.url) ?? this.probeLease(row.url));
        if (recordId) await writer.appendNote(verdictRecord({ request, row, recordId }));
      }
    } finally {
      await writer.closeFile();
    }
    db.transaction(() => {
      writer.indexed([]);
      writeMeta(db, 'unwrittenVerdicts', null);
    });
  }

  private probeLease(url: string): Lease {
    const place = { url, target: this.run.queues.targetOf(url), depth: 0, referrerId: null, hops: 0, robotsOrigin: '' };
    return { ...place, kind: 'probe', id: -1, isSeed: false, attempts: 0, refusals: 0, reread: false };
  }

  private leaseFor(url: string, fileName: string): Lease | undefined {
    const { collection, queues } = this.run;
    // A worker's leases are in Redis, and go to the others when it dies. Its own copy is kept as a probe.
    if (queues.membership && currentName(collection.dir, fileName) !== fileName) return this.probeLease(url);
    return queues.localFrontier.table.findPending(url);
  }

  /** Null for a response that no queued URL is waiting for. */
  private async readBack(
    location: Tail['unindexed'][0],
    archive: WarcArchive,
    inspector: InspectPool,
  ): Promise<Fetched | null> {
    const { settings, limiter } = this.run;
    const { db, dir } = this.run.collection;
    const own = await withRecord(dir, location, async (record) => record);
    const [reference, { type }] = [referenceOf(own), own];
    const original = type === 'revisit' ? findOriginal(db, reference) : undefined;
    const lease = this.leaseFor(reference.url, location.file);
    if (!lease || own.field('andante-method') || (type === 'revisit' && !original)) return null;
    const address = {
      ...location,
      payloadFile: original?.file,
      payloadOffset: original?.offset,
      payloadLength: original?.length,
    };
    const { inspection, response } = await inspectStored(dir, address, lease, settings.current, (job) =>
      inspector.inspect(job),
    );
    const { record, head, headBytes, payloadRecord } = response;
    const truncated = payloadRecord.field('warc-truncated') ?? null;
    const failure =
      truncated === null
        ? null
        : new FetchError(truncated === 'length' ? 'permanent' : 'network', 'The body is not whole');
    limiter.restoreRetryAfter(lease.target, head.status, head.headers, reference.timeMs);
    const result: Attempt = {
      type: 'attempt',
      request: requestFor(lease),
      exit: record.field('andante-exit') ?? DIRECT,
      startedAtMs: reference.timeMs,
      status: reference.isNotModified ? 304 : head.status,
      latencyMs: null,
      ...verdictOf(inspection, failure),
      failure,
      inspection,
      capture: null,
      relabelled: [],
      targetWasFailing: true,
      redirectHasCookies: false,
      mayPass: false,
    };
    if (isRefusal(result.verdict) && result.verdict !== 'suspect')
      limiter.restoreRefusal(lease.target, reference.timeMs);
    const written = {
      recordId: record.field('warc-record-id') ?? '',
      timeMs: reference.timeMs,
      bytes: record.blockBytes - headBytes.length,
      digest: record.field('warc-payload-digest') ?? null,
      payloadId: original?.id,
      country: record.field('andante-exit-country'),
    };
    result.capture = archive.describe(result, { ...written, truncated, location }, inspection);
    // A page that has yet to be rendered stays queued.
    const awaitsBrowser = lease.kind === 'page' && targetSettings(settings.current, lease.target).render !== 'never';
    return awaitsBrowser && inspection.mime.includes('html') ? { result } : { lease, result };
  }
}
