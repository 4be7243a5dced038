import { appendFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { listFiles } from '../../archive/repair.ts';
import { dateOf } from '../../archive/revisit.ts';
import type { WarcRecord } from '../../archive/warc-reader.ts';
import type { Pruning, Task } from '../../protocol/analysis.ts';
import { messageOf } from '../../protocol/errors.ts';
import { formatBytes, plural } from '../../protocol/format.ts';
import { type Collection, DATABASE_NAME } from '../../store/collection.ts';
import type { Database } from '../../store/database.ts';
import { writeMeta } from '../../store/meta.ts';
import { withoutFragment } from '../choose-capture.ts';
import { removeSearchIndex } from '../search/index-file.ts';
import { type Doom, doomedCaptures, doomOf } from './doomed.ts';
import { pacer } from './pacer.ts';
import { rescueRevisits } from './rescue-revisits.ts';
import { type Edit, rewriteWarc } from './rewrite-warc.ts';

export interface Pruned {
  captures: number;
  bytes: number;
  message: string;
  problems: string[];
}

/** Seeds and unfetched URLs stay, and by age so does the last run's list, or resuming would fetch it all again. */
function forgetTraces(db: Database, doom: Doom, byPattern: boolean): void {
  const lastRunId = db.get<{ id: number | null }>('SELECT max(id) AS id FROM runs')?.id ?? 0;
  const isGone = 'NOT EXISTS (SELECT 1 FROM captures c WHERE c.url = urls.url AND c.run_id = urls.run_id)';
  const sql = `SELECT id, url FROM urls WHERE id > ? AND is_seed = 0 AND state = 'done' AND (? OR run_id < ?) AND ${isGone} ORDER BY id LIMIT 5000`;
  for (let afterId = 0, more = true; more; ) {
    const rows = db.all<{ id: number; url: string }>(sql, afterId, Number(byPattern), lastRunId);
    for (const { id, url } of rows) if (doom.matches(url)) db.run('DELETE FROM urls WHERE id = ?', id);
    afterId = rows.at(-1)?.id ?? 0;
    more = rows.length > 0;
  }
  for (const { runId, origin } of db.all<{ runId: number; origin: string }>(
    'SELECT run_id AS runId, origin FROM robots WHERE fetched_at_ms < ?',
    doom.beforeMs,
  )) {
    if (doom.matches(`${origin}/robots.txt`))
      db.run('DELETE FROM robots WHERE run_id = ? AND origin = ?', runId, origin);
  }
  db.run('DELETE FROM orphans WHERE capture_id NOT IN (SELECT id FROM captures)');
  writeMeta(db, 'imported', null);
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
    const holders = new Set(
      db.all<{ id: number }>('SELECT DISTINCT file_id AS id FROM captures WHERE id IN doomed').map(({ id }) => id),
    );
    // A verdict is written after its response, and so may be in the next file. Revisits go before their originals.
    const files = listFiles(collection)
      .filter(({ id }, index, all) => holders.has(id) || holders.has(all[index - 1]?.id ?? 0))
      .reverse();
    const edit = async (record: WarcRecord): Promise<Edit> =>
      record.url !== '' && dateOf(record) < doom.beforeMs && doom.matches(withoutFragment(record.url))
        ? 'drop'
        : 'keep';
    for (const [index, file] of files.entries()) {
      task.onProgress?.(index, files.length);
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
  db.transaction(() => forgetTraces(db, doom, Boolean(match)));
  // Deleted rows would otherwise linger in free pages and in the log.
  db.exec('DROP TABLE doomed; VACUUM; PRAGMA wal_checkpoint(TRUNCATE)');
  rmSync(join(dir, `${DATABASE_NAME}.damaged`), { force: true });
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
