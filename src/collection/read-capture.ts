import { type RecordAddress, readUpTo, type StoredResponse, withResponse } from '../archive/stored-response.ts';
import { decodeStream } from '../inspect/decode.ts';
import { bytesToInspect, inspectJob } from '../inspect/job.ts';
import type { Inspection, InspectJob } from '../inspect/types.ts';
import type { HeaderList } from '../protocol/headers.ts';
import type { CaptureRow } from '../protocol/rows.ts';
import type { Settings } from '../protocol/settings.ts';
import type { UrlKind } from '../protocol/url.ts';

/** Inspects a response that is already in the archive, just as the crawl would have. */
export function inspectStored(
  dir: string,
  address: RecordAddress,
  { kind, target }: { kind: UrlKind; target: string },
  settings: Settings,
  inspect: (job: InspectJob) => Promise<Inspection>,
): Promise<{ inspection: Inspection; response: StoredResponse }> {
  return withResponse(dir, address, async (response) => {
    const { url } = response.record;
    const { status, headers } = response.head;
    const { bytes, isCut } = await readUpTo(response.body, bytesToInspect(url, kind, headers, settings));
    const partial = isCut || response.payloadRecord.field('warc-truncated') !== undefined;
    const job = inspectJob({ url, kind, status, headers, body: bytes, partial }, target, settings);
    return { inspection: await inspect(job), response };
  });
}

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
