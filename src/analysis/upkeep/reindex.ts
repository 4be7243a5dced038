import { existsSync, readdirSync, renameSync, rmSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { ByteSource } from '../../archive/byte-source.ts';
import { listFiles, repairFile } from '../../archive/repair.ts';
import type { Problem } from '../../archive/verify.ts';
import { OPEN_SUFFIX, WARC_NAME } from '../../archive/warc-files.ts';
import type { Task } from '../../protocol/analysis.ts';
import { messageOf, UsageError } from '../../protocol/errors.ts';
import { configSchema } from '../../protocol/settings.ts';
import { noVerdicts } from '../../protocol/views.ts';
import { type HeaderList, headerValue } from '../../protocol/words.ts';
import { Collection, DATABASE_NAME, isCollection } from '../../store/collection.ts';
import type { Database } from '../../store/database.ts';
import { lockForWriting } from '../../store/writer-lock.ts';
import { removeSearchIndex } from '../search/index-file.ts';
import { WarcIndexer } from './index-warc.ts';

export interface Reindexed {
  files: number;
  captures: number;
  problems: Problem[];
}

function warcNames(dir: string): string[] {
  return existsSync(dir) && statSync(dir).isDirectory() ? readdirSync(dir).filter((name) => WARC_NAME.test(name)) : [];
}

/** A database that is damaged is set aside, and one that is missing is made anew. */
function openEvenIfDamaged(dir: string): Collection {
  if (!isCollection(dir) && warcNames(dir).length === 0)
    throw new UsageError(`${dir} holds no collection and no WARC files.`);
  try {
    const collection = Collection.openForWriting(dir, { create: true });
    try {
      if (collection.db.get<{ quick_check: string }>('PRAGMA quick_check(1)')?.quick_check !== 'ok')
        throw new Error('malformed');
      return collection;
    } catch (error) {
      collection.close();
      throw error;
    }
  } catch (error) {
    if (!/malformed|not a database/.test(messageOf(error))) throw error;
  }
  const unlock = lockForWriting(dir);
  renameSync(join(dir, DATABASE_NAME), join(dir, `${DATABASE_NAME}.damaged`));
  for (const suffix of ['-wal', '-shm']) rmSync(join(dir, DATABASE_NAME + suffix), { force: true });
  unlock();
  return Collection.openForWriting(dir, { create: true });
}

/** A run that the database has lost comes back with its settings, though not with its queue. */
function restoreRun(db: Database, warcinfo: HeaderList, timeMs: number): number | null {
  const id = Number(headerValue(warcinfo, 'run'));
  if (!Number.isSafeInteger(id) || id < 1) return null;
  let config = {};
  try {
    config = configSchema.parse(JSON.parse(headerValue(warcinfo, 'settings') ?? ''));
  } catch {
    // Settings from a newer Andante give way to the defaults.
  }
  db.run(
    `INSERT OR IGNORE INTO runs (id, started_at_ms, end_reason, config) VALUES (?, ?, 'stopped', ?)`,
    id,
    timeMs,
    JSON.stringify(config),
  );
  return id;
}

function restoreTallies(db: Database): void {
  const verdicts = Object.keys(noVerdicts()).map((verdict) => `'${verdict}', sum(verdict = '${verdict}')`);
  db.exec(`INSERT OR IGNORE INTO tallies SELECT run_id, target, json_object('verdicts', json_object(${verdicts.join(', ')}),
    'saved', sum(kind = 'page' AND verdict = 'ok'), 'bytes', sum(bytes), 'pagesTried', sum(kind = 'page'))
    FROM captures WHERE run_id IS NOT NULL GROUP BY run_id, target`);
}

/** Rebuilds the captures and their verdicts from the WARC files in the folder. The old index stands until it is done. */
export async function reindex(dir: string, task: Task = {}): Promise<Reindexed> {
  const collection = openEvenIfDamaged(dir);
  const { db } = collection;
  try {
    const known = new Map(listFiles(collection).map((file) => [file.name, file]));
    for (const name of warcNames(dir).filter((other) => other.endsWith(OPEN_SUFFIX))) {
      const closedName = name.slice(0, -OPEN_SUFFIX.length);
      await repairFile(collection, known.get(closedName) ?? { id: 0, name: closedName, runId: null, indexedBytes: 0 });
    }
    const serialOf = (name: string): number =>
      known.get(name)?.id ?? Number(/-(\d+)\.warc\.gz$/.exec(name)?.[1] ?? Number.MAX_SAFE_INTEGER);
    const names = warcNames(dir).sort((a, b) => serialOf(a) - serialOf(b) || a.localeCompare(b));
    const problems: Problem[] = [];
    const captures = await db.atomically(async () => {
      db.exec('DELETE FROM captures; DELETE FROM orphans; DELETE FROM files');
      let isImported = false;
      const indexer = new WarcIndexer(db, task, (warcinfo, timeMs) =>
        isImported ? null : restoreRun(db, warcinfo, timeMs),
      );
      for (const [index, name] of names.entries()) {
        isImported = known.has(name) ? known.get(name)?.runId === null : name.startsWith('imported-');
        const source = new ByteSource(join(dir, name));
        const { id } = db.run('INSERT INTO files (name, indexed_bytes) VALUES (?, ?)', name, source.size);
        const onOffset = (offset: number): void => task.onProgress?.(index + offset / source.size, names.length);
        await indexer.add(source, { id, name }, problems, onOffset).finally(() => source.close());
      }
      indexer.finish();
      restoreTallies(db);
      return indexer.captures;
    });
    removeSearchIndex(collection.dir);
    return { files: names.length, captures, problems };
  } finally {
    collection.close();
  }
}
