import { setImmediate as breathe } from 'node:timers/promises';
import { isSeenFrom, requireVantage, vantageSql } from '../../collection/capture-filter.ts';
import { captureById, capturesOf, SELECT_CAPTURES } from '../../collection/capture-index.ts';
import type { Collection } from '../../collection/collection.ts';
import type { Database } from '../../collection/database.ts';
import { readDecoded } from '../../collection/read-capture.ts';
import type { ExitFilter, PageChange, Sides } from '../../protocol/analysis.ts';
import { UsageError } from '../../protocol/errors.ts';
import type { CaptureRow } from '../../protocol/rows.ts';
import type { Verdict } from '../../protocol/verdicts.ts';
import { redirectOf } from '../choose-capture.ts';

export function pageChanges(collection: Collection, { by, before, after }: Sides): AsyncGenerator<PageChange> {
  return by === 'run'
    ? runChanges(collection, Number(before), Number(after))
    : vantageChanges(collection, { [by]: before }, { [by]: after });
}

/** All of `pageChanges`, as a list. */
export async function diffSides(collection: Collection, sides: Sides): Promise<PageChange[]> {
  const changes: PageChange[] = [];
  for await (const change of pageChanges(collection, sides)) changes.push(change);
  return changes;
}

const MAX_COMPARED_BYTES = 64_000_000;

/** Digests are of the bytes as sent, so those that differ may still hold the same page in another encoding. */
export async function isSameContent({ db, dir }: Collection, beforeId: number, afterId: number): Promise<boolean> {
  const [before, after] = [captureById(db, beforeId), captureById(db, afterId)];
  if (!before || !after) return false;
  if (before.digest !== null && before.digest === after.digest) return true;
  try {
    const old = await readDecoded(dir, before, MAX_COMPARED_BYTES);
    return !old.isCut && old.bytes.equals((await readDecoded(dir, after, MAX_COMPARED_BYTES)).bytes);
  } catch {
    // The digests are all that there is to go by.
    return false;
  }
}

const MAX_REFERRERS = 200;

interface Answer {
  id: number;
  status: number;
  verdict: string;
}

export const isNotFound = ({ status, verdict }: Answer): boolean =>
  verdict === 'client-error' && (status === 404 || status === 410);

/** A run's last answer for a URL that says something about the page, which a refusal or a failure does not. */
export function lastAnswer(db: Database, run: number, url: string): Answer | undefined {
  const sql = `SELECT id, status, verdict FROM captures WHERE url = ? AND run_id = ? AND kind != 'probe'
    ORDER BY time_ms DESC, id DESC`;
  return db
    .all<Answer>(sql, url, run)
    .find((answer) => answer.verdict === 'ok' || answer.verdict === 'redirect' || isNotFound(answer));
}

function referrerOf(db: Database, run: number, url: string): string | undefined {
  const sql = `SELECT r.url FROM urls u JOIN urls r ON r.id = u.referrer_id
    WHERE u.run_id = ? AND u.url = ? AND NOT u.is_seed ORDER BY u.errand LIMIT 1`;
  return db.get<{ url: string }>(sql, run, url)?.url;
}

/**
 * Whether `run` shows that nothing links any more to a URL that `knownInRun` had. It must have finished, and have read
 * the page that used to lead there: the pages behind a challenge, or behind a seed that was left out, are not gone.
 */
export function isUnlinked(db: Database, url: string, knownInRun: number, run: number): boolean {
  if (!db.get(`SELECT 1 FROM runs WHERE id = ? AND end_reason IN ('done', 'parked')`, run)) return false;
  let step: string | undefined = url;
  for (let hop = 0; step !== undefined && hop < MAX_REFERRERS; hop++) {
    if (db.get('SELECT 1 FROM urls WHERE run_id = ? AND url = ?', run, step)) {
      return hop > 0 && lastAnswer(db, run, step) !== undefined;
    }
    step = referrerOf(db, knownInRun, step);
  }
  return step !== undefined;
}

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

async function runChange(collection: Collection, pair: Pair, runs: [number, number]): Promise<PageChange | null> {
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
      const change = pair.isPage ? await runChange(collection, pair, [beforeRun, afterRun]) : null;
      if (change) yield change;
    }
    lastUrl = pairs.at(-1)?.url;
  }
}

const VANTAGE_WINDOW_URLS = 50;
/** What can depend on where a visitor is. A 429, a challenge or a failure tells only of the moment. */
const TELLING: Verdict[] = ['redirect', 'blocked', 'client-error'];

function answerFrom(captures: CaptureRow[], vantage: ExitFilter): CaptureRow | undefined {
  const seen = captures.filter((capture) => capture.kind !== 'probe' && isSeenFrom(capture, vantage));
  return seen.findLast(({ verdict }) => verdict === 'ok') ?? seen.findLast(({ verdict }) => TELLING.includes(verdict));
}

async function vantageChange(
  collection: Collection,
  before: CaptureRow | undefined,
  after: CaptureRow | undefined,
): Promise<PageChange['change'] | null> {
  const good = [before, after].filter((capture) => capture?.verdict === 'ok').length;
  if (!before || !after) return good === 0 ? null : before ? 'gone' : 'new';
  if (good === 2) return (await isSameContent(collection, before.id, after.id)) ? null : 'changed';
  if (before.verdict !== 'redirect' && after.verdict !== 'redirect') return good === 1 ? 'changed' : null;
  const isSameWay =
    before.verdict === after.verdict &&
    (await redirectOf(collection, before)) === (await redirectOf(collection, after));
  return isSameWay ? null : 'changed';
}

/** The pages that differ between two vantage points, or that only one has saved, in URL order. */
export async function* vantageChanges(
  collection: Collection,
  first: ExitFilter,
  second: ExitFilter,
): AsyncGenerator<PageChange> {
  const { db } = collection;
  for (const vantage of [first, second]) requireVantage(db, vantage);
  const [one, other] = [vantageSql(first), vantageSql(second)];
  const sql = `SELECT DISTINCT url FROM captures c WHERE url > ? AND kind = 'page' AND (${one.where} OR ${other.where})
    ORDER BY url LIMIT ${VANTAGE_WINDOW_URLS}`;
  for (let lastUrl: string | undefined = ''; lastUrl !== undefined; ) {
    const rows: { url: string }[] = db.all(sql, lastUrl, ...one.values, ...other.values);
    for (const { url } of rows) {
      const captures = capturesOf(db, url);
      const [before, after] = [answerFrom(captures, first), answerFrom(captures, second)];
      const change = await vantageChange(collection, before, after);
      if (change) yield { change, url, beforeId: before?.id ?? null, afterId: after?.id ?? null };
    }
    lastUrl = rows.at(-1)?.url;
    await breathe();
  }
}
