import { existsSync, mkdirSync, rmSync, statSync } from 'node:fs';
import { open } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { basename, join } from 'node:path';
import { compressRecord, drainMember, type Member } from '../archive/records.ts';
import { type PartIdentity, partOf } from '../archive/rendering-records.ts';
import { RESTATED_NAME } from '../archive/revisit.ts';
import { SeekableFile } from '../archive/seekable-file.ts';
import { recordProblem, type WarcProblem } from '../archive/verify.ts';
import { type NamedSource, warcsIn } from '../archive/wacz-reader.ts';
import { scanWarc, type WarcRecord } from '../archive/warc-reader.ts';
import type { Task } from '../protocol/analysis.ts';
import { codeOf, UsageError } from '../protocol/errors.ts';
import { plural } from '../protocol/format.ts';
import { type HeaderList, headerValue } from '../protocol/headers.ts';
import type { CaptureRow } from '../protocol/rows.ts';
import { renameFile, syncFolder } from '../system/files.ts';
import { createYielder } from '../system/threads.ts';
import { SELECT_CAPTURES, URL_IN_SPELLINGS, urlSpellings } from './capture-index.ts';
import { type Collection, isCollection } from './collection.ts';
import type { Database } from './database.ts';
import { blockFields, capturedUrl } from './indexing/describe-record.ts';
import { WarcIndexer } from './indexing/index-warc.ts';
import { detachRevisits } from './indexing/reindex.ts';
import { retentionCutoffMs, retentionDays } from './prune/retention.ts';
import { type RecordAddress, withRecord } from './read-capture.ts';
import { findPart } from './renderings.ts';
import { closedName, currentName, OPEN_SUFFIX, stagedPath, warcName, warcNames } from './warc-files.ts';

/** By URL, time and digest. A revisit is indexed under its original's digest, whatever its own record says. */
function duplicateOf(db: Database, record: WarcRecord): CaptureRow | undefined {
  const url = capturedUrl(record);
  if (!url) return undefined;
  const sql = `${SELECT_CAPTURES} WHERE ${URL_IN_SPELLINGS} AND time_ms = ? AND (digest IS ? OR ? AND payload_id IS NOT NULL) LIMIT 1`;
  const digest = record.field('warc-payload-digest') ?? null;
  return db.get(sql, urlSpellings(db, url.href), record.timeMs, digest, Number(record.type === 'revisit'));
}

/** Whether an indexed record is missing or damaged. Its row is then dropped, so that a backup can bring it back. */
async function isLost({ db, dir }: Collection, address: RecordAddress): Promise<boolean> {
  const { file } = address;
  const isReadable = await withRecord(dir, address, async (stored) => (await recordProblem(stored)) === null).catch(
    (error: unknown) => {
      if (codeOf(error)) throw error;
    },
  );
  if (isReadable) return false;
  // A missing file that comes back then differs from its index, and is read again.
  if (!existsSync(join(dir, currentName(dir, file)))) db.run('UPDATE files SET indexed_bytes = 0 WHERE name = ?', file);
  return true;
}

/** The id of the response that a request or metadata record belongs to. */
function responseIdOf(record: WarcRecord): string | undefined {
  if (record.type !== 'request' && record.type !== 'metadata') return undefined;
  return record.field('warc-refers-to') ?? record.field('warc-concurrent-to');
}

type IndexedCapture = Pick<CaptureRow, 'verdict' | 'exit' | 'payloadId'>;

/** What one WARC file has that the collection lacks. It checks digests in a pass of its own, so that the copy can stream. */
class ImportPlan {
  readonly problems: WarcProblem[] = [];
  duplicates = 0;
  /** Captures that the collection had but could not read. */
  replaced = 0;
  /** The file was being written, and ends inside a record. */
  isTorn = false;
  private readonly newIds = new Set<string>();
  private readonly knownIds = new Set<string>();
  /** Indexed captures whose metadata came, or was superseded, after they were imported. */
  private readonly relabelledIds = new Set<string>();
  private readonly undescribedIds = new Set<string>();
  private unansweredId: string | undefined;
  private otherRecords = 0;
  private newParts = 0;

