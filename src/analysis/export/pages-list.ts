import { eachCapture } from '../../archive/capture-index.ts';
import type { Database } from '../../store/database.ts';
import type { CommittedFile } from './committed-files.ts';

const CHUNK_CHARS = 65_536;

/** A WACZ's pages.jsonl. Only good pages are listed, so that no replay tool offers a challenge as the page. */
export function* pagesList(db: Database, files: CommittedFile[]): Generator<Buffer> {
  const committedBytes = new Map(files.map(({ name, bytes }) => [name, bytes]));
  let text = `${JSON.stringify({ format: 'json-pages-1.0', id: 'pages', title: 'All Pages' })}\n`;
  for (const { id, url, timeMs, title, file, offset } of eachCapture(db, `kind = 'page' AND verdict = 'ok'`)) {
    if (offset >= (committedBytes.get(file) ?? 0)) continue;
    text += `${JSON.stringify({ id: String(id), url, ts: new Date(timeMs).toISOString(), title: title || url })}\n`;
    if (text.length < CHUNK_CHARS) continue;
    yield Buffer.from(text);
    text = '';
  }
  yield Buffer.from(text);
}
