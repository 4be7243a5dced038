import { appendFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { formatFields, smallRecord } from '../../archive/records.ts';
import { type FileRow, listFiles } from '../../archive/repair.ts';
import { dateOf } from '../../archive/revisit.ts';
import type { WarcRecord } from '../../archive/warc-reader.ts';
import { onceReleased } from '../../held-files.ts';
import type { Pruning, Task } from '../../protocol/analysis.ts';
import { messageOf } from '../../protocol/errors.ts';
import { formatBytes, plural } from '../../protocol/format.ts';
import { withoutFragment } from '../../protocol/url.ts';
import { type Collection, DATABASE_NAME } from '../../store/collection.ts';
import { writeMeta } from '../../store/meta.ts';
import { pacer } from '../pacer.ts';
import { removeSearchIndex } from '../search/index-file.ts';
import { blockFields } from './describe-record.ts';
import { type Doom, doomedCaptures, doomOf } from './doomed.ts';
import { forgetTraces } from './forget-traces.ts';
import { fieldsBut, rescueRevisits } from './rescue-revisits.ts';
import { type Edit, rewriteWarc } from './rewrite-warc.ts';

interface Pruned {
  captures: number;
  bytes: number;
  message: string;
  problems: string[];
}

/** Newest first, so that revisits go before their originals, and notes before the captures that lead to them. */
function filesToRewrite(collection: Collection, doom: Doom): FileRow[] {
  const fileIds = (where: string): Set<number> =>
    new Set(
      collection.db
        .all<{ id: number }>(`SELECT DISTINCT file_id AS id FROM captures WHERE ${where}`)
        .map(({ id }) => id),
    );
  const [holders, withCaptures] = [fileIds('id IN doomed'), fileIds('1')];
  const touchedRuns = new Set<number | null>();
  return listFiles(collection)
    .filter(({ id, runId }, index, all) => {
      if (holders.has(id)) touchedRuns.add(runId);
      // A verdict is written after its response, perhaps into a later file, and any later page may name it as referrer.
      const mayHoldNotes = doom.isByPattern || holders.has(all[index - 1]?.id ?? 0) || !withCaptures.has(id);
      return holders.has(id) || (runId !== null && touchedRuns.has(runId) && mayHoldNotes);
    })
    .reverse();
}

async function editOf(record: WarcRecord, doom: Doom, isCrawled: boolean): Promise<Edit> {
  if (record.url === '' || dateOf(record) >= doom.beforeMs) return 'keep';
  if (doom.matches(withoutFragment(record.url))) return 'drop';
  if (record.type !== 'metadata' || !isCrawled) return 'keep';
  const facts = await blockFields(record);
  const kept = facts.filter(([name, value]) => name !== 'referrer' || !doom.matches(value));
  if (kept.length === facts.length) return 'keep';
  return smallRecord(fieldsBut(record, /^(warc-block-digest|content-length)$/i), Buffer.from(formatFields(kept)));
}

/** Deletes captures from the WARC files, the database and the text index. If it is killed, the next writer finishes it. */
export async function prune(
  collection: Collection,
  pruning: Pruning & { nowMs?: number },
  task: Task = {},
): Promise<Pruned> {
  const { db, dir } = collection;
  const { olderThanDays, match, nowMs = Date.now() } = pruning;
  const doom = doomOf(pruning, nowMs);
  const pace = pacer(task);
  const count = (): number =>
    db.get<{ count: number }>('SELECT count(*) AS count FROM captures WHERE id IN doomed')?.count ?? 0;
  const problems: string[] = [];
  let bytes = 0;
  writeMeta(db, 'pruning', { olderThanDays, match, nowMs });
  removeSearchIndex(dir);
  db.exec(
    'PRAGMA secure_delete = ON; DROP TABLE IF EXISTS temp.doomed; CREATE TEMP TABLE doomed (id INTEGER PRIMARY KEY)',
  );
  db.transaction(() => {
    for (const { id } of doomedCaptures(db, doom)) db.run('INSERT INTO doomed VALUES (?)', id);
  });
  const doomedCount = count();
  try {
    await rescueRevisits(collection, pace);
    const files = filesToRewrite(collection, doom);
    for (const [index, file] of files.entries()) {
      task.onProgress?.(index, files.length);
      const edit = (record: WarcRecord): Promise<Edit> => editOf(record, doom, file.runId !== null);
      bytes += await rewriteWarc(collection, file, { edit, pace }).catch((error: unknown) => {
        task.signal?.throwIfAborted();
        problems.push(messageOf(error));
        return 0;
      });
    }
  } catch (error) {
    problems.push(task.signal?.aborted ? 'It was cancelled part of the way.' : messageOf(error));
  }
  const captures = doomedCount - count();
  db.transaction(() => forgetTraces(db, doom));
  // Deleted rows would otherwise linger in free pages and in the log.
  db.exec('DROP TABLE doomed; VACUUM; PRAGMA wal_checkpoint(TRUNCATE)');
  onceReleased(() => rmSync(join(dir, `${DATABASE_NAME}.damaged`), { force: true }));
  removeSearchIndex(dir);
  const conditions = [
    olderThanDays !== null && `older than ${plural(olderThanDays, 'day')}`,
    match && `matching ${match}`,
  ].filter(Boolean);
  const message = `Deleted ${plural(captures, 'capture')} ${conditions.join(' and ')}, freeing ${formatBytes(Math.max(0, bytes))}.`;
  appendFileSync(join(dir, 'deletions.log'), `${new Date().toISOString()} ${[message, ...problems].join(' ')}\n`, {
    mode: 0o600,
  });
  writeMeta(db, 'pruning', null);
  return { captures, bytes, message, problems };
}
