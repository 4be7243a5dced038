// A WACZ's index. Replay tools know no verdicts and take whatever is nearest in time, so it lists only the captures
// that Andante's own replay could choose.
import { gzipSync } from 'node:zlib';
import { cdxjLine, type IndexEntry } from '../../archive/cdxj.ts';
import { replayWebSurt, surt } from '../../archive/surt.ts';
import type { WaczEntry } from '../../archive/wacz-writer.ts';
import { eachCapture, LATEST_MS, NOT_THE_PAGE } from '../../collection/capture-index.ts';
import type { Collection } from '../../collection/collection.ts';
import type { Database } from '../../collection/database.ts';
import type { LineSorter } from '../../collection/line-sorter.ts';
import { browserSpelling } from '../../protocol/url.ts';
import { quality, rankedCaptures, resolveCaptures } from '../choose-capture.ts';
import type { CommittedFile } from './committed-files.ts';

const BLOCKS_NAME = 'index.cdx.gz';
/** ReplayWeb.page stores every line of each block that it opens, and of the list of blocks. */
const BLOCK_LINES = 256;
const MAX_BLOCK_LINES = 20_000;
/** ReplayWeb.page stores all of pages.jsonl before it shows a page, which for 50,000 took over a minute. */
const MAIN_LIST_PAGES = 1000;

/** A condition on captures. A 304 replays empty in pywb, and without its content type in ReplayWeb.page. */
export const REPLAYS_ELSEWHERE = `status != 304 AND payload_id IS NOT 0 AND coalesce(reason, '') NOT GLOB '${NOT_THE_PAGE}*'`;

/** The ids of captures that replay passes over for a better one of their URL, such as a 429 before its good retry. */
export async function outrankedCaptures(
  collection: Collection,
  files: CommittedFile[],
  checkpoint: () => Promise<void>,
): Promise<Set<number>> {
  const committedBytes = new Map(files.map(({ name, bytes }) => [name, bytes]));
  const outranked = new Set<number>();
  const sql = `SELECT url FROM captures WHERE url > ? AND (verdict != 'ok' OR truncated IS NOT NULL) ORDER BY url LIMIT 1`;
  for (let url: string | undefined = ''; ; await checkpoint()) {
    url = collection.db.get<{ url: string }>(sql, url)?.url;
    if (url === undefined) return outranked;
    const ranked = rankedCaptures(collection, url, LATEST_MS).filter(
      ({ file, offset }) => offset < (committedBytes.get(file) ?? 0),
    );
    const good = ranked.find(({ verdict }) => verdict === 'ok');
    const kept = [];
    for (const capture of ranked) {
      // A redirect may lead back, or to nothing good. One that cannot be read is reported by the scan of its file.
      const isDetour =
        good &&
        capture.verdict === 'redirect' &&
        (await resolveCaptures(collection, url, capture.timeMs).then(
          (chain) => chain === 'loop' || chain[0]?.id !== capture.id,
          () => true,
        ));
      if (isDetour || quality(capture) < quality(kept[0] ?? capture)) outranked.add(capture.id);
      else kept.push(capture);
    }
  }
}

/**
 * An entry's lines: none, or one for each key that a tool seeks it by. The spelling as stored stays beside the
 * browser's, because a revisit names its original by it.
 */
export function replayLines(db: Database, fileId: number, entry: IndexEntry, outranked: Set<number>): string[] {
  const sql = `SELECT id, ${REPLAYS_ELSEWHERE} AS replays FROM captures WHERE file_id = ? AND offset = ?`;
  const capture = db.get<{ id: number; replays: number }>(sql, fileId, entry.offset);
  if (capture && (!capture.replays || outranked.has(capture.id))) return [];
  return [...new Set([entry.facts.url, browserSpelling(entry.facts.url)])].flatMap((url) =>
    [...new Set([surt(url), replayWebSurt(url)])].map((key) =>
      cdxjLine({ ...entry, facts: { ...entry.facts, url } }, key),
    ),
  );
}

/**
 * For an image or script, ReplayWeb.page opens only the first seven blocks of its path, whatever its query. So only
 * pages that share a path are split over blocks.
 */
function mayStartBlock(line: string, previous: string): boolean {
  const pathOf = (text: string): string | undefined => text.split(/[? ]/, 1)[0];
  return pathOf(line) !== pathOf(previous) || line.includes('"mime":"text/html"');
}

function* blocksOf(sorter: LineSorter): Generator<string[]> {
  let block: string[] = [];
  for (const lines of sorter.pages()) {
    for (const line of lines) {
      if (block.length >= (mayStartBlock(line, block.at(-1) ?? '') ? BLOCK_LINES : MAX_BLOCK_LINES)) {
        yield block;
        block = [];
      }
      block.push(line);
    }
  }
  if (block.length > 0) yield block;
}

/** The lines as gzip members, then the list of those, so that a tool reads only the part of the index that it needs. */
export function blockedIndex(sorter: LineSorter): WaczEntry[] {
  let list = `!meta 0 ${JSON.stringify({ format: 'cdxj-gzip-1.0', filename: BLOCKS_NAME })}\n`;
  function* members(): Generator<Buffer> {
    let offset = 0;
    for (const block of blocksOf(sorter)) {
      const member = gzipSync(`${block.join('\n')}\n`);
      list += `${block[0]?.split(' ', 2).join(' ')} ${JSON.stringify({ offset, length: member.length })}\n`;
      offset += member.length;
      yield member;
    }
  }
  return [
    { path: `indexes/${BLOCKS_NAME}`, chunks: members },
    { path: 'indexes/index.idx', chunks: () => [Buffer.from(list)] },
  ];
}

const CHUNK_CHARS = 65_536;

/** The good pages that are in the index, so no replay tool offers a challenge as the page. */
function* pageLines(db: Database, files: CommittedFile[], outranked: Set<number>): Generator<string> {
  const committedBytes = new Map(files.map(({ name, bytes }) => [name, bytes]));
  for (const capture of eachCapture(db, `kind = 'page' AND verdict = 'ok' AND ${REPLAYS_ELSEWHERE}`)) {
    const { id, timeMs, title, file, offset } = capture;
    if (offset >= (committedBytes.get(file) ?? 0) || outranked.has(id)) continue;
    const url = browserSpelling(capture.url);
    yield `${JSON.stringify({ id: String(id), url, ts: new Date(timeMs).toISOString(), title: title || url })}\n`;
  }
}

/** A WACZ's pages.jsonl, and extraPages.jsonl if there are more pages than fit in it. */
export function pagesLists(db: Database, files: CommittedFile[], outranked: Set<number>): WaczEntry[] {
  const lines = pageLines(db, files, outranked);
  const first: string[] = [];
  let next = lines.next();
  for (; !next.done && first.length < MAIN_LIST_PAGES; next = lines.next()) first.push(next.value);
  const head = (id: string, title: string): string => `${JSON.stringify({ format: 'json-pages-1.0', id, title })}\n`;
  function* rest(): Generator<Buffer> {
    let text = head('extra-pages', 'More Pages') + next.value;
    for (const line of lines) {
      text += line;
      if (text.length < CHUNK_CHARS) continue;
      yield Buffer.from(text);
      text = '';
    }
    yield Buffer.from(text);
  }
  const main = { path: 'pages/pages.jsonl', chunks: () => [Buffer.from(head('pages', 'Pages') + first.join(''))] };
  return next.done ? [main] : [main, { path: 'pages/extraPages.jsonl', chunks: rest }];
}
