import { existsSync } from 'node:fs';
import { join } from 'node:path';
import type { CaptureFilter, Task } from '../../protocol/analysis.ts';
import type { CaptureRow } from '../../protocol/rows.ts';
import { captureById, goodPageSql, SELECT_CAPTURES } from '../capture-index.ts';
import { captureFilterSql } from '../capture-queries.ts';
import type { Collection } from '../collection.ts';
import type { Database } from '../database.ts';
import { removeDerivedIndexes, withDerivedIndex } from '../derived-index.ts';
import { goodPdfSql, isPdf, pageText } from '../read-capture.ts';
import { currentName } from '../warc-files.ts';
import { type PendingPage, payloadOf, type ReadPage, readTerms, TermsReader } from './page-terms.ts';
import { indexableText } from './tokens.ts';

// Captures with one payload share one text, so crawling an unchanged site again adds almost nothing.
// With many different words, FTS5's defaults take twice as long: its table of new terms is slow once it is large, and
// it merges segments by fours. Merging 128 at once holds a step up for some seconds in every 30,000 pages or so.
const SCHEMA = `
CREATE VIRTUAL TABLE words USING fts5(title, body, content = '', tokenize = 'ascii');
CREATE TABLE texts (id INTEGER PRIMARY KEY, payload TEXT NOT NULL UNIQUE, pdf_text TEXT);
CREATE TABLE pages (text_id INTEGER, capture_id INTEGER, PRIMARY KEY (text_id, capture_id)) WITHOUT ROWID;
CREATE INDEX pages_by_capture ON pages (capture_id);
CREATE TABLE missing_files (name TEXT PRIMARY KEY) WITHOUT ROWID;
CREATE TABLE progress (
  generation TEXT NOT NULL,
  last_id INTEGER NOT NULL DEFAULT 0,
  last_part_id INTEGER NOT NULL DEFAULT 0,
  last_capture TEXT NOT NULL DEFAULT '',
  done INTEGER NOT NULL DEFAULT 0,
  unreadable INTEGER NOT NULL DEFAULT 0
);
INSERT INTO progress (generation) VALUES (hex(randomblob(16)));
INSERT INTO words (words, rank) VALUES ('hashsize', 200000), ('automerge', 0), ('crisismerge', 128)`;
const SEARCH_INDEX = { name: 'search', version: 3, schema: SCHEMA } as const;

const withSearchIndex = <Result>(dir: string, use: (index: Database) => Result): Result =>
  withDerivedIndex(dir, SEARCH_INDEX, use);

const STEP_PAGES = 500;
/** The first steps are short, so that writing begins while the next pages are read. */
const STEP_CHARS = { first: 250_000, most: 4_000_000 };
/** For fewer pages or less time, starting threads takes longer than it saves. */
const THREADED = { minPages: 200, minBudgetMs: 5000 };
const IS_PENDING = `c.id > ? AND c.id <= ? AND ((${goodPdfSql('c')})
  OR (${goodPageSql()} AND (mime LIKE '%html%' OR mime IN ('text/plain', 'text/markdown'))))`;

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
  /** The last record of a rendering that was taken into account. */
  lastPartId: number;
  lastCapture: string;
  done: number;
  unreadable: number;
}

const identityOf = (capture?: CaptureRow): string => (capture ? `${capture.timeMs} ${capture.url}` : '');
const hasFile = (dir: string, name: string): boolean => existsSync(join(dir, currentName(dir, name)));

function textIdOf(index: Database, capture: CaptureRow): number | undefined {
  return index.get<{ id: number }>('SELECT id FROM texts WHERE payload = ?', payloadOf(capture))?.id;
}

