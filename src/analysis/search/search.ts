import { setImmediate as breathe } from 'node:timers/promises';
import { filterSql } from '../../collection/capture-filter.ts';
import { captureById } from '../../collection/capture-index.ts';
import type { Collection } from '../../collection/collection.ts';
import type { Database } from '../../collection/database.ts';
import { pageText } from '../../collection/read-capture.ts';
import { withIndex } from '../../collection/search/search-index.ts';
import { parseQuery } from '../../collection/search/tokens.ts';
import type { CaptureFilter, SearchHit } from '../../protocol/analysis.ts';
import { snippetOf } from './snippet.ts';

const TITLE_WEIGHT = 5;

interface Found {
  id: number;
  total: number;
}

function find(
  index: Database,
  phrases: string[][],
  { where, values }: ReturnType<typeof filterSql>,
  offset: number,
  limit: number,
): Found[] {
  // Terms hold only letters and digits, so in quotes none of them can be FTS syntax.
  const match = phrases.map((terms) => `"${terms.join(' ')}"`).join(' ');
  // Verdicts are read from the collection, because a page can be relabelled after it was indexed.
  const sql = `
    WITH matches AS MATERIALIZED (
      SELECT rowid AS text_id, bm25(words, ${TITLE_WEIGHT}, 1) AS score FROM words WHERE words MATCH ?
    ), newest AS (
      SELECT c.id, score, max(time_ms) FROM matches CROSS JOIN pages USING (text_id)
      CROSS JOIN collection.captures c ON c.id = capture_id WHERE verdict = 'ok' AND ${where} GROUP BY url
    )
    SELECT id, count(*) OVER () AS total FROM newest ORDER BY score, id LIMIT ? OFFSET ?`;
  return index.all(sql, match, ...values, limit, offset);
}

/** Each URL's newest good capture that holds the text, best match first, among the pages indexed so far. */
export async function searchCaptures(
  { db, dir, visibleSql }: Collection,
  text: string,
  captureFilter: CaptureFilter,
  offset: number,
  limit: number,
): Promise<{ total: number; hits: SearchHit[] }> {
  const phrases = parseQuery(text);
  if (phrases.length === 0) return { total: 0, hits: [] };
  const { where, values } = filterSql(captureFilter);
  const filter = { where: `${where} AND ${visibleSql}`, values };
  const { found, total } = withIndex(dir, (index) => {
    // Attached only while reading: a transaction on the index would lock the collection too.
    index.run('ATTACH ? AS collection', db.path);
    try {
      const found = find(index, phrases, filter, offset, limit);
      const isPastEnd = found.length === 0 && (offset > 0 || limit === 0);
      return { found, total: (isPastEnd ? find(index, phrases, filter, 0, 1) : found)[0]?.total ?? 0 };
    } finally {
      index.exec('DETACH collection');
    }
  });
  const hits: SearchHit[] = [];
  for (const { id } of found) {
    const capture = captureById(db, id);
    if (!capture) continue;
    const texts = [await pageText(dir, capture).catch(() => ''), capture.title ?? ''];
    const snippets = texts.map((candidate) => snippetOf(candidate, phrases));
    hits.push({ capture, snippet: snippets.find((pieces) => pieces.some(({ isMatch }) => isMatch)) ?? [] });
    await breathe();
  }
  return { total, hits };
}
