import type { RevisitReference } from '../archive/revisit.ts';
import type { CaptureRow } from '../protocol/rows.ts';
import { browserSpelling } from '../protocol/url.ts';
import type { Verdict } from '../protocol/verdicts.ts';
import type { Database, SqlValue } from './database.ts';
import type { Location } from './warc-writer.ts';

export type NewCapture = Omit<
  CaptureRow,
  | 'id'
  | 'file'
  | 'offset'
  | 'length'
  | 'exit'
  | 'country'
  | 'method'
  | 'requestDigest'
  | `${'payload' | 'dom'}${string}`
> & {
  exit?: string | null;
  country?: string | null;
  method?: string;
  requestDigest?: string | null;
  location: Location;
  payloadId?: number | null;
};

/** The time to ask for to get the newest capture. */
export const LATEST_MS = 8.64e15;

/** How the reason begins for an imported capture that is only a part of an answer. Its verdict is `suspect`. */
export const NOT_THE_PAGE = 'Not the page itself: ';

/** The condition for a saved page, on the captures table under this alias. */
export const goodPageSql = (alias = 'c'): string => `${alias}.kind = 'page' AND ${alias}.verdict = 'ok'`;

export const isFullResponse = ({ reason }: CaptureRow): boolean => !reason?.startsWith(NOT_THE_PAGE);

const ofPayload = (column: string): string =>
  `iif(c.payload_id, (SELECT ${column} FROM main.captures p JOIN files pf ON pf.id = p.file_id WHERE p.id = c.payload_id), NULL)`;

/** Pairs the captures table, as `c`, with the records of its renderings, as `r`. */
export const PART_OF_CAPTURE = `r.page_url = c.url AND r.page_ms = c.time_ms AND c.method = 'GET'`;
export const JOIN_DOM = `LEFT JOIN rendering_parts r ON ${PART_OF_CAPTURE} AND r.part = 'dom'`;

export const SELECT_CAPTURES = `SELECT c.id, c.run_id AS run, url, target, kind, time_ms AS timeMs, status, verdict, reason,
  mime, title, bytes, digest, truncated, latency_ms AS latencyMs, exit, country, f.name AS file, offset, length,
  payload_id AS payloadId, ${ofPayload('pf.name')} AS payloadFile, ${ofPayload('p.offset')} AS payloadOffset,
  ${ofPayload('p.length')} AS payloadLength, method, request_digest AS requestDigest, dom_digest AS domDigest,
  (SELECT name FROM files WHERE id = part_file_id) AS domFile, part_offset AS domOffset, part_length AS domLength
  FROM captures c CROSS JOIN files f ON f.id = c.file_id ${JOIN_DOM}`;

export function indexCapture(db: Database, capture: NewCapture): number {
  const { run, url, target, kind, timeMs, status, verdict, reason, mime, title, bytes, digest, truncated } = capture;
  const { fileId, offset, length } = capture.location;
  const { latencyMs, payloadId = null, exit = null, country = null, method = 'GET', requestDigest = null } = capture;
  return db.run(
    `INSERT OR IGNORE INTO captures (run_id, url, target, kind, time_ms, status, verdict, reason, mime, title, bytes,
       digest, truncated, latency_ms, file_id, offset, length, payload_id, exit, country, method, request_digest)
     VALUES (${'?, '.repeat(21)}?)`,
    ...[run, url, target, kind, timeMs, status, verdict, reason, mime, title, bytes, digest, truncated],
    ...[latencyMs === null ? null : Math.round(latencyMs), fileId, offset, length, payloadId, exit, country],
    ...[method, requestDigest],
  ).id;
}

export function isIndexed(db: Database, { fileId, offset }: Location): boolean {
  return db.get('SELECT 1 FROM captures WHERE file_id = ? AND offset = ?', fileId, offset) !== undefined;
}

export function relabelCapture(db: Database, { fileId, offset }: Location, verdict: Verdict, reason: string): void {
  const sql = 'UPDATE captures SET verdict = ?, reason = ? WHERE file_id = ? AND offset = ?';
  db.run(sql, verdict, reason, fileId, offset);
}

export function captureById(db: Database, id: number): CaptureRow | undefined {
  return db.get(`${SELECT_CAPTURES} WHERE c.id = ?`, id);
}

export function capturesByIds(db: Database, ids: number[]): CaptureRow[] {
  return db.all(`${SELECT_CAPTURES} WHERE c.id IN (SELECT value FROM json_each(?)) ORDER BY c.id`, JSON.stringify(ids));
}

/** A condition on `url` that takes `urlSpellings` as its value. */
export const URL_IN_SPELLINGS = 'url IN (SELECT value FROM json_each(?))';

