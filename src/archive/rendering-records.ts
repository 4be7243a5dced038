// What a browser made of a page, as WARC records beside the response that it was made from.
import { promisify } from 'node:util';
import { gzip } from 'node:zlib';
import { isRouteUrl } from '../protocol/url.ts';
import { digestOf } from './digest.ts';
import { formatFields, newRecordId, recordBytes, smallRecord, type WarcFields } from './records.ts';
import type { WarcRecord } from './warc-reader.ts';

export interface Rendering {
  /** With its `#/` or `#!` route, if it has one. */
  url: string;
  timeMs: number;
  html: string;
  /** Both are JPEG. */
  screenshot: Uint8Array | null;
  thumbnail: Uint8Array | null;
  /** Such as "A WebSocket to ws://… was blocked". */
  notes: string[];
  /** The URLs that the page asked for and got. */
  requested: string[];
}

export type RenderingPart = 'dom' | 'screenshot' | 'thumbnail' | 'notes';

/** Which part of which page's rendering a record is. */
export interface PartIdentity {
  part: RenderingPart;
  url: string;
  /** The time of the page's capture: a route's is that of its rendering, and any other page's that of its document. */
  pageMs: number;
  documentMs: number;
}

/** The names that Browsertrix gives its pictures, and ReplayWeb.page looks for. */
const PICTURE_PREFIXES = { screenshot: 'urn:view:', thumbnail: 'urn:thumbnail:' } as const;

/** Each record names its page by itself, so that files can be indexed, merged and pruned in any order. */
export function partOf(record: WarcRecord): PartIdentity | null {
  const documentMs = Date.parse(record.field('andante-document-date') ?? '');
  if (Number.isNaN(documentMs)) return null;
  const picture = (['screenshot', 'thumbnail'] as const).find((name) => record.url.startsWith(PICTURE_PREFIXES[name]));
  const part = picture ?? (record.type === 'conversion' ? 'dom' : 'notes');
  const url = record.url.slice(picture ? PICTURE_PREFIXES[picture].length : 0);
  return { part, url, pageMs: isRouteUrl(url) ? record.timeMs : documentMs, documentMs };
}

interface RenderingRecords {
  /** The DOM comes last, so that the others are whole wherever it is. */
  members: [RenderingPart, Buffer][];
  dom: { recordId: string; digest: string; bytes: number };
}

export async function renderingRecords(
  { url, timeMs, html, notes, requested, ...pictures }: Rendering,
  document: { recordId: string; timeMs: number },
  links: { pages: string[]; requisites: string[] },
): Promise<RenderingRecords> {
  const block = Buffer.from(html);
  const dom = { recordId: newRecordId(), digest: digestOf(block), bytes: block.length };
  const head = (type: string, contentType: string, uri = url, id = newRecordId()): WarcFields => [
    ['WARC-Type', type],
    ['WARC-Record-ID', id],
    ['WARC-Date', new Date(timeMs).toISOString()],
    ['WARC-Target-URI', uri],
    ['Andante-Document-Date', new Date(document.timeMs).toISOString()],
    ['Content-Type', contentType],
  ];
  const deflated = (fields: WarcFields, bytes: Buffer): Promise<Buffer> =>
    promisify(gzip)(recordBytes(fields, bytes), { level: 4 });

  const lists = { note: notes, requested, link: links.pages, requisite: links.requisites };
  const facts = Object.entries(lists).flatMap(([name, values]): WarcFields => values.map((value) => [name, value]));
  const notesHead: WarcFields = [...head('metadata', 'application/warc-fields'), ['WARC-Refers-To', dom.recordId]];
  const members: RenderingRecords['members'] = [['notes', await deflated(notesHead, Buffer.from(formatFields(facts)))]];
  for (const part of ['thumbnail', 'screenshot'] as const) {
    if (!pictures[part]) continue;
    const jpeg = Buffer.from(pictures[part]);
    const fields = head('resource', 'image/jpeg', PICTURE_PREFIXES[part] + url);
    fields.push(['WARC-Concurrent-To', dom.recordId], ['WARC-Payload-Digest', digestOf(jpeg)]);
    members.push([part, smallRecord(fields, jpeg)]);
  }
  const domHead = head('conversion', 'text/html; charset=utf-8', url, dom.recordId);
  domHead.push(['WARC-Refers-To', document.recordId], ['WARC-Payload-Digest', dom.digest]);
  members.push(['dom', await deflated(domHead, block)]);
  return { members, dom };
}
