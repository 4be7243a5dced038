// Which captures are to be deleted, and the retention policy. Nothing here changes a WARC file.

import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { partOf } from '../../archive/rendering-records.ts';
import type { WarcRecord } from '../../archive/warc-reader.ts';
import type { Pruning } from '../../protocol/analysis.ts';
import { codeOf, UsageError } from '../../protocol/errors.ts';
import type { CaptureRow } from '../../protocol/rows.ts';
import { browserSpelling, pageUrlOf } from '../../protocol/url.ts';
import { compileUrlPattern } from '../../settings/pattern.ts';
import { writeAtomically } from '../../system/files.ts';
import { capturesOf, eachCapture, LATEST_MS } from '../capture-index.ts';
import type { Collection } from '../collection.ts';
import type { Database } from '../database.ts';
import { readMeta, writeMeta } from '../meta.ts';
import { compareFiles } from '../repair.ts';

const DAY_MS = 86_400_000;
const MAX_EXAMPLES = 100;
/** A file of its own, since the database may be lost or restored, and no WARC file can bring the policy back. */
const POLICY_NAME = 'retention.json';

export interface PruneFilter {
  beforeMs: number;
  isByPattern: boolean;
  matches(url: string): boolean;
}

/** `newestMs` keeps a deletion that is finished later away from what was captured since it began. */
export function pruneFilter(
  { olderThanDays, match, newestMs = LATEST_MS }: Pruning & { newestMs?: number },
  nowMs: number,
): PruneFilter {
  if (olderThanDays === null && !match) throw new UsageError('Say what to delete: an age, a URL pattern or both.');
  const pattern = match ? compileUrlPattern(match) : null;
  return {
    beforeMs: olderThanDays === null ? newestMs + 1 : nowMs - olderThanDays * DAY_MS,
    isByPattern: pattern !== null,
    matches: (url) => !pattern || pattern.test(browserSpelling(url)),
  };
}

