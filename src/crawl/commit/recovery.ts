import { inspectStored } from '../../analysis/inspect-stored.ts';
import { filesToRepair, finishRepair, type Repair, repairFile } from '../../archive/repair.ts';
import { findOriginal, referenceOf } from '../../archive/revisit.ts';
import { ownRecordOf } from '../../archive/stored-response.ts';
import { DIRECT } from '../../exits/exit.ts';
import { FetchError } from '../../fetch/fetch-error.ts';
import type { Lease } from '../../frontier/frontier.ts';
import { InspectPool } from '../../inspect/pool.ts';
import { plural } from '../../protocol/format.ts';
import { systemClock } from '../state/clock.ts';
import type { RunState } from '../state/run-state.ts';
import { writerFor } from '../state/warcinfo.ts';
import { captureOf, verdictRecord } from '../visit/capture-of.ts';
import type { Attempt } from '../visit/visit.ts';
import { Settler } from './settler.ts';

/** The frontier's row for a response that was never committed, or a stand-in if no row is waiting for it. */
function leaseFor(state: RunState, url: string): Lease {
  const sql = `SELECT errand FROM urls WHERE run_id = ? AND url = ? AND state IN ('queued', 'waiting', 'retrying')
    ORDER BY rank LIMIT 1`;
  const row = state.db.get<{ errand: string }>(sql, state.record.id, url);
  const target = state.admission.scope.targetOf(new URL(url));
  const standIn = { id: -1, url, target, kind: 'probe', depth: 0, referrerId: null, hops: 0, errand: '' } as const;
  return (
    (row && state.frontier.find(url, row.errand)) ?? {
      ...standIn,
      isSeed: false,
      attempts: 0,
      refusals: 0,
      reread: false,
    }
  );
}

async function attemptOf(state: RunState, pool: InspectPool, location: Repair['unindexed'][0]): Promise<Attempt> {
  const { dir } = state.collection;
  const reference = await ownRecordOf(dir, location, async (own) => ({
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
  const lease = leaseFor(state, reference.url);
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
  state.limiter.recall(lease.target, head.status, head.headers, timeMs);
  const { verdict, reason } = capture;
  return {
    type: 'attempt',
    lease,
    duringTrouble: true,
    verdict,
    reason,
    failure,
    response: { capture, identity, inspection },
    redirectHasCookies: false,
  };
}

function requeueLost(state: RunState, { lost }: Repair): void {
  for (const { url, target, kind, verdict, run } of lost) {
    state.edits.requeueUrl(url);
    if (run !== state.record.id || kind !== 'page' || verdict !== 'ok') continue;
    state.statistics.count(target, ({ counts }) => {
      counts.saved--;
      counts.pagesTried--;
    });
  }
}

/**
 * Brings the collection up to date after a crash. Responses that were written but not committed go
 * through inspection and settling as if they had just arrived, so none of them is fetched again.
 */
export async function recover(state: RunState): Promise<void> {
  const { collection, db, frontier, limiter } = state;
  const files = filesToRepair(collection);
  if (files.length === 0) return;
  const [pool, writer, settler] = [new InspectPool(), writerFor(state), new Settler(state)];
  try {
    for (const file of files) {
      const repair = await repairFile(collection, file);
      for (const location of repair.unindexed) {
        const attempt = await attemptOf(state, pool, location);
        const { lease, response } = attempt;
        if (response) await writer.appendNote(verdictRecord(lease, response.capture, response.identity));
        const { outcomes, writes, reports } = settler.settle([attempt], systemClock.nowMs());
        await limiter.report(reports, systemClock.nowMs());
        await frontier.acknowledge(outcomes, () => {
          for (const write of writes) write();
          state.save();
        });
      }
      const lost = repair.lost.length > 0 ? ` ${plural(repair.lost.length, 'URL')} will be fetched again.` : '';
      if (repair.message) state.note('warning', `Repaired: ${repair.message}${lost}`);
      if (repair.unindexed.length > 0)
        state.note('run', `Recovered ${plural(repair.unindexed.length, 'capture')} from ${file.name}.`);
      db.transaction(() => {
        requeueLost(state, repair);
        finishRepair(collection, repair);
        state.save();
      });
    }
    await writer.closeFile();
    db.transaction(() => writer.indexed([]));
  } finally {
    await pool.close();
  }
}