/** The spellings that a URL may be indexed under, as JSON. Andante 0.1 left `|` and `^` in a path as it found them. */
export function urlSpellings(db: Database, url: string): string {
  const [path = ''] = url.split('?', 1);
  const [start = '', ...pieces] = browserSpelling(path).split(/(?=%7C|%5E)/);
  // Each escape doubles the spellings, so those that begin no indexed URL are dropped on the way.
  const beginsUrl = (prefix: string): boolean =>
    db.get('SELECT 1 FROM captures WHERE url >= ? AND url < ? LIMIT 1', prefix, `${prefix}\x7f`) !== undefined;
  let spellings = [start];
  for (const piece of pieces) {
    const bare = piece.replace(/^.../, decodeURIComponent);
    spellings = spellings.flatMap((prefix) => [prefix + piece, prefix + bare]).filter(beginsUrl);
  }
  return JSON.stringify(spellings.map((spelling) => spelling + url.slice(path.length)));
}

/** The answers to one method at a URL, oldest first. */
export function capturesByRequest(db: Database, method: string, url: string): CaptureRow[] {
  const sql = `${SELECT_CAPTURES} WHERE ${URL_IN_SPELLINGS} AND method = ? ORDER BY time_ms, c.id`;
  return db.all(sql, urlSpellings(db, url), method);
}

export function capturesNotByGet(db: Database, url: string): CaptureRow[] {
  return db.all(`${SELECT_CAPTURES} WHERE url = ? AND method != 'GET'`, url);
}

/** The captures that stand for a URL, oldest first. */
export function capturesOf(db: Database, url: string): CaptureRow[] {
  return capturesByRequest(db, 'GET', url);
}

/** Every capture that meets `where`, oldest first, read a page at a time so that memory stays flat. */
export function eachCapture(db: Database, where = '1', ...values: SqlValue[]): Generator<CaptureRow> {
  return db.paged(`${SELECT_CAPTURES} WHERE (${where}) AND c.id > ? ORDER BY c.id`, values, 'id', 0);
}

/** The reason given for a revisit that has no body to show. */
export const ORPHAN_REASON = 'A revisit record whose original is not in this collection';

/** A revisit's original: by the stated URL and date, then by digest, and for a 304 by the URL's last good response. */
export function findOriginal(db: Database, reference: RevisitReference): CaptureRow | undefined {
  const { url, timeMs, refersToUrl, refersToMs, digest, isNotModified } = reference;
  const find = (where: string, ...values: SqlValue[]): CaptureRow | undefined =>
    db.get(
      `${SELECT_CAPTURES} WHERE payload_id IS NULL AND ${where} ORDER BY verdict = 'suspect', method != 'GET', time_ms <= ? DESC, time_ms DESC LIMIT 1`,
      ...values,
      timeMs,
    );
  const named = urlSpellings(db, refersToUrl ?? url);
  const findNamed = (where: string, ...values: SqlValue[]): CaptureRow | undefined =>
    find(`${URL_IN_SPELLINGS} AND ${where}`, named, ...values);
  // What the revisit does not state is NULL, which equals nothing.
  return (
    findNamed('time_ms = ? AND (? OR digest = ?)', refersToMs, Number(isNotModified), digest) ??
    findNamed('digest = ?', digest) ??
    findNamed('time_ms / 1000 = ?', refersToMs && Math.floor(refersToMs / 1000)) ??
    (isNotModified
      ? find(
          `${URL_IN_SPELLINGS} AND method = 'GET' AND verdict = 'ok' AND time_ms <= ?`,
          urlSpellings(db, url),
          timeMs,
        )
      : find('digest = ?', digest))
  );
}

/** A revisit whose original is gone must not pass for a good capture with an empty body. */
export function markOrphans(db: Database): void {
  db.run('UPDATE captures SET payload_id = 0 WHERE payload_id > 0 AND payload_id NOT IN (SELECT id FROM captures)');
  db.run(
    `UPDATE captures SET verdict = 'network-error', reason = ? WHERE payload_id = 0 AND verdict = 'ok'`,
    ORPHAN_REASON,
  );
}

/** The newest good capture of a URL outside this run. */
export function lastGoodCapture(db: Database, url: string, runId: number): CaptureRow | undefined {
  const sql = `${SELECT_CAPTURES} WHERE ${URL_IN_SPELLINGS} AND method = 'GET' AND verdict = 'ok' AND c.run_id IS NOT ?
    ORDER BY time_ms DESC, c.id DESC LIMIT 1`;
  return db.get(sql, urlSpellings(db, url), runId);
}

/** A run's last answer to a GET of this URL. */
export function newestInRun(db: Database, url: string, runId: number): CaptureRow | undefined {
  const sql = `${SELECT_CAPTURES} WHERE url = ? AND +c.run_id = ? AND method = 'GET' AND kind != 'probe' ORDER BY time_ms DESC, c.id DESC LIMIT 1`;
  return db.get(sql, url, runId);
}
