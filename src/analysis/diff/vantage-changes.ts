import { setImmediate as breathe } from 'node:timers/promises';
import { capturesOf } from '../../collection/capture-index.ts';
import type { Collection } from '../../collection/collection.ts';
import type { ExitFilter, PageChange } from '../../protocol/analysis.ts';
import type { CaptureRow } from '../../protocol/rows.ts';
import type { Verdict } from '../../protocol/verdicts.ts';
import { redirectOf } from '../choose-capture.ts';
import { isSeenFrom, requireVantage, vantageSql } from '../vantage.ts';
import { isSameContent } from './same-content.ts';

const WINDOW_URLS = 50;
/** What can depend on where a visitor is. A 429, a challenge or a failure tells only of the moment. */
const TELLING: Verdict[] = ['redirect', 'blocked', 'client-error'];

function answerFrom(captures: CaptureRow[], vantage: ExitFilter): CaptureRow | undefined {
  const seen = captures.filter((capture) => capture.kind !== 'probe' && isSeenFrom(capture, vantage));
  return seen.findLast(({ verdict }) => verdict === 'ok') ?? seen.findLast(({ verdict }) => TELLING.includes(verdict));
}

async function changeOf(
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
    ORDER BY url LIMIT ${WINDOW_URLS}`;
  for (let lastUrl: string | undefined = ''; lastUrl !== undefined; ) {
    const rows: { url: string }[] = db.all(sql, lastUrl, ...one.values, ...other.values);
    for (const { url } of rows) {
      const captures = capturesOf(db, url);
      const [before, after] = [answerFrom(captures, first), answerFrom(captures, second)];
      const change = await changeOf(collection, before, after);
      if (change) yield { change, url, beforeId: before?.id ?? null, afterId: after?.id ?? null };
    }
    lastUrl = rows.at(-1)?.url;
    await breathe();
  }
}