  constructor(private readonly collection: Collection) {}

  get hasChanges(): boolean {
    const changes = this.newIds.size + this.relabelledIds.size + this.undescribedIds.size + this.newParts;
    return changes > 0 || (this.duplicates === 0 && this.otherRecords > 0);
  }

  isWanted(record: WarcRecord): boolean {
    const part = partOf(record);
    if (part) return !findPart(this.collection.db, part);
    const id = responseIdOf(record);
    if (id === undefined) return !duplicateOf(this.collection.db, record);
    if (record.type === 'metadata' && (this.relabelledIds.has(id) || this.undescribedIds.has(id))) return true;
    return !this.knownIds.has(id) && id !== this.unansweredId;
  }

  async read({ name, source }: NamedSource, onOffset: (offset: number) => Promise<void>): Promise<void> {
    const isOpen = name.endsWith(OPEN_SUFFIX);
    if (source.size === 0 && !isOpen) this.problems.push({ file: name, offset: 0, message: 'the file is empty' });
    const visit = async (
      record: WarcRecord,
    ): Promise<{ record: WarcRecord; problem?: string | null; known?: IndexedCapture; fields?: HeaderList }> => {
      const known = this.describedBy(record);
      return known
        ? { record, known, fields: await blockFields(record) }
        : { record, problem: await recordProblem(record) };
    };
    let last: WarcRecord | undefined;
    for await (const scanned of scanWarc(source, 0, visit)) {
      const message = scanned.damage ? scanned.damage.message : scanned.value.problem;
      if (message) this.problems.push({ file: name, offset: scanned.offset, message });
      await onOffset(scanned.offset);
      this.isTorn = isOpen && scanned.damage !== undefined;
      if (scanned.damage) continue;
      const { record, known, fields = [] } = scanned.value;
      if (known) this.compare(responseIdOf(record) ?? '', known, fields);
      else await this.count(record, !message);
      last = record;
    }
    if (this.isTorn) this.problems.pop();
    // It comes again with its response, if the writer lives to write that.
    const awaitedId = isOpen && last?.type === 'request' ? responseIdOf(last) : undefined;
    if (awaitedId !== undefined && !this.newIds.has(awaitedId)) this.unansweredId = awaitedId;
  }

  private async count(record: WarcRecord, isSound: boolean): Promise<void> {
    const id = record.field('warc-record-id') ?? '';
    const { db } = this.collection;
    const part = partOf(record);
    if (part) await this.countPart(part, isSound);
    const duplicate = duplicateOf(db, record);
    const isReplaced = duplicate !== undefined && isSound && (await isLost(this.collection, duplicate));
    if (isReplaced) {
      db.run('DELETE FROM captures WHERE id = ?', duplicate.id);
      db.run('DELETE FROM orphans WHERE capture_id = ?', duplicate.id);
    }
    this.replaced += Number(isReplaced);
    if (duplicate && !isReplaced) {
      this.duplicates++;
      this.knownIds.add(id);
    } else if (capturedUrl(record)) this.newIds.add(id);
    else if (!part && record.type !== 'warcinfo' && record.type !== 'request') this.otherRecords++;
  }

  /** A page may have been imported before it was rendered, so its rendering is new or known by itself. */
  private async countPart(part: PartIdentity, isSound: boolean): Promise<void> {
    const { db } = this.collection;
    const known = findPart(db, part);
    if (known && !(isSound && (await isLost(this.collection, known)))) return;
    if (known) db.run('DELETE FROM rendering_parts WHERE part_id = ?', known.id);
    this.newParts++;
  }

