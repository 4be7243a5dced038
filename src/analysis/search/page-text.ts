import { readDecoded } from '../../collection/read-capture.ts';
import { decodeText } from '../../inspect/charset.ts';
import { visibleText } from '../../inspect/text.ts';
import { headerValue } from '../../protocol/headers.ts';
import type { CaptureRow } from '../../protocol/rows.ts';

const MAX_PAGE_BYTES = 16_000_000;

/** What a reader sees of a capture: a line for each block of HTML, and other text as it is. */
export async function pageText(dir: string, capture: CaptureRow): Promise<string> {
  const { bytes, headers } = await readDecoded(dir, capture, MAX_PAGE_BYTES);
  const text = decodeText(bytes, headerValue(headers, 'content-type'));
  return capture.mime.includes('html') ? visibleText(text) : text;
}
