import { ByteCursor } from '../inspect/byte-cursor.ts';
import { Dechunker } from './dechunker.ts';
import { digestCheck } from './digest.ts';
import { parseResponseHead, readHead } from './http-head.ts';
import type { SeekableFile } from './seekable-file.ts';
import { startsChunked } from './stored-response.ts';
import { scanWarc, type WarcRecord } from './warc-reader.ts';

export interface WarcProblem {
  file: string;
  offset: number;
  message: string;
}

export function describeWarcProblem({ file, offset, message }: WarcProblem): string {
  return `${file} at offset ${offset}: ${message}`;
}

export interface Verification {
  files: number;
  records: number;
  problems: WarcProblem[];
}

const REQUIRED_FIELDS = ['WARC-Type', 'WARC-Record-ID', 'WARC-Date'];

/** Writers disagree on whether the payload digest covers chunk framing, so either reading passes. */
async function payloadMatches(record: WarcRecord, block: ByteCursor): Promise<boolean> {
  const [stored, unframed] = [1, 2].map(() => digestCheck(record.field('warc-payload-digest')));
  if (!stored || !unframed || record.type === 'revisit' || record.field('warc-segment-number')) return true;
  const isHttp = /^application\/http/i.test(record.field('content-type') ?? '');
  const head = isHttp ? parseResponseHead((await readHead(block, 16_000_000)) ?? Buffer.alloc(0)) : null;
  let dechunker = head && (await startsChunked(head, block)) ? new Dechunker() : null;
  for await (const chunk of block.rest()) {
    stored.update(chunk);
    try {
      dechunker?.feed(chunk, (data) => unframed.update(data));
    } catch {
      dechunker = null;
    }
  }
  // The digest of a truncated record may be that of the whole payload.
  return stored.matches() || (dechunker !== null && unframed.matches()) || record.field('warc-truncated') !== undefined;
}

/** What is wrong with one record, reading its block to the end. */
export async function recordProblem(record: WarcRecord): Promise<string | null> {
  const missing = REQUIRED_FIELDS.find((name) => !record.field(name.toLowerCase()));
  if (missing) return `the record has no ${missing}`;
  const blockCheck = digestCheck(record.field('warc-block-digest'));
  const block = new ByteCursor(
    (async function* () {
      for await (const chunk of record.block()) {
        blockCheck?.update(chunk);
        yield chunk;
      }
    })(),
  );
  const payloadIsGood = await payloadMatches(record, block);
  for await (const _unread of block.rest());
  if (blockCheck && !blockCheck.matches()) return 'the block digest does not match';
  return payloadIsGood ? null : 'the payload digest does not match';
}

/** Adds one file's findings to `result`, and tells `onRecord` where each readable record is. */
export async function verifyWarc(
  source: SeekableFile,
  file: string,
  result: Verification,
  onRecord?: (offset: number, length: number | null) => unknown,
): Promise<void> {
  const report = (offset: number, message: string): number => result.problems.push({ file, offset, message });
  result.files++;
  if (source.size === 0) report(0, 'the file is empty');
  let reportedMemberOffset = -1;
  for await (const scanned of scanWarc(source, 0, recordProblem)) {
    const { offset } = scanned;
    const message = scanned.damage ? scanned.damage.message : scanned.value;
    if (message) report(offset, message);
    if (scanned.damage) continue;
    result.records++;
    await onRecord?.(offset, scanned.length);
    if (scanned.length === null && reportedMemberOffset !== offset) {
      reportedMemberOffset = offset;
      report(offset, 'several records share one gzip member, so they cannot be sought');
    }
  }
}