  /** The capture already in the collection that this record is a verdict on, if it is one. */
  private describedBy(record: WarcRecord): IndexedCapture | undefined {
    const id = record.type === 'metadata' && !partOf(record) ? record.field('warc-refers-to') : undefined;
    if (id === undefined || this.newIds.has(id)) return undefined;
    // The + keeps SQLite to the index by URL, since many captures can share a time.
    const sql = `SELECT verdict, exit, payload_id AS payloadId FROM captures WHERE ${URL_IN_SPELLINGS} AND time_ms = ? ORDER BY +id DESC`;
    const { db } = this.collection;
    return db.get(sql, urlSpellings(db, record.url), record.timeMs);
  }

  private compare(id: string, known: IndexedCapture, fields: HeaderList): void {
    const verdict = headerValue(fields, 'verdict');
    if (verdict === undefined) return void this.otherRecords++;
    this.knownIds.add(id);
    if (known.exit === null && headerValue(fields, 'exit')) this.undescribedIds.add(id);
    // "Suspect" is a page's last verdict, which an older copy of its file must not take back.
    const isFinal = known.verdict === 'suspect' || known.payloadId === 0;
    if (verdict === known.verdict || isFinal) this.relabelledIds.delete(id);
    else this.relabelledIds.add(id);
  }
}

interface Imported {
  captures: number;
  /** Revisits whose originals are in no file so far. */
  orphans: number;
  /** Captures that were left out because the collection has them. */
  duplicates: number;
  /** Files that were still open and end inside a record, which is no damage. */
  torn: number;
  problems: WarcProblem[];
}

type OnOffset = (offset: number) => Promise<void>;

/** The files that paths name. A folder, such as a worker's collection, stands for the WARC files in it. */
export function filesToImport(paths: string[]): string[] {
  return paths.flatMap((path) => {
    if (statSync(path, { throwIfNoEntry: false })?.isFile()) return [path];
    const names = warcNames(path);
    // A worker that has just joined has written nothing yet.
    if (names.length > 0 || isCollection(path)) return names.map((name) => join(path, name));
    throw new UsageError(
      `${path} is not a file, nor a folder with WARC files. Name WARC or WACZ files, or a worker's collection.`,
    );
  });
}

/** A writer may have closed its file, and so renamed it, since it was listed. */
function currentPath(path: string): string {
  return existsSync(path) ? path : closedName(path);
}

/** Throws if the files hold no record at all. It reads only as far as the first. */
export async function requireRecords(paths: string[]): Promise<void> {
  const files = filesToImport(paths);
  // A worker that has just joined has written nothing yet.
  if (files.length === 0 || files.some((path) => path.endsWith(OPEN_SUFFIX))) return;
  const problems: WarcProblem[] = [];
  for (const path of files) {
    for await (const { source } of warcsIn(currentPath(path), tmpdir(), problems)) {
      for await (const { damage, offset } of scanWarc(source, 0, async () => null)) {
        if (!damage) return;
        if (problems.length === 0) problems.push({ file: basename(path), offset, message: damage.message });
      }
    }
  }
  const subject = paths.length === 1 ? `${basename(paths[0] ?? '')} holds no` : 'None of these files holds a';
  const [first] = problems;
  const cause = first ? ` (${first.file} at offset ${first.offset}: ${first.message})` : '';
  throw new Error(`${subject} readable WARC or ARC record${cause}. Nothing was imported, and no collection was made.`);
}

/** Says how many captures in these files the retention policy would hide at once and then delete, if any. */
export async function retentionWarning(collection: Collection, paths: string[], task: Task): Promise<string | null> {
  const days = retentionDays(collection);
  if (days === null) return null;
  const [cutoffMs, yieldOrCancel] = [retentionCutoffMs(collection), createYielder(task)];
  const isExpired = async (record: WarcRecord): Promise<boolean> =>
    capturedUrl(record) !== null && record.timeMs < cutoffMs;
  let expired = 0;
  for (const path of paths) {
    for await (const { source } of warcsIn(currentPath(path), tmpdir(), [], task.signal)) {
      for await (const scanned of scanWarc(source, 0, isExpired)) {
        await yieldOrCancel();
        if (!scanned.damage && scanned.value) expired++;
      }
    }
  }
  if (expired === 0) return null;
  return `This collection's retention policy of ${plural(days, 'day')} would delete ${plural(expired, 'capture')} of this import. To keep them, switch the policy off first, or import into another collection.`;
}

