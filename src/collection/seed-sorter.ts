import { setImmediate as nextTurn } from 'node:timers/promises';
import { isOnOrigin, originOf } from '../protocol/url.ts';
import { Database } from './database.ts';

/** A list of up to this many URLs is left as it is. A longer one is read so many at a time. */
const URLS_IN_MEMORY = 100_000;
const URLS_PER_BATCH = 5000;
/** With so many of one origin in a row, on average, a list is as good as grouped. */
const URLS_IN_A_ROW = 100;

/**
 * A seed list with each target's URLs together, in the order in which they were listed. Stored as they come, the rows
 * of a shuffled list would each cost a page of every index, and again a page of the table when robots.txt frees them.
 */
export async function* groupByTarget(
  batches: AsyncIterable<string[]> | Iterable<string[]>,
  targetOf: (url: string) => string,
): AsyncGenerator<{ urls: string[]; isLongList: boolean }> {
  let [held, heldUrls]: [string[][], number] = [[], 0];
  let file: Database | undefined;
  let isLongList = false;
  try {
    for await (const batch of batches) {
      for (let start = 0; start < batch.length; start += URLS_PER_BATCH) {
        held.push(batch.slice(start, start + URLS_PER_BATCH));
        heldUrls += Math.min(URLS_PER_BATCH, batch.length - start);
        if (heldUrls <= URLS_IN_MEMORY) continue;
        isLongList = true;
        if (!isGrouped(held)) file ??= openFile();
        if (file) store(file, held, targetOf);
        else for (const urls of held) yield { urls, isLongList };
        [held, heldUrls] = [[], 0];
        await nextTurn();
      }
    }
    if (file) store(file, held.splice(0), targetOf);
    for (const urls of file ? readBack(file) : held) yield { urls, isLongList };
  } finally {
    file?.close();
  }
}

function isGrouped(batches: string[][]): boolean {
  let [origin, changes] = [' ', 0];
  for (const url of batches.flat()) {
    if (isOnOrigin(url, origin)) continue;
    origin = originOf(url);
    if (++changes > URLS_IN_MEMORY / URLS_IN_A_ROW) return false;
  }
  return true;
}

/** A private file, which SQLite deletes however the process ends. */
function openFile(): Database {
  const file = new Database('');
  file.exec('PRAGMA journal_mode = OFF; CREATE TABLE parts (target TEXT, count INTEGER, urls TEXT); BEGIN');
  return file;
}

function store(file: Database, batches: string[][], targetOf: (url: string) => string): void {
  const [byTarget, byOrigin] = [new Map<string, string[]>(), new Map<string, string[]>()];
  for (const batch of batches) {
    for (const url of batch) {
      const origin = originOf(url);
      let urls = byOrigin.get(origin);
      if (!urls) {
        const target = targetOf(url);
        urls = byTarget.get(target) ?? [];
        byTarget.set(target, urls);
        byOrigin.set(origin, urls);
      }
      urls.push(url);
    }
  }
  for (const [target, urls] of byTarget) {
    for (let start = 0; start < urls.length; start += URLS_PER_BATCH) {
      const part = urls.slice(start, start + URLS_PER_BATCH);
      file.run('INSERT INTO parts VALUES (?, ?, ?)', target, part.length, part.join('\n'));
    }
  }
}

function* readBack(file: Database): Generator<string[]> {
  file.exec('CREATE TABLE places AS SELECT rowid AS part, count FROM parts ORDER BY target, rowid');
  const places = file.paged<{ id: number; count: number }>(
    'SELECT rowid AS id, count FROM places WHERE rowid > ? ORDER BY rowid',
    [],
    'id',
    0,
  );
  const select = `SELECT urls FROM places JOIN parts ON parts.rowid = part
    WHERE places.rowid > ? AND places.rowid <= ? ORDER BY places.rowid`;
  const read = (afterId: number, lastId: number): string[] =>
    file
      .all<{ urls: string }>(select, afterId, lastId)
      .map(({ urls }) => urls)
      .join('\n')
      .split('\n');
  let [afterId, lastId, urlCount] = [0, 0, 0];
  for (const { id, count } of places) {
    [lastId, urlCount] = [id, urlCount + count];
    if (urlCount < URLS_PER_BATCH) continue;
    yield read(afterId, lastId);
    [afterId, urlCount] = [lastId, 0];
  }
  if (urlCount > 0) yield read(afterId, lastId);
}
