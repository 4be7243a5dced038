import { markOrphans } from '../../archive/revisit.ts';
import type { Database } from '../../store/database.ts';
import type { Doom } from './doomed.ts';

function* pagesOf<Row extends { id: number }>(db: Database, select: string): Generator<Row> {
  for (let afterId: number | undefined = 0; afterId !== undefined; ) {
    const rows: Row[] = db.all(`${select} AND id > ? ORDER BY id LIMIT 5000`, afterId);
    yield* rows;
    afterId = rows.at(-1)?.id;
  }
}

/** Seeds and unfetched URLs stay, and by age so does the last run's list, or resuming would fetch it all again. */
function forgetUrls(db: Database, doom: Doom): void {
  const isEarlier = 'run_id < (SELECT max(id) FROM runs)';
  const isGone = 'NOT EXISTS (SELECT 1 FROM captures c WHERE c.url = urls.url AND c.run_id = urls.run_id)';
  const isFetched = doom.isByPattern ? `state IN ('done', 'failed')` : `state = 'done' AND ${isEarlier}`;
  const select = `SELECT id, url FROM urls WHERE is_seed = 0 AND ${isFetched} AND ${isGone}`;
  for (const { id, url } of pagesOf<{ id: number; url: string }>(db, select))
    if (doom.matches(url)) db.run('DELETE FROM urls WHERE id = ?', id);
  // The links that an earlier run found are part of its pages, and go with the last of them.
  const isEmptied = `${isEarlier} AND run_id NOT IN (SELECT run_id FROM captures WHERE run_id IS NOT NULL)`;
  for (const table of ['urls', 'traps']) db.run(`DELETE FROM ${table} WHERE ${isEmptied}`);
}

function forgetRobots(db: Database, doom: Doom): void {
  const sql = 'SELECT rowid AS id, origin FROM robots WHERE fetched_at_ms < ?';
  for (const { id, origin } of db.all<{ id: number; origin: string }>(sql, doom.beforeMs))
    if (doom.matches(`${origin}/robots.txt`)) db.run('DELETE FROM robots WHERE rowid = ?', id);
}

function forgetWarnings(db: Database, doom: Doom): void {
  const select = `SELECT id, at_ms AS atMs, text FROM decisions WHERE kind = 'warning'`;
  for (const { id, atMs, text } of pagesOf<{ id: number; atMs: number; text: string }>(db, select)) {
    const url = /^(https?:\S+): /.exec(text)?.[1];
    if (url && atMs < doom.beforeMs && doom.matches(url)) db.run('DELETE FROM decisions WHERE id = ?', id);
  }
}

/** Deletes what the database knows of deleted captures outside their own rows. */
export function forgetTraces(db: Database, doom: Doom): void {
  forgetUrls(db, doom);
  forgetRobots(db, doom);
  forgetWarnings(db, doom);
  db.run('DELETE FROM orphans WHERE capture_id NOT IN (SELECT id FROM captures)');
  // A damaged file cannot be rewritten, so a doomed revisit in one outlives its original.
  markOrphans(db);
}