/** A pasted URL that the collection holds is meant letter for letter: as an expression, its `|` would take others too. */
export function withLiteralUrl(db: Database, pruning: Pruning): Pruning {
  const match = pruning.match ?? '';
  const url = /^https?:\/\/.*[|()[\]{}*+#]/i.test(match) ? browserSpelling(pageUrlOf(match)) : null;
  if (url === null || capturesOf(db, url).length === 0) return pruning;
  return { ...pruning, match: `^${url.replace(/[$()*+.?[\\\]^{|}]/g, '\\$&')}` };
}

/** Browser-based crawlers keep a page's text and screenshot under names such as urn:text:https://… */
const DERIVED_PREFIX = /^urn:[\w-]+:(?=https?:)/i;

/** The capture that a record goes or stays with. A rendering is later than its page's capture. */
export function ownerOf(record: WarcRecord): Pick<CaptureRow, 'url' | 'timeMs'> {
  return { url: pageUrlOf(record.url.replace(DERIVED_PREFIX, '')), timeMs: partOf(record)?.pageMs ?? record.timeMs };
}

export function* matchingCaptures(db: Database, filter: PruneFilter): Generator<CaptureRow> {
  for (const capture of eachCapture(db, 'time_ms < ?', filter.beforeMs)) if (filter.matches(capture.url)) yield capture;
}

export function previewPruning(
  db: Database,
  pruning: Pruning,
): { captures: number; bytes: number; examples: string[] } {
  const preview = { captures: 0, bytes: 0, examples: [] as string[] };
  for (const { url, timeMs, length } of matchingCaptures(db, pruneFilter(withLiteralUrl(db, pruning), Date.now()))) {
    preview.captures++;
    preview.bytes += length;
    if (preview.examples.length < MAX_EXAMPLES)
      preview.examples.push(`${new Date(timeMs).toISOString().slice(0, 10)}  ${url}`);
  }
  return preview;
}

/** Null keeps captures for good. */
export function retentionDays({ db, dir }: Collection): number | null {
  const path = join(dir, POLICY_NAME);
  try {
    // Checked by hand, since every command that reads would otherwise load zod.
    const { days } = JSON.parse(new TextDecoder().decode(readFileSync(path))) as { days: number | null };
    if (days === null || (Number.isFinite(days) && days > 0)) return days;
    throw new Error('No days');
  } catch (error) {
    if (codeOf(error) === 'ENOENT') return readMeta(db, 'retentionDays');
    if (codeOf(error)) throw error;
    throw new UsageError(`${path} should read {"days": 90}, or {"days": null} to keep all. Correct it, or delete it.`);
  }
}

export async function setRetentionDays({ db, dir }: Collection, days: number | null): Promise<void> {
  const pending = readMeta(db, 'pruning');
  // A deletion that the old policy left unfinished would take what the new one keeps.
  if (pending?.isPolicy && (days ?? Infinity) > (pending.olderThanDays ?? 0)) writeMeta(db, 'pruning', null);
  await writeAtomically(join(dir, POLICY_NAME), (file) => file.writeFile(`${JSON.stringify({ days })}\n`));
  writeMeta(db, 'retentionDays', null);
}

/** The time before which the policy keeps no capture. */
export function retentionCutoffMs(collection: Collection, nowMs = Date.now()): number {
  return nowMs - (retentionDays(collection) ?? Infinity) * DAY_MS;
}

/** The condition for captures that no deletion can reach: those in a missing file, and the bodies that they need. */
export function unreachableSql(collection: Collection): string {
  const missing = compareFiles(collection).missing.map(({ id }) => id);
  if (missing.length === 0) return '0';
  const needed = `SELECT payload_id FROM main.captures WHERE file_id IN (${missing}) AND payload_id > 0`;
  return `(file_id IN (${missing}) OR id IN (${needed}))`;
}

/** The deletion that the next writer owes: one that was interrupted, or else the retention policy's. */
export function pendingPruning(collection: Collection, nowMs: number): (Pruning & { nowMs: number }) | null {
  const [interrupted, olderThanDays] = [readMeta(collection.db, 'pruning'), retentionDays(collection)];
  if (interrupted || olderThanDays === null) return interrupted;
  const sql = `SELECT 1 FROM main.captures WHERE time_ms < ? AND NOT ${unreachableSql(collection)} LIMIT 1`;
  return collection.db.get(sql, nowMs - olderThanDays * DAY_MS) ? { olderThanDays, match: null, nowMs } : null;
}

/**
 * Has a reader's queries leave out what is past its time or half deleted, by a temporary view that stands in for the
 * captures table. Call it again whenever time has passed.
 */
export function hideDeleted(collection: Collection): void {
  const { db } = collection;
  const pruning = readMeta(db, 'pruning');
  const filter = pruning && pruneFilter(pruning, pruning.nowMs);
  const cutoffMs = Math.max(retentionCutoffMs(collection), filter && !filter.isByPattern ? filter.beforeMs : -1);
  const newest = db.get<{ ms: number | null }>(
    'SELECT max(time_ms) AS ms FROM main.captures WHERE time_ms < ?',
    cutoffMs,
  );
  const ids: number[] = [];
  if (filter?.isByPattern) {
    const select = 'SELECT id, url FROM main.captures WHERE +time_ms < ?';
    for (const { id, url } of db.each<{ id: number; url: string }>(select, filter.beforeMs))
      if (filter.matches(url)) ids.push(id);
  }
  const conditions = [newest?.ms != null && `+c.time_ms > ${newest.ms}`, ids.length > 0 && `c.id NOT IN (${ids})`];
  const visibleSql = conditions.filter(Boolean).join(' AND ') || '1';
  if (visibleSql === collection.visibleSql) return;
  collection.visibleSql = visibleSql;
  db.exec('DROP VIEW IF EXISTS temp.captures');
  if (visibleSql !== '1') db.exec(`CREATE TEMP VIEW captures AS SELECT * FROM main.captures c WHERE ${visibleSql}`);
}

export const DELETIONS_LOG = 'deletions.log';

/** A deleted page leaves no row behind, so after a deletion a missing row proves nothing. */
export const hasHadDeletion = (dir: string): boolean => existsSync(join(dir, DELETIONS_LOG));
