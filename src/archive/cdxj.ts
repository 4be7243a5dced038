import { mediaType } from '../inspect/mime.ts';
import { headerValue } from '../protocol/headers.ts';
import { finishDigest, newDigest } from './digest.ts';
import { indexKeys, type RequestQuery } from './request-query.ts';
import type { SeekableFile } from './seekable-file.ts';
import { parseResponse } from './stored-response.ts';
import { scanWarc, type WarcRecord } from './warc-reader.ts';

const INDEXED_TYPES = new Set(['response', 'revisit', 'resource']);

export interface CdxjEntry {
  timestamp: string;
  facts: { url: string; mime: string; status?: string; digest?: string } & Partial<RequestQuery>;
  filename: string;
  offset: number;
  length: number;
}

export const timestampOf = (timeMs: number): string => new Date(timeMs).toISOString().replace(/\D/g, '').slice(0, 14);

async function digestOfStream(body: AsyncIterable<Buffer>): Promise<string> {
  const hash = newDigest();
  for await (const bytes of body) hash.update(bytes);
  return finishDigest(hash);
}

async function summaryOf(record: WarcRecord): Promise<Pick<CdxjEntry, 'timestamp' | 'facts'> | null> {
  const { type, url } = record;
  const timeMs = Date.parse(record.field('warc-date') ?? '');
  if (!INDEXED_TYPES.has(type) || url === '' || Number.isNaN(timeMs)) return null;
  const response = type === 'response' ? await parseResponse(record) : null;
  const contentType = response ? headerValue(response.head.headers, 'content-type') : record.field('content-type');
  const body = type === 'resource' ? record.block() : response?.body;
  const digest = record.field('warc-payload-digest') ?? (body && (await digestOfStream(body)));
  const isRevisit = type === 'revisit';
  return {
    timestamp: timestampOf(timeMs),
    facts: {
      url,
      mime: isRevisit ? 'warc/revisit' : mediaType(contentType) || 'unk',
      status: isRevisit ? undefined : String(response?.head.status ?? 200),
      digest: digest?.replace(/^sha-?1:/i, ''),
    },
  };
}

/** As pywb writes it, without a line end. */
export function cdxjLine(
  { timestamp, facts, length, offset, filename }: CdxjEntry,
  key = indexKeys(facts.url, facts)[0],
): string {
  return `${key} ${timestamp} ${JSON.stringify({ ...facts, length: String(length), offset: String(offset), filename })}`;
}

/** What a WARC file gives an index, in the file's order. */
export async function* indexEntriesOf(
  source: SeekableFile,
  filename: string,
  onRecord: (offset: number) => Promise<void>,
  onDamage: (message: string) => void,
): AsyncGenerator<CdxjEntry> {
  let sharedOffset = -1;
  for await (const scanned of scanWarc(source, 0, summaryOf)) {
    const { offset } = scanned;
    await onRecord(offset);
    if (scanned.damage) onDamage(`${filename} at offset ${offset}: ${scanned.damage.message}.`);
    else if (scanned.length === null) {
      if (offset !== sharedOffset) onDamage(`${filename} at offset ${offset}: several records share one gzip member.`);
      sharedOffset = offset;
    } else if (scanned.value) yield { ...scanned.value, filename, offset, length: scanned.length };
  }
}
