import type { WarcRecord } from '../../archive/warc-reader.ts';
import { NOT_THE_PAGE } from '../capture-index.ts';
import type { Database } from '../database.ts';

const idOf = (record: WarcRecord): string => record.field('warc-record-id') ?? '';

/**
 * Pairs requests with captures while files are indexed, to find the captures that do not answer a GET. Either record
 * may come first, and either may name the other. Two that name nothing are paired if they are neighbours with one URL.
 */
export class RequestMatcher {
  private unpaired: WarcRecord | null = null;

  constructor(private readonly db: Database) {
    db.exec(`
      CREATE TEMP TABLE record_ids (record_id TEXT PRIMARY KEY, capture_id INTEGER, partner_id TEXT) WITHOUT ROWID;
      CREATE TEMP TABLE other_requests (record_id TEXT PRIMARY KEY, method TEXT, partner_id TEXT) WITHOUT ROWID`);
  }

  addCapture(record: WarcRecord, captureId: number): void {
    const partnerId = this.partnerIdOf(record);
    this.db.run('INSERT OR REPLACE INTO record_ids VALUES (?, ?, ?)', idOf(record), captureId, partnerId);
  }

  addRequest(record: WarcRecord, method: string): void {
    const partnerId = this.partnerIdOf(record);
    if (method !== 'GET')
      this.db.run('INSERT OR REPLACE INTO other_requests VALUES (?, ?, ?)', idOf(record), method, partnerId);
  }

  captureIdOf(recordId: string): number | null {
    return (
      this.db.get<{ id: number }>('SELECT capture_id AS id FROM record_ids WHERE record_id = ?', recordId)?.id ?? null
    );
  }

  /** Marks the captures that answer another method. */
  finish(): void {
    this.db.run(
      `UPDATE captures SET verdict = 'suspect', reason = ? || 'the answer to a request by ' || method || '.' FROM (
         SELECT capture_id, method FROM other_requests q JOIN record_ids r ON r.record_id = q.partner_id UNION
         SELECT capture_id, method FROM record_ids r JOIN other_requests q ON q.record_id = r.partner_id
       ) WHERE id = capture_id`,
      NOT_THE_PAGE,
    );
    this.db.exec('DROP TABLE record_ids; DROP TABLE other_requests');
  }

  private partnerIdOf(record: WarcRecord): string | null {
    const [named, previous] = [record.field('warc-concurrent-to'), this.unpaired];
    const isPair = previous?.url === record.url && (previous.type === 'request') !== (record.type === 'request');
    this.unpaired = named === undefined && !isPair ? record : null;
    return named ?? (isPair ? idOf(previous) : null);
  }
}
