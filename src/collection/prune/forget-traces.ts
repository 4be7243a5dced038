// Deletes what a collection knows of deleted captures outside their own records and rows.
import { readdirSync, rmSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { SeekableFile } from '../../archive/seekable-file.ts';
import { recordAt } from '../../archive/warc-reader.ts';
import { inspect } from '../../inspect/inspect.ts';
import { defaultSettings } from '../../protocol/settings.ts';
import { retryWhileLocked } from '../../system/files.ts';
import { createYielder } from '../../system/threads.ts';
import { eachCapture, markOrphans } from '../capture-index.ts';
import { type Collection, DATABASE_NAME } from '../collection.ts';
import type { Database } from '../database.ts';
import { inspectStored } from '../read-capture.ts';
import { withRenderedLinks } from '../renderings.ts';
import { TORN_SUFFIX } from '../repair.ts';
import { ownerOf, type PruneFilter } from './retention.ts';

const lacksCapture = (table: string): string =>
  `NOT EXISTS (SELECT 1 FROM captures c WHERE c.url = ${table}.url AND c.run_id = ${table}.run_id)`;

/** Fills the temporary table `forgotten` with the URLs whose pages have gone. */
function markFetchedUrls(db: Database, filter: PruneFilter): void {
  // By age, a run that can be resumed keeps its list, or resuming would fetch it all again.
  const isResumable = `run_id = (SELECT max(id) FROM runs) AND EXISTS (SELECT 1 FROM url_totals t
    WHERE t.run_id = urls.run_id AND t.state IN ('queued', 'waiting', 'retrying') AND count > 0)`;
  const isFetched = filter.isByPattern ? `state IN ('done', 'failed')` : `state = 'done' AND NOT (${isResumable})`;
  const select = `SELECT id, url FROM urls WHERE errand = '' AND ${isFetched} AND ${lacksCapture('urls')}`;
  for (const { id, url } of db.each<{ id: number; url: string }>(select))
    if (filter.matches(url)) db.run('INSERT INTO forgotten VALUES (?)', id);
}

/**
 * The unfetched URLs that were first found on a deleted page. Only that referrer is stored, so the pages that stay
 * are read for their links, and a URL that one of them names gets it as its referrer.
 */
async function markLinksOfDeleted({ db, dir }: Collection): Promise<void> {
  db.exec(`CREATE TEMP TABLE unlinked AS SELECT run_id, url, id FROM urls
      WHERE referrer_id IN forgotten AND is_seed = 0 AND errand = '' AND state != 'done' AND ${lacksCapture('urls')};
    CREATE INDEX temp.unlinked_by_url ON unlinked (run_id, url)`);
  const pages = `c.run_id IN (SELECT run_id FROM unlinked) AND verdict IN ('ok', 'redirect') AND kind != 'robots'`;
  const [settings, takeTurn] = [defaultSettings(), createYielder({})];
  const findLinks: typeof inspect = (job) => inspect({ ...job, skipsSigns: true });
  for (const page of eachCapture(db, pages)) {
    if (!db.get('SELECT 1 FROM unlinked LIMIT 1')) break;
    await takeTurn();
    const stored = await inspectStored(dir, page, page, settings, findLinks).catch(() => null);
    if (!stored) continue;
    const { links, redirectTo } = await withRenderedLinks({ db, dir }, page, stored.inspection);
    const found = JSON.stringify([...links.pages, ...links.requisites, ...links.sitemaps, redirectTo]);
    const isLinked = 'run_id = ?1 AND url IN (SELECT value FROM json_each(?2))';
    const referrer = `(SELECT id FROM urls WHERE run_id = ?1 AND url = ?3 AND errand = '')`;
    const sql = `UPDATE urls SET referrer_id = ${referrer} WHERE id IN (SELECT id FROM unlinked WHERE ${isLinked})`;
    if (db.run(sql, page.run, found, page.url).changes > 0)
      db.run(`DELETE FROM unlinked WHERE ${isLinked}`, page.run, found);
  }
  db.exec('INSERT OR IGNORE INTO forgotten SELECT id FROM unlinked; DROP TABLE unlinked');
}

async function forgetUrls(collection: Collection, filter: PruneFilter): Promise<void> {
  const { db } = collection;
  db.exec('CREATE TEMP TABLE forgotten (id INTEGER PRIMARY KEY)');
  markFetchedUrls(db, filter);
  await markLinksOfDeleted(collection);
  db.exec(`DELETE FROM urls WHERE id IN forgotten AND is_seed = 0;
    UPDATE urls SET referrer_id = NULL WHERE referrer_id IN forgotten AND is_seed = 0; DROP TABLE forgotten`);
  // The links that an earlier run found are part of its pages, and go with the last of them.
  const isEmptied = `run_id < (SELECT max(id) FROM runs) AND run_id NOT IN (SELECT run_id FROM captures WHERE run_id IS NOT NULL)`;
  for (const table of ['urls', 'traps', 'seed_origins', 'sweeps']) db.run(`DELETE FROM ${table} WHERE ${isEmptied}`);
  db.run(
    'DELETE FROM families WHERE NOT EXISTS (SELECT 1 FROM urls WHERE family = families.id AND +run_id = families.run_id)',
  );
  db.run('DELETE FROM url_counts WHERE count = 0');
}

function forgetRobots(db: Database, filter: PruneFilter): void {
  const sql = 'SELECT rowid AS id, origin FROM robots WHERE fetched_at_ms < ?';
  for (const { id, origin } of db.all<{ id: number; origin: string }>(sql, filter.beforeMs))
    if (filter.matches(`${origin}/robots.txt`)) db.run('DELETE FROM robots WHERE rowid = ?', id);
}

function forgetWarnings(db: Database, filter: PruneFilter): void {
  const select = `SELECT id, text FROM decisions WHERE kind = 'warning' AND at_ms < ?`;
  for (const { id, text } of db.each<{ id: number; text: string }>(select, filter.beforeMs)) {
    const url = /^(https?:\S+): /.exec(text)?.[1];
    if (url && filter.matches(url)) db.run('DELETE FROM decisions WHERE id = ?', id);
  }
}

/** A torn tail begins with the request for the page that it holds a part of. One that does not say goes with any pattern. */
async function removeTornTails(dir: string, filter: PruneFilter): Promise<void> {
  for (const name of readdirSync(dir).filter((other) => other.endsWith(TORN_SUFFIX))) {
    const path = join(dir, name);
    const source = new SeekableFile(path);
    const record = await recordAt(source, 0, source.size).catch(() => null);
    source.close();
    const { url, timeMs } = record ? ownerOf(record) : { url: '', timeMs: statSync(path).mtimeMs };
    if (timeMs < filter.beforeMs && (!url || filter.matches(url))) retryWhileLocked(() => rmSync(path));
  }
}

export async function forgetTraces(collection: Collection, filter: PruneFilter): Promise<void> {
  const { db, dir } = collection;
  await db.atomically(async () => {
    await forgetUrls(collection, filter);
    forgetRobots(db, filter);
    forgetWarnings(db, filter);
    db.run('DELETE FROM orphans WHERE capture_id NOT IN (SELECT id FROM captures)');
    // A revisit outlives its original where that was too damaged to hand its body on.
    markOrphans(db);
  });
  await removeTornTails(dir, filter);
  retryWhileLocked(() => rmSync(join(dir, `${DATABASE_NAME}.damaged`), { force: true }));
}
