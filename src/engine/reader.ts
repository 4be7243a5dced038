import { join } from 'node:path';
import { Collection, DATABASE_NAME, hasDatabase, isCollection, reindexCommand } from '../collection/collection.ts';
import { DamagedDatabaseError } from '../collection/database.ts';
import { readMeta } from '../collection/meta.ts';
import { hideDeleted, pendingPruning } from '../collection/prune/retention.ts';
import { compareFiles, filesToIndex, hasUnfinishedDeletion, indexWarnings } from '../collection/repair.ts';

async function updateIndex(dir: string): Promise<string[]> {
  // Loaded only when there is work, since every reading command comes through this file.
  const [{ Maintenance }, { Recovery }] = await Promise.all([
    import('../collection/maintenance.ts'),
    import('../crawl/commit/recovery.ts'),
  ]);
  const writer = Collection.openForWriting(dir, { create: false });
  const maintenance = new Maintenance(writer, Recovery.of);
  await maintenance.updateIndex().finally(() => writer.close());
  return maintenance.decisions.map(({ text }) => text);
}

/**
 * Readies a collection that is open for reading, and changes no WARC file. `notes` say what was indexed after a crash or
 * a restore, and `gaps` why captures may be missing from what is read.
 */
export async function prepareToRead(collection: Collection): Promise<{ notes: string[]; gaps: string[] }> {
  let notes: string[] = [];
  if (readMeta(collection.db, 'swap') === null && (await filesToIndex(collection)).length > 0) {
    notes = await updateIndex(collection.dir).catch((error: unknown) => {
      if (error instanceof DamagedDatabaseError) throw error;
      // The disk is read-only or full, or a writer has come. The gaps then name what is out of date.
      return [];
    });
  }
  hideDeleted(collection);
  if (hasUnfinishedDeletion(collection))
    notes.push(
      `A deletion is unfinished, so its captures are hidden but still on disk. ${reindexCommand(collection.dir)} finishes it.`,
    );
  return { notes, gaps: await indexWarnings(collection) };
}

function needs(dir: string, test: (collection: Collection) => boolean): boolean {
  if (!hasDatabase(dir)) return isCollection(dir);
  using collection = Collection.openForReading(dir);
  const { unlisted, removed, changed, open } = compareFiles(collection);
  const keys = ['swap', 'unwrittenVerdicts', 'retentionDays'] as const;
  const isCopy = collection.db.path !== join(collection.dir, DATABASE_NAME);
  if (isCopy || [unlisted, removed, changed, open].flat().length > 0) return true;
  return keys.some((key) => readMeta(collection.db, key)) || test(collection);
}

export const needsRepair = (dir: string): boolean => needs(dir, () => false);

/** Whether a writer has anything to repair or to delete first. */
export const needsMaintenance = (dir: string, nowMs: number): boolean =>
  needs(dir, (collection) => pendingPruning(collection, nowMs) !== null);
