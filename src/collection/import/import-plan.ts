import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { recordProblem, type WarcProblem } from '../../archive/verify.ts';
import type { NamedSource } from '../../archive/wacz-reader.ts';
import { scanWarc, type WarcRecord } from '../../archive/warc-reader.ts';
import { codeOf } from '../../protocol/errors.ts';
import { type HeaderList, headerValue } from '../../protocol/headers.ts';
import type { CaptureRow } from '../../protocol/rows.ts';
import { SELECT_CAPTURES, URL_IN_SPELLINGS, urlSpellings } from '../capture-index.ts';
import type { Collection } from '../collection.ts';
import type { Database } from '../database.ts';
import { blockFields, capturedUrl } from '../indexing/describe-record.ts';
import { withRecord } from '../read-capture.ts';
import { currentName, OPEN_SUFFIX } from '../warc-files.ts';

/** By URL, time and digest. A revisit is indexed under its original's digest, whatever its own record says. */
function duplicateOf(db: Database, record: WarcRecord): CaptureRow | undefined {
  const url = capturedUrl(record);
  if (!url) return undefined;
  const sql = `${SELECT_CAPTURES} WHERE ${URL_IN_SPELLINGS} AND time_ms = ? AND (digest IS ? OR ? AND payload_id IS NOT NULL) LIMIT 1`;
  const digest = record.field('warc-payload-digest') ?? null;
  return db.get(sql, urlSpellings(db, url.href), record.timeMs, digest, Number(record.type === 'revisit'));
}

/** Takes a capture out of the index if its own record is missing or damaged, so that a backup can bring it back. */
async function dropIfUnreadable({ db, dir }: Collection, row: CaptureRow): Promise<boolean> {
  const { id, file } = row;
  const isReadable = await withRecord(dir, row, async (stored) => (await recordProblem(stored)) === null).catch(
    (error: unknown) => {
      if (codeOf(error)) throw error;
    },
  );
  if (isReadable) return false;
  db.run('DELETE FROM captures WHERE id = ?', id);
  db.run('DELETE FROM orphans WHERE capture_id = ?', id);
  // A missing file that comes back then differs from its index, and is read again.
  if (!existsSync(join(dir, currentName(dir, file)))) db.run('UPDATE files SET indexed_bytes = 0 WHERE name = ?', file);
  return true;
}

/** The id of the response that a request or metadata record belongs to. */
function responseIdOf(record: WarcRecord): string | undefined {
  if (record.type !== 'request' && record.type !== 'metadata') return undefined;
  return record.field('warc-refers-to') ?? record.field('warc-concurrent-to');
}

interface IndexedCapture {
  verdict: string;
  exit: string | null;
  payloadId: number | null;
}

/** What one WARC file has that the collection lacks. It checks digests in a pass of its own, so that the copy can stream. */
export class ImportPlan {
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

  private readonly db: Database;

  constructor(private readonly collection: Collection) {
    this.db = collection.db;
  }

  get hasChanges(): boolean {
    const changes = this.newIds.size + this.relabelledIds.size + this.undescribedIds.size;
    return changes > 0 || (this.duplicates === 0 && this.otherRecords > 0);
  }

  isWanted(record: WarcRecord): boolean {
    const id = responseIdOf(record);
    if (id === undefined) return !duplicateOf(this.db, record);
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
    const duplicate = duplicateOf(this.db, record);
    const isReplaced = duplicate !== undefined && isSound && (await dropIfUnreadable(this.collection, duplicate));
    this.replaced += Number(isReplaced);
    if (duplicate && !isReplaced) {
      this.duplicates++;
      this.knownIds.add(id);
    } else if (capturedUrl(record)) this.newIds.add(id);
    else if (record.type !== 'warcinfo' && record.type !== 'request') this.otherRecords++;
  }

  /** The capture already in the collection that this record is a verdict on, if it is one. */
  private describedBy(record: WarcRecord): IndexedCapture | undefined {
    const id = record.type === 'metadata' ? record.field('warc-refers-to') : undefined;
    if (id === undefined || this.newIds.has(id)) return undefined;
    // The + keeps SQLite to the index by URL, since many captures can share a time.
    const sql = `SELECT verdict, exit, payload_id AS payloadId FROM captures WHERE ${URL_IN_SPELLINGS} AND time_ms = ? ORDER BY +id DESC`;
    return this.db.get(sql, urlSpellings(this.db, record.url), record.timeMs);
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
