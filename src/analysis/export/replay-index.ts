// A WACZ's index. Replay tools know no verdicts and take whatever is nearest in time, so it lists only the captures
// that Andante's own replay could choose.

import { type CdxjEntry, cdxjLine } from '../../archive/cdxj.ts';
import { replayWebSurt, surt } from '../../archive/surt.ts';
import type { WaczEntry } from '../../archive/wacz-writer.ts';
import { LATEST_MS } from '../../collection/capture-index.ts';
import { eachReplayablePage, eachUrlWithBadCapture, replayStatusAt } from '../../collection/capture-queries.ts';
import type { Collection } from '../../collection/collection.ts';
import type { Database } from '../../collection/database.ts';
import type { FileRow } from '../../collection/repair.ts';
import { browserSpelling } from '../../protocol/url.ts';
import { quality, rankedCaptures, resolveCaptures } from '../choose-capture.ts';

/** ReplayWeb.page stores all of pages.jsonl before it shows a page, which for 50,000 took over a minute. */
const MAIN_LIST_PAGES = 1000;
const CHUNK_CHARS = 65_536;

/** The ids of captures that replay passes over for a better one of their URL, such as a 429 before its good retry. */
export async function outrankedCaptures(
  collection: Collection,
  files: FileRow[],
  yieldOrCancel: () => Promise<void>,
): Promise<Set<number>> {
  const committedBytes = new Map(files.map(({ name, indexedBytes }) => [name, indexedBytes]));
  const outranked = new Set<number>();
  for (const { url } of eachUrlWithBadCapture(collection.db)) {
    await yieldOrCancel();
    const ranked = rankedCaptures(collection, url, LATEST_MS).filter(
      ({ file, offset }) => offset < (committedBytes.get(file) ?? 0),
    );
    const good = ranked.find(({ verdict }) => verdict === 'ok');
    const kept = [];
    for (const capture of ranked) {
      // A redirect may lead back, or to nothing good. One that cannot be read is reported by the scan of its file.
      const isUselessRedirect =
        good &&
        capture.verdict === 'redirect' &&
        (await resolveCaptures(collection, url, capture.timeMs).then(
          (chain) => chain === 'loop' || chain[0]?.id !== capture.id,
          () => true,
        ));
      if (isUselessRedirect || quality(capture) < quality(kept[0] ?? capture)) outranked.add(capture.id);
      else kept.push(capture);
    }
  }
  return outranked;
}

/**
 * An entry's lines: none, or one for each key that a tool seeks it by. The spelling as stored stays beside the
 * browser's, because a revisit names its original by it.
 */
export function replayLines(db: Database, fileId: number, entry: CdxjEntry, outranked: Set<number>): string[] {
  const capture = replayStatusAt(db, fileId, entry.offset);
  if (capture && (!capture.isReplayable || outranked.has(capture.id))) return [];
  return [...new Set([entry.facts.url, browserSpelling(entry.facts.url)])].flatMap((url) =>
    [...new Set([surt(url), replayWebSurt(url)])].map((key) =>
      cdxjLine({ ...entry, facts: { ...entry.facts, url } }, key),
    ),
  );
}

/** The good pages that are in the index, so no replay tool offers a challenge as the page. */
function* pageLines(db: Database, files: FileRow[], outranked: Set<number>): Generator<string> {
  const committedBytes = new Map(files.map(({ name, indexedBytes }) => [name, indexedBytes]));
  for (const capture of eachReplayablePage(db)) {
    const { id, timeMs, title, file, offset } = capture;
    if (offset >= (committedBytes.get(file) ?? 0) || outranked.has(id)) continue;
    const url = browserSpelling(capture.url);
    yield JSON.stringify({ id: String(id), url, ts: new Date(timeMs).toISOString(), title: title || url });
  }
}

/** The lines of each list in turn, joined into chunks that are worth a write. */
export function* lineChunks(...lists: Iterable<string>[]): Generator<Buffer> {
  let text = '';
  for (const lines of lists) {
    for (const line of lines) {
      text += `${line}\n`;
      if (text.length < CHUNK_CHARS) continue;
      yield Buffer.from(text);
      text = '';
    }
  }
  yield Buffer.from(text);
}

/** A WACZ's pages.jsonl, and extraPages.jsonl if there are more pages than fit in it. */
export function pagesLists(db: Database, files: FileRow[], outranked: Set<number>): WaczEntry[] {
  const lines = pageLines(db, files, outranked);
  const first: string[] = [];
  let next = lines.next();
  for (; !next.done && first.length < MAIN_LIST_PAGES; next = lines.next()) first.push(next.value);
  const list = (name: string, id: string, title: string, ...pages: Iterable<string>[]): WaczEntry => ({
    path: `pages/${name}.jsonl`,
    chunks: () => lineChunks([JSON.stringify({ format: 'json-pages-1.0', id, title })], ...pages),
  });
  const main = list('pages', 'pages', 'Pages', first);
  return next.done ? [main] : [main, list('extraPages', 'extra-pages', 'More Pages', [next.value], lines)];
}
