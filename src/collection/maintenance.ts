// What has to happen before a collection is used: its index is brought in step with its files, and old captures go.

import { join } from 'node:path';
import { describeWarcProblem } from '../archive/verify.ts';
import type { Task } from '../protocol/analysis.ts';
import { messageOf } from '../protocol/errors.ts';
import { plural } from '../protocol/format.ts';
import type { Decision } from '../protocol/views.ts';
import { markOrphans } from './capture-index.ts';
import type { Collection } from './collection.ts';
import { retentionWarning } from './import.ts';
import { type Indexed, reindexFiles } from './indexing/reindex.ts';
import { readMeta, writeMeta } from './meta.ts';
import { prune } from './prune/prune.ts';
import { pendingPruning, retentionDays, setRetentionDays } from './prune/retention.ts';
import type { FileRow, Tail } from './repair.ts';
import { closeOpenFile, compareFiles, filesToIndex, listFiles, readTail, separateOpenCopies } from './repair.ts';
import { saveDecision } from './runs.ts';
import { currentName, finishSwap, serialOf } from './warc-files.ts';

const MAX_NAMED_PROBLEMS = 10;

/** What repair needs of the last run's queues. */
export interface RunRecovery {
  /** Commits a file's uncommitted responses, and returns how many it could place. */
  recoverCaptures(file: FileRow, tail: Tail): Promise<number>;
  /** Returns how many URLs are to be fetched again. */
  requeue(lost: Indexed['lost']): number;
  writeVerdicts(): Promise<void>;
}

/** Works on a collection that is open for writing, and logs what it does with the last run's decisions. */
export class Maintenance {
  readonly decisions: Decision[] = [];

  constructor(
    private readonly collection: Collection,
    private readonly recoveryOf: (collection: Collection) => RunRecovery | null,
    private readonly task: Task = {},
  ) {}

  /** Brings the index of the listed files up to date. It changes no WARC file, so a reader may do it. */
  async updateIndex(): Promise<void> {
    const { collection } = this;
    const { db, dir } = collection;
    const changed: string[] = [];
    for (const file of await filesToIndex(collection)) {
      const [tail, recovery] = [await readTail(collection, file), this.recoveryOf(collection)];
      const recovered = tail && recovery ? await recovery.recoverCaptures(file, tail) : 0;
      if (recovered > 0) this.log('run', `Recovered ${plural(recovered, 'capture')} from ${file.name}.`);
      if (tail?.unindexed.length !== recovered || tail.hasRenderings) changed.push(currentName(dir, file.name));
      else db.run('UPDATE files SET indexed_bytes = ? WHERE id = ?', tail.endOffset, file.id);
    }
    if (changed.length === 0) return;
    const { lost, problems } = await reindexFiles(collection, changed, this.task);
    // What an unfinished deletion took out is not to be fetched again.
    const requeued = readMeta(db, 'pruning') ? 0 : (this.recoveryOf(collection)?.requeue(lost) ?? 0);
    const again = requeued > 0 ? ` Resuming fetches ${plural(requeued, 'URL')} again.` : '';
    const gone = lost.length > 0 ? ` ${plural(lost.length, 'capture')} that the index named could not be found.` : '';
    this.log('warning', `Indexed ${changed.join(', ')} again, after a change on disk.${gone}${again}`, problems);
  }

  /** Everything that a crash, a copy or a lost database may have left. */
  async repair(): Promise<void> {
    const { collection } = this;
    const { db } = collection;
    await this.placeFiles();
    await this.updateIndex();
    const unlisted = await this.filesToAdopt();
    if (unlisted.length > 0) {
      const { captures, problems } = await reindexFiles(collection, unlisted, this.task);
      const text = `Indexed ${plural(captures, 'capture')} in ${plural(unlisted.length, 'WARC file')} that the database lacked.`;
      this.log('warning', text, problems);
    }
    await this.closeFiles();
    if (readMeta(db, 'unwrittenVerdicts')) await this.recoveryOf(collection)?.writeVerdicts();
    if (readMeta(db, 'retentionDays') !== null) await setRetentionDays(collection, retentionDays(collection));
  }

  /** Gives each file the name that it should have, and forgets those that were never made or were deleted. */
  async placeFiles(): Promise<void> {
    const { db, dir, spoolDir } = this.collection;
    finishSwap(db, dir, spoolDir);
    await separateOpenCopies(dir);
    for (const { id, name } of compareFiles(this.collection).removed) {
      db.transaction(() => {
        if (db.run('DELETE FROM captures WHERE file_id = ?', id).changes > 0) markOrphans(db);
        db.run('DELETE FROM files WHERE id = ?', id);
        if (readMeta(db, 'replacedFile') === name) writeMeta(db, 'replacedFile', null);
      });
    }
  }

  /** Call once the open files are indexed. */
  async closeFiles(): Promise<void> {
    for (const file of compareFiles(this.collection).open) {
      const message = await closeOpenFile(this.collection, file);
      if (message) this.log('warning', message);
    }
  }

  /** Finishes an interrupted deletion, and then applies the retention policy. Call it after `repair`. */
  async prunePending(nowMs = Date.now()): Promise<void> {
    const { collection, task } = this;
    const wasInterrupted = readMeta(collection.db, 'pruning') !== null;
    const pruning = pendingPruning(collection, nowMs);
    if (!pruning) return;
    const { message, problems } = await prune(collection, pruning, task);
    this.log(problems.length > 0 ? 'warning' : 'run', [message, ...problems].join(' '));
    if (wasInterrupted && !task.signal?.aborted) await this.prunePending(nowMs);
  }

  /** For a crawl, which can go on beside captures that could not be deleted. */
  async pruneOrWarn(nowMs: number): Promise<void> {
    await this.prunePending(nowMs).catch((error: unknown) => this.log('warning', messageOf(error)));
  }

  /** A file from elsewhere may be the user's only copy, so it is left alone if the policy would delete from it. */
  private async filesToAdopt(): Promise<string[]> {
    const { collection, task } = this;
    const takenSerials = new Set(listFiles(collection).map(({ id }) => id));
    const names: string[] = [];
    for (const name of compareFiles(collection).unlisted) {
      const serial = serialOf(name);
      const isForeign = serial === null || takenSerials.has(serial);
      if (!isForeign || !(await retentionWarning(collection, [join(collection.dir, name)], task))) names.push(name);
      else
        this.log(
          'warning',
          `${name} was not indexed, since the retention policy would delete from it. Move it out of the folder, or switch the policy off.`,
        );
    }
    return names;
  }

  private log(kind: Decision['kind'], message: string, problems: Indexed['problems'] = []): void {
    const { db } = this.collection;
    const damage = problems.slice(0, MAX_NAMED_PROBLEMS).map((problem) => `${describeWarcProblem(problem)}.`);
    const text = [message, ...damage].join(' ');
    const decision = { atMs: Date.now(), target: null, kind, text, rate: null, limit: null };
    this.decisions.push(decision);
    const runId = db.lastId('runs');
    if (runId > 0) saveDecision(db, runId, decision);
  }
}
