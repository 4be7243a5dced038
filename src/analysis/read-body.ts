import { readUpTo, withResponse } from '../archive/stored-response.ts';
import { decodeStream } from '../inspect/decode.ts';
import type { CaptureRow } from '../protocol/rows.ts';
import type { HeaderList } from '../protocol/words.ts';

interface DecodedBody {
  headers: HeaderList;
  status: number;
  bytes: Buffer;
  isCut: boolean;
}

/** Throws when the body cannot be decoded: compressed bytes are never passed off as content. */
export function readDecoded(dir: string, capture: CaptureRow, maxBytes: number): Promise<DecodedBody> {
  return withResponse(dir, capture, async ({ head: { status, headers }, body }) => {
    const decoded = decodeStream(body, headers, { partial: capture.truncated !== null });
    return { status, headers, ...(await readUpTo(decoded, maxBytes)) };
  });
}