function progressOf(index: Database): IndexProgress {
  const sql = `SELECT generation, last_id AS lastId, last_part_id AS lastPartId, last_capture AS lastCapture, done,
    unreadable FROM progress`;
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

/** The captures to index. Those whose payload is indexed already are not wanted. */
function* pendingCaptures({ db, dir }: Collection, afterId: number, endId: number): Generator<PendingPage> {
  const sql = `${SELECT_CAPTURES} WHERE ${IS_PENDING} ORDER BY c.id LIMIT ${STEP_PAGES}`;
  for (let captures = db.all<CaptureRow>(sql, afterId, endId); captures.length > 0; ) {
    const indexed = withSearchIndex(dir, (index) =>
      index.transaction(() => new Set(captures.filter((capture) => textIdOf(index, capture))), 'DEFERRED'),
    );
    for (const capture of captures) yield { capture, isWanted: !indexed.has(capture) };
    captures = db.all<CaptureRow>(sql, (captures.at(-1) as CaptureRow).id, endId);
  }
}

/** The pages for each commit. A step that is due ends at once. */
async function* steps(pages: AsyncIterable<ReadPage>, isDue: () => boolean): AsyncGenerator<ReadPage[]> {
  let step: ReadPage[] = [];
  let [chars, maxChars] = [0, STEP_CHARS.first];
  for await (const page of pages) {
    step.push(page);
    chars += page[1]?.terms.length ?? 0;
    if (step.length < STEP_PAGES && chars <= maxChars && !isDue()) continue;
    yield step;
    [step, chars, maxChars] = [[], 0, Math.min(STEP_CHARS.most, maxChars * 1.5)];
  }
  if (step.length > 0) yield step;
}

function addPage(dir: string, index: Database, [capture, read]: ReadPage): void {
  let textId = textIdOf(index, capture);
  if (textId === undefined && read) {
    textId = index.run('INSERT INTO texts (payload, pdf_text) VALUES (?, ?)', payloadOf(capture), read.pdfText).id;
    const title = indexableText(capture.title ?? '');
    index.run('INSERT INTO words (rowid, title, body) VALUES (?, ?, ?)', BigInt(textId), title, read.terms);
  }
  if (textId !== undefined) index.run('INSERT INTO pages VALUES (?, ?)', textId, capture.id);
  else {
    index.run('UPDATE progress SET unreadable = unreadable + 1');
    const file = capture.domFile ?? capture.file;
    if (!hasFile(dir, file)) index.run('INSERT OR IGNORE INTO missing_files VALUES (?)', file);
  }
}

/** Adds nothing to an index that was removed meanwhile, and nothing that another process has added. */
function commit(dir: string, generation: string, pages: ReadPage[]): IndexProgress {
  return withSearchIndex(dir, (index) =>
    index.transaction(() => {
      const now = progressOf(index);
      const fresh = pages.filter(([capture]) => capture.id > now.lastId);
      const last = fresh.at(-1)?.[0];
      if (now.generation !== generation || !last) return now;
      for (const page of fresh) addPage(dir, index, page);
      const sql = 'UPDATE progress SET last_id = ?, last_capture = ?, done = done + ?';
      index.run(sql, last.id, identityOf(last), fresh.length);
      return progressOf(index);
    }),
  );
}

/** A page is rendered some time after it is captured, so it may have been indexed by its response meanwhile. */
async function takeUpLateDoms({ db, dir }: Collection, progress: IndexProgress, signal?: AbortSignal): Promise<void> {
  const endPartId = db.get<{ id: number | null }>('SELECT max(part_id) AS id FROM rendering_parts')?.id ?? 0;
  if (endPartId === progress.lastPartId) return;
  const inSameIndex = (work: (index: Database) => void): void =>
    withSearchIndex(dir, (index) =>
      index.transaction(() => {
        if (progressOf(index).generation === progress.generation) work(index);
      }),
    );
  const sql = `${SELECT_CAPTURES} WHERE part_id > ? AND ${IS_PENDING} ORDER BY c.id`;
  for (const capture of db.all<CaptureRow>(sql, progress.lastPartId, 0, progress.lastId)) {
    const isIndexed = withSearchIndex(dir, (index) => textIdOf(index, capture)) !== undefined;
    const [read = null] = isIndexed ? [] : await readTerms({ dir, captures: [capture] });
    inSameIndex((index) => {
      index.run('DELETE FROM pages WHERE capture_id = ?', capture.id);
      addPage(dir, index, [capture, read]);
    });
    signal?.throwIfAborted();
  }
  inSameIndex((index) => index.run('UPDATE progress SET last_part_id = ?', endPartId));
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
  if (withSearchIndex(dir, (index) => isStale(collection, index))) removeDerivedIndexes(dir, ['search']);
  let progress = withSearchIndex(dir, progressOf);
  await takeUpLateDoms(collection, progress, signal);
  // Fixed now, or a fast crawl would keep this from ever returning.
  const endId = db.lastId('captures');
  const countSql = `SELECT count(*) AS count FROM captures c WHERE ${IS_PENDING}`;
  const total = progress.done + (db.get<{ count: number }>(countSql, progress.lastId, endId)?.count ?? 0);
  const deadlineMs = performance.now() + budgetMs;
  const isDue = (): boolean => signal?.aborted === true || performance.now() >= deadlineMs;
  await using reader = new TermsReader(
    dir,
    total - progress.done >= THREADED.minPages && budgetMs >= THREADED.minBudgetMs,
  );
  for (let isInStep = false; !isInStep; ) {
    isInStep = true;
    const { generation, lastId } = progress;
    for await (const step of steps(reader.read(pendingCaptures(collection, lastId, endId)), isDue)) {
      progress = commit(dir, generation, step);
      onProgress?.(progress.done, Math.max(total, progress.done));
      signal?.throwIfAborted();
      if (isDue())
        return { done: progress.done, total: Math.max(total, progress.done), unreadable: progress.unreadable };
      // Another process may have removed the index, or got ahead.
      isInStep = progress.generation === generation && progress.lastId === step.at(-1)?.[0].id;
      if (!isInStep) break;
    }
  }
  return { done: progress.done, total: progress.done, unreadable: progress.unreadable };
}

/** The text that a capture was indexed by. */
export async function indexedText(dir: string, capture: CaptureRow): Promise<string> {
  const sql = 'SELECT pdf_text AS text FROM texts WHERE payload = ?';
  const kept = isPdf(capture)
    ? withSearchIndex(dir, (index) => index.get<{ text: string }>(sql, payloadOf(capture)))
    : undefined;
  return kept?.text ?? pageText(dir, capture);
}

const TITLE_WEIGHT = 5;

/** The id of each URL's newest good capture that holds all of the phrases, best match first. */
export function findMatchingPages(
  { db, dir, visibleSql }: Collection,
  phrases: string[][],
  filter: CaptureFilter,
  offset: number,
  limit: number,
): { ids: number[]; total: number } {
  // Terms hold only letters and digits, so in quotes none of them can be FTS syntax.
  const match = phrases.map((terms) => `"${terms.join(' ')}"`).join(' ');
  const { where, values } = captureFilterSql(filter);
  // Verdicts are read from the collection, because a page can be relabelled after it was indexed.
  const sql = `
    WITH matches AS MATERIALIZED (
      SELECT rowid AS text_id, bm25(words, ${TITLE_WEIGHT}, 1) AS score FROM words WHERE words MATCH ?
    ), newest AS (
      SELECT c.id, score, max(time_ms) FROM matches CROSS JOIN pages USING (text_id)
      CROSS JOIN collection.captures c ON c.id = capture_id
      WHERE verdict = 'ok' AND ${where} AND ${visibleSql} GROUP BY url
    )
    SELECT id, count(*) OVER () AS total FROM newest ORDER BY score, id LIMIT ? OFFSET ?`;
  return withSearchIndex(dir, (index) => {
    // Attached only while reading: a transaction on the index would lock the collection too.
    index.run('ATTACH ? AS collection', db.path);
    try {
      const rows = index.all<{ id: number; total: number }>(sql, match, ...values, limit, offset);
      const isPastEnd = rows.length === 0 && (offset > 0 || limit === 0);
      const first = isPastEnd ? index.get<{ total: number }>(sql, match, ...values, 1, 0) : rows[0];
      return { ids: rows.map(({ id }) => id), total: first?.total ?? 0 };
    } finally {
      index.exec('DETACH collection');
    }
  });
}
