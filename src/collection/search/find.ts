import type { CaptureFilter } from '../../protocol/analysis.ts';
import { captureFilterSql } from '../capture-filter.ts';
import type { Collection } from '../collection.ts';
import { withSearchIndex } from './search-index.ts';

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
