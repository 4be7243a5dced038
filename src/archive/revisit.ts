import { IS_SPELT, SELECT_CAPTURES, spellingsOf } from '../collection/capture-index.ts';
import type { Database, SqlValue } from '../collection/database.ts';
import type { CaptureRow } from '../protocol/rows.ts';
import type { Fields } from './records.ts';
import type { WarcRecord } from './warc-reader.ts';

const PROFILES = 'http://netpreserve.org/warc/1.1/revisit/';

/** The reason given for a revisit that has no body to show. */
export const ORPHAN_REASON = 'A revisit record whose original is not in this collection';

/** The response whose payload a revisit stands for. */
export interface Original {
  recordId: string;
  url: string;
  timeMs: number;
  digest: string | null;
}

export function refersToFields({ recordId, url, timeMs }: Original): Fields {
  return [
    ['WARC-Refers-To', recordId],
    ['WARC-Refers-To-Target-URI', url],
    ['WARC-Refers-To-Date', new Date(timeMs).toISOString()],
  ];
}

export function revisitFields(original: Original, isNotModified: boolean): Fields {
  return [
    ['WARC-Profile', PROFILES + (isNotModified ? 'server-not-modified' : 'identical-payload-digest')],
    ...refersToFields(original),
    ['WARC-Payload-Digest', original.digest],
    ['WARC-Truncated', isNotModified ? null : 'length'],
  ];
}

export function originalOf(record: WarcRecord): Original {
  const digest = record.field('warc-payload-digest') ?? null;
  return { recordId: record.field('warc-record-id') ?? '', url: record.url, timeMs: dateOf(record), digest };
}

export function dateOf(record: WarcRecord): number {
  return Date.parse(record.field('warc-date') ?? '') || 0;
}

/** What a revisit record says of its original. Other tools leave out any of it. */
export interface Reference {
  url: string;
  timeMs: number;
  refersToUrl: string | null;
  refersToMs: number | null;
  digest: string | null;
  isNotModified: boolean;
}

export function referenceOf(record: WarcRecord): Reference {
  return {
    url: record.url,
    timeMs: dateOf(record),
    digest: record.field('warc-payload-digest') ?? null,
    refersToUrl: record.field('warc-refers-to-target-uri')?.replace(/^<(.*)>$/, '$1') ?? null,
    refersToMs: Date.parse(record.field('warc-refers-to-date') ?? '') || null,
    isNotModified: record.field('warc-profile')?.includes('server-not-modified') ?? false,
  };
}

/** By the stated URL and date, then by digest, and for a 304 by the URL's last good response. */
export function findOriginal(db: Database, reference: Reference): CaptureRow | undefined {
  const { url, timeMs, refersToUrl, refersToMs, digest, isNotModified } = reference;
  const find = (where: string, ...values: SqlValue[]): CaptureRow | undefined =>
    db.get(
      `${SELECT_CAPTURES} WHERE payload_id IS NULL AND ${where} ORDER BY verdict = 'suspect', time_ms <= ? DESC, time_ms DESC LIMIT 1`,
      ...values,
      timeMs,
    );
  const named = spellingsOf(db, refersToUrl ?? url);
  return (
    (refersToMs === null
      ? undefined
      : find(`${IS_SPELT} AND time_ms = ? AND (? OR digest = ?)`, named, refersToMs, Number(isNotModified), digest)) ??
    find(`${IS_SPELT} AND digest = ?`, named, digest) ??
    (refersToMs === null
      ? undefined
      : find(`${IS_SPELT} AND time_ms / 1000 = ?`, named, Math.floor(refersToMs / 1000))) ??
    (isNotModified
      ? find(`${IS_SPELT} AND verdict = 'ok' AND time_ms <= ?`, spellingsOf(db, url), timeMs)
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
