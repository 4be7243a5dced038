import type { WarcFields } from './records.ts';
import type { WarcRecord } from './warc-reader.ts';

const PROFILES = 'http://netpreserve.org/warc/1.1/revisit/';

/** The file in an export that only says again, for other tools, what the 304s in its other files say. */
export const RESTATED_NAME = 'restated-revisits.warc.gz';

/** The response whose payload a revisit stands for. */
export interface Original {
  recordId: string;
  url: string;
  timeMs: number;
  digest: string | null;
}

export function refersToFields({ recordId, url, timeMs }: Original): WarcFields {
  return [
    ['WARC-Refers-To', recordId],
    ['WARC-Refers-To-Target-URI', url],
    ['WARC-Refers-To-Date', new Date(timeMs).toISOString()],
  ];
}

export function revisitFields(original: Original, isNotModified: boolean): WarcFields {
  return [
    ['WARC-Profile', PROFILES + (isNotModified ? 'server-not-modified' : 'identical-payload-digest')],
    ...refersToFields(original),
    ['WARC-Payload-Digest', original.digest],
    ['WARC-Truncated', isNotModified ? null : 'length'],
  ];
}

export function originalOf(record: WarcRecord): Original {
  const digest = record.field('warc-payload-digest') ?? null;
  return { recordId: record.field('warc-record-id') ?? '', url: record.url, timeMs: record.timeMs, digest };
}

/** What a revisit record says of its original. Other tools leave out any of it. */
export interface RevisitReference {
  url: string;
  timeMs: number;
  refersToUrl: string | null;
  refersToMs: number | null;
  digest: string | null;
  isNotModified: boolean;
}

export function referenceOf(record: WarcRecord): RevisitReference {
  return {
    url: record.url,
    timeMs: record.timeMs,
    digest: record.field('warc-payload-digest') ?? null,
    refersToUrl: record.field('warc-refers-to-target-uri')?.replace(/^<(.*)>$/, '$1') ?? null,
    refersToMs: Date.parse(record.field('warc-refers-to-date') ?? '') || null,
    isNotModified: record.field('warc-profile')?.includes('server-not-modified') ?? false,
  };
}