/** Copies each wanted record, byte for byte, into a gzip member of its own. */
async function copyRecords(
  { spoolDir }: Collection,
  source: SeekableFile,
  plan: ImportPlan,
  toPath: string,
  onOffset: OnOffset,
): Promise<void> {
  const compress = async (record: WarcRecord): Promise<Member | null> =>
    plan.isWanted(record) ? compressRecord(record.headBytes, record.blockBytes, record.block(), spoolDir) : null;
  await using output = await open(toPath, 'w', 0o600);
  for await (const scanned of scanWarc(source, 0, compress)) {
    if (scanned.damage || !scanned.value) continue;
    for await (const chunk of drainMember(scanned.value)) await output.appendFile(chunk);
    await onOffset(scanned.offset);
  }
  await output.sync();
}

/** The copies leave the spool as the last step before the commit. After a kill between the two, a writer indexes them. */
async function importFile(collection: Collection, path: string, result: Imported, task: Task): Promise<void> {
  const { db, dir, spoolDir } = collection;
  const [indexer, yieldOrCancel, names] = [new WarcIndexer(db, task), createYielder(task), [] as string[]];
  const inPass =
    (pass: number, { size }: SeekableFile): OnOffset =>
    (offset) => {
      task.onProgress?.(pass + offset / size, 3);
      return yieldOrCancel();
    };
  let hasReplaced = false;
  for await (const named of warcsIn(path, spoolDir, result.problems, task.signal)) {
    if (named.name.endsWith(`/${RESTATED_NAME}`)) continue;
    const plan = new ImportPlan(collection);
    await plan.read(named, inPass(0, named.source));
    for (const problem of plan.problems) result.problems.push(problem);
    hasReplaced ||= plan.replaced > 0;
    result.duplicates += plan.duplicates;
    result.torn += Number(plan.isTorn);
    if (!plan.hasChanges) continue;
    const id = db.lastId('files') + 1;
    const name = warcName(`imported-${basename(named.name).replace(/(\.warc|\.gz|\.open)+$/i, '')}`, new Date(), id);
    await copyRecords(collection, named.source, plan, stagedPath(spoolDir, name), inPass(1, named.source));
    using copy = new SeekableFile(stagedPath(spoolDir, name));
    db.run('INSERT INTO files (id, name, indexed_bytes) VALUES (?, ?, ?)', id, name, copy.size);
    const onIndexed = (offset: number): void => task.onProgress?.(2 + offset / copy.size, 3);
    await indexer.add(copy, { id, name }, result.problems, onIndexed);
    names.push(name);
  }
  if (hasReplaced) await detachRevisits(collection);
  result.orphans = indexer.finish();
  result.captures += indexer.captures;
  try {
    for (const name of names) await renameFile(stagedPath(spoolDir, name), join(dir, name));
    syncFolder(dir);
  } catch (error) {
    for (const name of names) rmSync(join(dir, name), { force: true });
    throw error;
  }
}

/** Each file goes in whole or not at all. The originals are left as they are. */
export async function importFiles(collection: Collection, paths: string[], task: Task = {}): Promise<Imported> {
  const { db, spoolDir } = collection;
  mkdirSync(spoolDir, { recursive: true, mode: 0o700 });
  const result: Imported = { captures: 0, orphans: 0, duplicates: 0, torn: 0, problems: [] };
  for (const [index, path] of paths.entries()) {
    const onProgress = (done: number, total: number): void => task.onProgress?.(index + done / total, paths.length);
    await db.atomically(() => importFile(collection, currentPath(path), result, { signal: task.signal, onProgress }));
  }
  return result;
}
