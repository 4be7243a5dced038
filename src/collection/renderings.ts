// The index of rendered pages, and reading their DOMs, pictures and notes.

import { WarcDamage } from '../archive/gzip-member.ts';
import { parseFields } from '../archive/http-head.ts';
import { type PartIdentity, partOf, type RenderingPart } from '../archive/rendering-records.ts';
import { readUpTo } from '../archive/stored-response.ts';
import type { Inspection } from '../inspect/job.ts';
import { type HeaderList, headerValues } from '../protocol/headers.ts';
import type { CaptureRow } from '../protocol/rows.ts';
import { isRouteUrl, withoutFragment } from '../protocol/url.ts';
import { capturesOf, PART_OF_CAPTURE } from './capture-index.ts';
import type { Collection } from './collection.ts';
import type { Database } from './database.ts';
import { type RecordAddress, withRecord } from './read-capture.ts';
import type { Location } from './warc-writer.ts';

export interface RenderingRow {
  captureId: number;
  url: string;
  dom: RecordAddress;
  screenshot: RecordAddress | null;
  thumbnail: RecordAddress | null;
  notes: RecordAddress | null;
}

/** Of two renderings of one capture, as after a crash, the later one counts. */
export function indexPart(
  db: Database,
  { part, url, pageMs, documentMs }: PartIdentity,
  { fileId, offset, length }: Location,
  dom?: Pick<CaptureRow, 'digest' | 'title'>,
): void {
  db.run(
    `INSERT OR REPLACE INTO rendering_parts (page_url, page_ms, part, document_ms, dom_digest, dom_title,
       part_file_id, part_offset, part_length) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)`,
    ...[url, pageMs, part, documentMs, dom?.digest ?? null, dom?.title ?? null, fileId, offset, length],
  );
}

/** Lists rendered pages under their DOMs' titles: all of them, or one. */
export function applyDomTitles(db: Database, captureId?: number): void {
  const sql = `UPDATE captures AS c SET title = r.dom_title FROM rendering_parts r
    WHERE ${PART_OF_CAPTURE} AND r.part = 'dom' AND r.dom_title != '' AND c.title IS NOT r.dom_title`;
  if (captureId === undefined) db.run(sql);
  else db.run(`${sql} AND c.id = ?`, captureId);
}

export const hasRenderings = (db: Database): boolean => db.get('SELECT 1 FROM rendering_parts LIMIT 1') !== undefined;

/** Where the index has this part of a page's rendering, if it does. */
export function findPart(
  db: Database,
  { url, pageMs, part }: PartIdentity,
): (RecordAddress & { id: number }) | undefined {
  const sql = `SELECT part_id AS id, f.name AS file, part_offset AS offset, part_length AS length
    FROM rendering_parts JOIN files f ON f.id = part_file_id WHERE page_url = ? AND page_ms = ? AND part = ?`;
  return db.get(sql, url, pageMs, part);
}

export function renderingOf(db: Database, captureId: number): RenderingRow | undefined {
  const parts = db.all<RecordAddress & { part: RenderingPart; pageUrl: string }>(
    `SELECT part, c.url AS pageUrl, f.name AS file, part_offset AS offset, part_length AS length FROM captures c
     JOIN rendering_parts r ON ${PART_OF_CAPTURE} JOIN files f ON f.id = part_file_id WHERE c.id = ?`,
    captureId,
  );
  const find = (name: RenderingPart): RecordAddress | null => {
    const found = parts.find(({ part }) => part === name);
    return found ? { file: found.file, offset: found.offset, length: found.length } : null;
  };
  const [dom, url] = [find('dom'), parts[0]?.pageUrl];
  if (!dom || !url) return undefined;
  return { captureId, url, dom, screenshot: find('screenshot'), thumbnail: find('thumbnail'), notes: find('notes') };
}

/** The DOM as UTF-8, or a picture as JPEG. Null for a picture that was not taken. */
export async function readRendering(dir: string, row: RenderingRow, part: RenderingPart): Promise<Buffer | null> {
  const address = row[part];
  if (!address) return null;
  return withRecord(dir, address, async (record) => {
    const stored = partOf(record);
    if (stored?.part !== part || stored.url !== row.url)
      throw new WarcDamage('another record is here than the index says; "andante reindex" repairs that');
    return (await readUpTo(record.block(), Infinity)).bytes;
  });
}

async function notedFields(dir: string, row: RenderingRow): Promise<HeaderList> {
  return parseFields((await readRendering(dir, row, 'notes'))?.toString().split('\n') ?? []);
}

/** Adds the links that the browser found. The DOM lacks those of frames, and of rows that a list has dropped again. */
export async function withRenderedLinks<Found extends Pick<Inspection, 'links'>>(
  { db, dir }: Pick<Collection, 'db' | 'dir'>,
  capture: CaptureRow,
  inspection: Found,
): Promise<Found> {
  const row = capture.domFile === null ? undefined : renderingOf(db, capture.id);
  if (!row) return inspection;
  const [fields, { links }] = [await notedFields(dir, row).catch(() => []), inspection];
  const pages = [...new Set([...links.pages, ...headerValues(fields, 'link')])];
  const requisites = [...new Set([...links.requisites, ...headerValues(fields, 'requisite')])];
  return { ...inspection, links: { ...links, pages, requisites } };
}

/** What was noted on a rendered page, and the URLs that it asked for and got. */
export async function readRenderingNotes(
  dir: string,
  row: RenderingRow,
): Promise<{ notes: string[]; requested: string[] }> {
  const fields = await notedFields(dir, row);
  return { notes: headerValues(fields, 'note'), requested: headerValues(fields, 'requested') };
}

/** The response that a page was made from: a route's document, if that is still there, and any other capture itself. */
export function documentOf(db: Database, capture: CaptureRow): CaptureRow | undefined {
  if (!isRouteUrl(capture.url)) return capture;
  const sql = `SELECT document_ms AS timeMs FROM rendering_parts WHERE page_url = ? AND page_ms = ? AND part = 'dom'`;
  const documentMs = db.get<{ timeMs: number }>(sql, capture.url, capture.timeMs)?.timeMs;
  return capturesOf(db, withoutFragment(capture.url)).findLast(({ timeMs }) => timeMs === documentMs);
}
