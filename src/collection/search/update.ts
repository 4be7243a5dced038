import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { setImmediate as nextTurn } from 'node:timers/promises';
import type { Task } from '../../protocol/analysis.ts';
import type { CaptureRow } from '../../protocol/rows.ts';
import { captureById, goodPageSql, SELECT_CAPTURES } from '../capture-index.ts';
import type { Collection } from '../collection.ts';
import type { Database } from '../database.ts';
import { pageText } from '../read-capture.ts';
import { currentName } from '../warc-files.ts';
import { removeSearchIndex, withSearchIndex } from './search-index.ts';
import { termsOf } from './tokens.ts';

const STEP_PAGES = 500;
const STEP_CHARS = 4_000_000;
const IS_PENDING = `c.id > ? AND c.id <= ? AND ${goodPageSql()}
  AND (mime LIKE '%html%' OR mime IN ('text/plain', 'text/markdown'))`;

interface IndexStatus {
  done: number;
  total: number;
  /** Of the pages done, those whose body could not be read. */
  unreadable: number;
}

interface IndexProgress {
  /** Differs each time that the index is made anew. */
  generation: string;
  lastId: number;
  lastCapture: string;
  done: number;
  unreadable: number;
}

interface PageTerms {
  capture: CaptureRow;
  /** Null when the payload is indexed already, or cannot be read. */
  terms: string | null;
}

const payloadOf = ({ digest, mime, id }: CaptureRow): string => (digest ? `${digest} ${mime}` : String(id));
const identityOf = (capture?: CaptureRow): string => (capture ? `${capture.timeMs} ${capture.url}` : '');
const hasFile = (dir: string, name: string): boolean => existsSync(join(dir, currentName(dir, name)));

function textIdOf(index: Database, capture: CaptureRow): number | undefined {
  return index.get<{ id: number }>('SELECT id FROM texts WHERE payload = ?', payloadOf(capture))?.id;
}

function progressOf(index: Database): IndexProgress {
  const sql = 'SELECT generation, last_id AS lastId, last_capture AS lastCapture, done, unreadable FROM progress';
  const progress = index.get<IndexProgress>(sql);
  if (!progress) throw new Error('The search index is corrupt');
  return progress;
}

/** Whether it was built from other captures than these, or while a WARC file that is back was away. */
function isStale({ db, dir }: Collection, index: Database): boolean {
  const { lastId, lastCapture } = progressOf(index);
  if (identityOf(captureById(db, lastId)) !== lastCapture) return true;
  return index.all<{ name: string }>('SELECT name FROM missing_files').some(({ name }) => hasFile(dir, name));
}

async function readTerms(dir: string, captures: CaptureRow[], isDue: () => boolean): Promise<PageTerms[]> {
  const known = new Set(withSearchIndex(dir, (index) => captures.filter((capture) => textIdOf(index, capture))));
  const pages: PageTerms[] = [];
  let chars = 0;
  for (const capture of captures) {
    const text = known.has(capture) ? null : await pageText(dir, capture).catch(() => null);
    pages.push({ capture, terms: text === null ? null : termsOf(text).join(' ') });
    chars += text?.length ?? 0;
    await nextTurn();
    if (chars > STEP_CHARS || isDue()) break;
  }
  return pages;
}

function addPage(dir: string, index: Database, { capture, terms }: PageTerms): void {
  let textId = textIdOf(index, capture);
  if (textId === undefined && terms !== null) {
    textId = index.run('INSERT INTO texts (payload) VALUES (?)', payloadOf(capture)).id;
    const title = termsOf(capture.title ?? '').join(' ');
    index.run('INSERT INTO words (rowid, title, body) VALUES (?, ?, ?)', BigInt(textId), title, terms);
  }
  if (textId !== undefined) index.run('INSERT INTO pages VALUES (?, ?)', textId, capture.id);
  else {
    index.run('UPDATE progress SET unreadable = unreadable + 1');
    if (!hasFile(dir, capture.file)) index.run('INSERT OR IGNORE INTO missing_files VALUES (?)', capture.file);
  }
}

/** Adds nothing to an index that was removed meanwhile, and nothing that another process has added. */
function commit(dir: string, generation: string, pages: PageTerms[]): IndexProgress {
  return withSearchIndex(dir, (index) =>
    index.transaction(() => {
      const now = progressOf(index);
      const fresh = pages.filter(({ capture }) => capture.id > now.lastId);
      const last = fresh.at(-1)?.capture;
      if (now.generation !== generation || !last) return now;
      for (const page of fresh) addPage(dir, index, page);
      const sql = 'UPDATE progress SET last_id = ?, last_capture = ?, done = done + ?';
      index.run(sql, last.id, identityOf(last), fresh.length);
      return progressOf(index);
    }),
  );
}

/**
 * Indexes the good pages that were captured since the last call. With `budgetMs` it returns after about that long,
 * having done at least one page. When cancelled it keeps what it has done, and rejects with the signal's reason.
 */
export async function updateSearchIndex(
  collection: Collection,
  { signal, onProgress, budgetMs = Infinity }: Task & { budgetMs?: number } = {},
): Promise<IndexStatus> {
  const { db, dir } = collection;
  if (withSearchIndex(dir, (index) => isStale(collection, index))) removeSearchIndex(dir);
  let progress = withSearchIndex(dir, progressOf);
  // Fixed now, or a fast crawl would keep this from ever returning.
  const endId = db.lastId('captures');
  const countSql = `SELECT count(*) AS count FROM captures c WHERE ${IS_PENDING}`;
  const total = progress.done + (db.get<{ count: number }>(countSql, progress.lastId, endId)?.count ?? 0);
  const deadlineMs = performance.now() + budgetMs;
  const isDue = (): boolean => signal?.aborted === true || performance.now() >= deadlineMs;
  do {
    const sql = `${SELECT_CAPTURES} WHERE ${IS_PENDING} ORDER BY c.id LIMIT ${STEP_PAGES}`;
    const captures = db.all<CaptureRow>(sql, progress.lastId, endId);
    if (captures.length === 0) return { done: progress.done, total: progress.done, unreadable: progress.unreadable };
    progress = commit(dir, progress.generation, await readTerms(dir, captures, isDue));
    onProgress?.(progress.done, Math.max(total, progress.done));
    signal?.throwIfAborted();
  } while (!isDue());
  return { done: progress.done, total: Math.max(total, progress.done), unreadable: progress.unreadable };
}
