import { referenceOf } from '../../archive/revisit.ts';
import { eachCapture } from '../../collection/capture-index.ts';
import type { Indexed } from '../../collection/indexing/reindex.ts';
import { readMeta, writeMeta } from '../../collection/meta.ts';
import { inspectStored, withRecord } from '../../collection/read-capture.ts';
import type { FileRow, Tail } from '../../collection/repair.ts';
import { findOriginal } from '../../collection/revisits.ts';
import { currentName } from '../../collection/warc-files.ts';
import type { Lease } from '../../frontier/frontier.ts';
import { InspectPool } from '../../inspect/pool.ts';
import { DIRECT } from '../../pacing/exits/exit.ts';
import { codeOf } from '../../protocol/errors.ts';
import { systemClock } from '../../system/clock.ts';
import { FetchError } from '../../transport/fetch-error.ts';
import type { RunState } from '../state/run-state.ts';
import { writerFor } from '../state/warcinfo.ts';
import { captureOf, verdictRecord } from '../visit/capture-of.ts';
import type { Attempt } from '../visit/visit.ts';
import { Settler } from './settler.ts';

/** The frontier's row that is waiting for this URL's response. */
function pendingLease(state: RunState, url: string): Lease | undefined {
  const sql = `SELECT errand AS robotsOrigin FROM urls WHERE run_id = ? AND url = ? AND state IN ('queued', 'waiting', 'retrying')
    ORDER BY rank LIMIT 1`;
  const row = state.db.get<{ robotsOrigin: string }>(sql, state.record.id, url);
  return row && state.frontier.find(url, row.robotsOrigin);
}

/** A worker's leases are in Redis, and go to the others when it dies. Its own copy is kept as a probe. */
function probeLease(state: RunState, url: string): Lease {
  const target = state.admission.scope.targetOf(new URL(url));
  const facts = { url, target, kind: 'probe', depth: 0, referrerId: null, hops: 0, robotsOrigin: '' } as const;
  return { ...facts, id: -1, isSeed: false, attempts: 0, refusals: 0, reread: false };
}

async function attemptOf(state: RunState, pool: InspectPool, location: Tail['unindexed'][0]): Promise<Attempt | null> {
  const { dir } = state.collection;
  const reference = await withRecord(dir, location, async (own) => ({
    ...referenceOf(own),
    isRevisit: own.type === 'revisit',
  }));
  const original = reference.isRevisit ? findOriginal(state.db, reference) : undefined;
  const address = {
    ...location,
    payloadFile: original?.file,
    payloadOffset: original?.offset,
    payloadLength: original?.length,
  };
  const isWorkersOpenFile = state.enlistment !== null && currentName(dir, location.file) !== location.file;
  const lease = isWorkersOpenFile ? probeLease(state, reference.url) : pendingLease(state, reference.url);
  if (!lease || (reference.isRevisit && !original)) return null;
  const { inspection, response } = await inspectStored(dir, address, lease, state.settings, (job) => pool.inspect(job));
  const { record, head, headBytes } = response;
  const truncated = response.payloadRecord.field('warc-truncated') ?? null;
  const failure =
    truncated === null
      ? null
      : new FetchError(truncated === 'length' ? 'permanent' : 'network', 'The body is not whole');
  const timeMs = reference.timeMs;
  const facts = {
    timeMs,
    status: reference.isNotModified ? 304 : head.status,
    bytes: record.blockBytes - headBytes.length,
    truncated,
    failure,
    digest: record.field('warc-payload-digest') ?? null,
    latencyMs: null,
    location,
    payloadId: original?.id,
    exit: record.field('andante-exit') ?? DIRECT,
    country: record.field('andante-exit-country'),
  };
  const capture = captureOf(state, lease, facts, inspection);
  const identity = { url: lease.url, timeMs, responseId: record.field('warc-record-id') ?? '' };
  state.limiter.restoreRetryAfter(lease.target, head.status, head.headers, timeMs);
  const { verdict, reason } = capture;
  return {
    type: 'attempt',
    lease,
    targetWasFailing: true,
    verdict,
    reason,
    failure,
    response: { capture, identity, inspection },
    redirectHasCookies: false,
  };
}

/** Has the last run fetch again what its files no longer hold. Returns how many URLs that is. */
export function requeueLost(state: RunState, lost: Indexed['lost']): number {
  const ofRun = lost.filter(({ run }) => run === state.record.id);
  state.db.transaction(() => {
    for (const { url, target, kind, verdict } of ofRun) {
      state.urls.requeueUrl(url);
      if (kind !== 'page' || verdict !== 'ok') continue;
      state.statistics.count(target, ({ counts }) => {
        counts.saved--;
        counts.pagesTried--;
      });
    }
    state.save();
  });
  return ofRun.length;
}

/**
 * Takes the last run's responses that were written but not committed through inspection and commit, as if they had
 * just arrived, so that none is fetched again. Returns how many it could place. It writes to no WARC file.
 */
export async function recoverCaptures(state: RunState, file: FileRow, { unindexed }: Tail): Promise<number> {
  const { db, frontier, limiter } = state;
  if (file.runId !== state.record.id) return 0;
  const [pool, settler] = [new InspectPool(), new Settler(state)];
  let recovered = 0;
  try {
    for (const location of unindexed) {
      const attempt = await attemptOf(state, pool, location).catch((error: unknown) => {
        if (codeOf(error)) throw error;
      });
      if (!attempt) continue;
      const { outcomes, writes, reports } = settler.settle([attempt], systemClock.nowMs());
      await limiter.report(reports, systemClock.nowMs());
      await frontier.acknowledge(outcomes, () => {
        for (const write of writes) write();
        const lastId = db.lastId('captures');
        writeMeta(db, 'unwrittenVerdicts', { firstId: lastId, ...readMeta(db, 'unwrittenVerdicts'), lastId });
        state.save();
      });
      recovered++;
    }
  } finally {
    await pool.close();
  }
  return recovered;
}

/** Puts the verdicts of recovered captures into a WARC file, where a rebuilt index will find them. */
export async function writeRecoveredVerdicts(state: RunState): Promise<void> {
  const { db, collection, record, frontier } = state;
  const range = readMeta(db, 'unwrittenVerdicts');
  if (!range) return;
  const writer = writerFor(state);
  try {
    const where = 'c.id BETWEEN ? AND ? AND c.run_id = ?';
    for (const capture of eachCapture(db, where, range.firstId, range.lastId, record.id)) {
      const { url, timeMs } = capture;
      const responseId = await withRecord(collection.dir, capture, async (own) => own.field('warc-record-id')).catch(
        () => null,
      );
      const place = frontier.find(url) ?? { referrer: null, depth: 0 };
      if (responseId) await writer.appendNote(verdictRecord(place, capture, { url, timeMs, responseId }));
    }
  } finally {
    await writer.closeFile();
  }
  db.transaction(() => {
    writer.indexed([]);
    writeMeta(db, 'unwrittenVerdicts', null);
  });
}
