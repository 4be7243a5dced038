import { eachCapture } from '../../collection/capture-index.ts';
import type { Database } from '../../collection/database.ts';
import { browserSpelling } from '../../protocol/url.ts';
import type { CommittedFile } from './committed-files.ts';
import { REPLAYS_ELSEWHERE } from './replay-index.ts';

const CHUNK_CHARS = 65_536;

/** A WACZ's pages.jsonl. It lists the good pages that are in the index, so no replay tool offers a challenge as the page. */
export function* pagesList(db: Database, files: CommittedFile[], outranked: Set<number>): Generator<Buffer> {
  const committedBytes = new Map(files.map(({ name, bytes }) => [name, bytes]));
  let text = `${JSON.stringify({ format: 'json-pages-1.0', id: 'pages', title: 'All Pages' })}\n`;
  for (const capture of eachCapture(db, `kind = 'page' AND verdict = 'ok' AND ${REPLAYS_ELSEWHERE}`)) {
    const { id, timeMs, title, file, offset } = capture;
    if (offset >= (committedBytes.get(file) ?? 0) || outranked.has(id)) continue;
    const url = browserSpelling(capture.url);
    text += `${JSON.stringify({ id: String(id), url, ts: new Date(timeMs).toISOString(), title: title || url })}\n`;
    if (text.length < CHUNK_CHARS) continue;
    yield Buffer.from(text);
    text = '';
  }
  yield Buffer.from(text);
}
