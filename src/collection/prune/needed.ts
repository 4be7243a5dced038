import type { CaptureRow } from '../../protocol/rows.ts';
import { eachCapture, URL_IN_SPELLINGS, urlSpellings } from '../capture-index.ts';
import type { Collection } from '../collection.ts';
import { documentOf, readRenderingNotes, renderingOf } from '../renderings.ts';

type Needed = Pick<CaptureRow, 'id' | 'url' | 'timeMs'>;

/**
 * The captures from before a time that the rendered pages after it were built from. A run fetches a shared script or
 * a route's document once, perhaps days before the last page that uses it.
 */
export async function neededCaptures({ db, dir }: Collection, beforeMs: number): Promise<Needed[]> {
  const needed = new Map<number, Needed>();
  const tried = new Set<string>();
  const isKept = `dom_digest IS NOT NULL AND time_ms >= ?1
    AND c.run_id IN (SELECT DISTINCT run_id FROM captures WHERE time_ms < ?1)`;
  const select = `SELECT id, url, time_ms AS timeMs FROM captures WHERE ${URL_IN_SPELLINGS} AND +run_id = ? AND +time_ms < ?`;
  const keepFor = async (page: CaptureRow): Promise<void> => {
    const rendering = renderingOf(db, page.id);
    // Notes that are damaged must not block a deletion for good.
    const notes = rendering && (await readRenderingNotes(dir, rendering).catch(() => null));
    for (const url of notes?.requested ?? []) {
      if (tried.has(`${page.run} ${url}`)) continue;
      tried.add(`${page.run} ${url}`);
      for (const row of db.all<Needed>(select, urlSpellings(db, url), page.run, beforeMs)) needed.set(row.id, row);
    }
  };
  for (const page of eachCapture(db, isKept, beforeMs)) {
    await keepFor(page);
    const document = documentOf(db, page);
    if (!document || document.timeMs >= beforeMs || needed.has(document.id)) continue;
    needed.set(document.id, document);
    await keepFor(document);
  }
  return [...needed.values()];
}
