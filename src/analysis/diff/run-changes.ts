import { setImmediate as breathe } from 'node:timers/promises';
import { SELECT_CAPTURES } from '../../collection/capture-index.ts';
import type { Collection } from '../../collection/collection.ts';
import type { Database } from '../../collection/database.ts';
import type { PageChange } from '../../protocol/analysis.ts';
import { UsageError } from '../../protocol/errors.ts';
import type { CaptureRow } from '../../protocol/rows.ts';
import { isNotFound, isUnlinked, lastAnswer } from './absence.ts';
import { isSameContent } from './same-content.ts';

const WINDOW_URLS = 1000;

/** A URL with its last good capture in each run. */
interface Pair {
  url: string;
  beforeId: number | null;
  afterId: number | null;
  isPage: number | null;
  digests: number;
}

const PAIRS = `
  SELECT url, max(id) FILTER (WHERE run_id = ?1) AS beforeId, max(id) FILTER (WHERE run_id = ?2) AS afterId,
    max(kind = 'page') AS isPage, count(DISTINCT coalesce(digest, id)) AS digests
  FROM captures WHERE url > ?3 AND run_id IN (?1, ?2) AND verdict = 'ok' AND kind != 'probe'
  GROUP BY url ORDER BY url LIMIT ${WINDOW_URLS}`;

function checkRun(db: Database, run: number): void {
  if (db.get('SELECT 1 FROM runs WHERE id = ?', run)) return;
  if (db.get('SELECT 1 FROM captures WHERE run_id = ? LIMIT 1', run)) return;
  const last = db.lastId('runs');
  throw new UsageError(
    `There is no run ${run}. ${last ? `The last run is ${last}.` : 'Crawl into the collection first.'}`,
  );
}

/** A page that one run merely missed is not new in the next, if a run before had it. */
function lastKnownId(db: Database, url: string, beforeRun: number, afterRun: number): number | null {
  if (beforeRun > afterRun || lastAnswer(db, beforeRun, url)) return null;
  const sql = `${SELECT_CAPTURES} WHERE url = ? AND c.run_id < ? AND (verdict = 'ok' OR status IN (404, 410))
    ORDER BY time_ms DESC LIMIT 1`;
  const known = db.get<CaptureRow>(sql, url, beforeRun);
  return known?.verdict === 'ok' && !isUnlinked(db, url, known.run ?? 0, beforeRun) ? known.id : null;
}

async function changeOf(collection: Collection, pair: Pair, runs: [number, number]): Promise<PageChange | null> {
  const { db } = collection;
  const { url, afterId } = pair;
  if (afterId === null) {
    const answer = lastAnswer(db, runs[1], url);
    if (answer?.verdict === 'ok' || (!answer && !isUnlinked(db, url, ...runs))) return null;
    const change = answer && !isNotFound(answer) ? 'changed' : 'gone';
    return { change, url, beforeId: pair.beforeId, afterId: change === 'gone' ? null : (answer?.id ?? null) };
  }
  if (pair.beforeId !== null && pair.digests === 1) return null;
  const beforeId = pair.beforeId ?? lastKnownId(db, url, ...runs);
  if (beforeId === null) return { change: 'new', url, beforeId, afterId };
  return (await isSameContent(collection, beforeId, afterId)) ? null : { change: 'changed', url, beforeId, afterId };
}

/** The new, changed and gone pages between two runs, in URL order. A page that now redirects has changed. */
export async function* runChanges(
  collection: Collection,
  beforeRun: number,
  afterRun: number,
): AsyncGenerator<PageChange> {
  const { db } = collection;
  checkRun(db, beforeRun);
  checkRun(db, afterRun);
  for (let lastUrl: string | undefined = ''; lastUrl !== undefined; ) {
    const pairs: Pair[] = db.all(PAIRS, beforeRun, afterRun, lastUrl);
    for (const [index, pair] of pairs.entries()) {
      if (index % 50 === 0) await breathe();
      const change = pair.isPage ? await changeOf(collection, pair, [beforeRun, afterRun]) : null;
      if (change) yield change;
    }
    lastUrl = pairs.at(-1)?.url;
  }
}
