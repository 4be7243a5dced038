import { recordProblem, type WarcProblem } from '../../archive/verify.ts';
import type { NamedSource } from '../../archive/wacz-reader.ts';
import { scanWarc, type WarcRecord } from '../../archive/warc-reader.ts';
import { type HeaderList, headerValue } from '../../protocol/headers.ts';
import { URL_IN_SPELLINGS, urlSpellings } from '../capture-index.ts';
import type { Database } from '../database.ts';
import { blockFields, capturedUrl } from '../indexing/describe-record.ts';
import { OPEN_SUFFIX } from '../warc-files.ts';

/** By URL, time and digest. A revisit is indexed under its original's digest, whatever its own record says. */
function isDuplicate(db: Database, record: WarcRecord): boolean {
  const url = capturedUrl(record);
  if (!url) return false;
  const sql = `SELECT 1 FROM captures WHERE ${URL_IN_SPELLINGS} AND time_ms = ? AND (digest IS ? OR ? AND payload_id IS NOT NULL) LIMIT 1`;
  const digest = record.field('warc-payload-digest') ?? null;
  return (
    db.get(sql, urlSpellings(db, url.href), record.timeMs, digest, Number(record.type === 'revisit')) !== undefined
  );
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
  /** The file was being written, and ends inside a record. */
  isTorn = false;
  private readonly newIds = new Set<string>();
  private readonly knownIds = new Set<string>();
  /** Indexed captures whose metadata came, or was superseded, after they were imported. */
  private readonly relabelledIds = new Set<string>();
  private readonly undescribedIds = new Set<string>();
  private unansweredId: string | undefined;
  private otherRecords = 0;

  constructor(private readonly db: Database) {}

  get hasChanges(): boolean {
    const changes = this.newIds.size + this.relabelledIds.size + this.undescribedIds.size;
    return changes > 0 || (this.duplicates === 0 && this.otherRecords > 0);
  }

  isWanted(record: WarcRecord): boolean {
    const id = responseIdOf(record);
    if (id === undefined) return !isDuplicate(this.db, record);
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
      else this.count(record);
      last = record;
    }
    if (this.isTorn) this.problems.pop();
    // It comes again with its response, if the writer lives to write that.
    const awaitedId = isOpen && last?.type === 'request' ? responseIdOf(last) : undefined;
    if (awaitedId !== undefined && !this.newIds.has(awaitedId)) this.unansweredId = awaitedId;
  }

  private count(record: WarcRecord): void {
    const id = record.field('warc-record-id') ?? '';
    if (isDuplicate(this.db, record)) {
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
