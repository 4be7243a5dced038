import { WarcDamage } from '../archive/gzip-member.ts';
import { parseResponse, readUpTo, revisitHead, type StoredResponse } from '../archive/stored-response.ts';
import { surt } from '../archive/surt.ts';
import { recordAt, type WarcRecord } from '../archive/warc-reader.ts';
import { ByteCursor } from '../inspect/byte-cursor.ts';
import { decodeText } from '../inspect/charset.ts';
import { decodeBody, decodeStream } from '../inspect/decode.ts';
import { bytesToInspect, type Inspection, type InspectJob, inspectJob } from '../inspect/job.ts';
import { MAX_PDF_BYTES, pdfText } from '../inspect/pdf.ts';
import { visibleText } from '../inspect/text.ts';
import { formatBytes } from '../protocol/format.ts';
import { type HeaderList, headerValue } from '../protocol/headers.ts';
import type { CaptureRow } from '../protocol/rows.ts';
import type { Settings } from '../protocol/settings.ts';
import type { UrlKind } from '../protocol/url.ts';
import { openWarc } from './warc-files.ts';

/** If `url` is given, the record has to be of that URL. */
export type RecordAddress = Pick<CaptureRow, 'file' | 'offset' | 'length'> &
  Partial<Pick<CaptureRow, 'url' | 'payloadId' | 'payloadFile' | 'payloadOffset' | 'payloadLength'>>;

/** The record at an address, as it is stored. It is readable until `use` settles. */
export async function withRecord<Result>(
  dir: string,
  { file, offset, length, url }: RecordAddress,
  use: (record: WarcRecord) => Promise<Result>,
): Promise<Result> {
  using source = openWarc(dir, file, Math.min(length, 1024 * 1024));
  try {
    const record = await recordAt(source, offset, length);
    // The file may have been replaced since it was indexed, and another page must not pass for this one.
    if (url !== undefined && record.url !== url && surt(record.url) !== surt(url))
      throw new WarcDamage('another record is here than the index says; "andante reindex" repairs that');
    return await use(record);
  } catch (error) {
    throw error instanceof WarcDamage ? new Error(`${file} at offset ${offset}: ${error.message}.`) : error;
  }
}

/** The response at an address, with a revisit resolved to its body. It is readable until `use` settles. */
export function withResponse<Result>(
  dir: string,
  address: RecordAddress,
  use: (response: StoredResponse) => Promise<Result>,
): Promise<Result> {
  const { payloadId = null, payloadFile: file, payloadOffset, payloadLength } = address;
  return withRecord(dir, address, async (record) => {
    const own = await parseResponse(record);
    if (!file) {
      if (payloadId !== null) throw new WarcDamage("this revisit's original is not in the collection");
      if (!own) throw new WarcDamage('the record holds no HTTP response');
      return use(own);
    }
    return withResponse(dir, { file, offset: payloadOffset ?? 0, length: payloadLength ?? 0 }, (original) =>
      use({
        ...original,
        record,
        head: revisitHead(own?.head, original.head),
        headBytes: own?.headBytes ?? original.headBytes,
      }),
    );
  });
}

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

/** A capture with its DOM in the place of its response, if it was rendered. */
export function asRendered(capture: CaptureRow): CaptureRow {
  const { domFile: file, domOffset, domLength, domDigest: digest } = capture;
  if (file === null) return capture;
  const own = { payloadId: null, payloadFile: null, payloadOffset: null, payloadLength: null, truncated: null };
  return { ...capture, ...own, file, offset: domOffset ?? 0, length: domLength ?? 0, digest, mime: 'text/html' };
}

interface DecodedBody {
  headers: HeaderList;
  status: number;
  bytes: Buffer;
  isCut: boolean;
  /** The bytes read in the page's own character set. */
  text(): string;
}

/** A body up to this size is decoded in one call, which takes a third of the time of a stream. */
const MAX_WHOLE_BYTES = 1_000_000;

async function decodeUpTo(
  body: AsyncIterable<Buffer>,
  headers: HeaderList,
  maxBytes: number,
  partial: boolean,
): Promise<Pick<DecodedBody, 'bytes' | 'isCut'>> {
  await using cursor = new ByteCursor(body);
  const wholeBytes = Math.min(maxBytes, MAX_WHOLE_BYTES);
  const start = await cursor.peek(wholeBytes + 1);
  // What fails may only be too long, or be damaged past the part that is wanted.
  const bytes =
    start.length <= wholeBytes && (await decodeBody(start, headers, { maxBytes, partial }).catch(() => null));
  return bytes ? { bytes, isCut: false } : await readUpTo(decodeStream(cursor.rest(), headers, { partial }), maxBytes);
}

/** Throws when the body cannot be decoded: compressed bytes are never passed off as content. */
export function readDecoded(dir: string, capture: CaptureRow, maxBytes: number): Promise<DecodedBody> {
  return withResponse(dir, capture, async ({ head: { status, headers }, body }) => {
    const { bytes, isCut } = await decodeUpTo(body, headers, maxBytes, capture.truncated !== null);
    return { status, headers, bytes, isCut, text: () => decodeText(bytes, headerValue(headers, 'content-type')) };
  });
}

const TEMPLATE_TAG_OR_CODE = /<\/?template\b[^<>]*>|<(script|style)\b.*?(?:<\/\1|$)|<!--.*?(?:-->|$)/gis;

/** A shadow root is written as a template, whose content text and selectors pass over. This makes it its host's own. */
export function withShadowRootsInline(html: string): string {
  if (!html.includes('shadowrootmode')) return html;
  const areShadowRoots: boolean[] = [];
  return html.replace(TEMPLATE_TAG_OR_CODE, (markup) => {
    if (/^<\/template/i.test(markup)) return areShadowRoots.pop() ? '' : markup;
    if (!/^<template/i.test(markup)) return markup;
    areShadowRoots.push(/\sshadowrootmode\b/.test(markup));
    return areShadowRoots.at(-1) ? '' : markup;
  });
}

/** A PDF is often sent as a download of no particular type. */
export const isPdf = ({ mime, url }: Pick<CaptureRow, 'mime' | 'url'>): boolean =>
  /\/(x-)?pdf$/.test(mime) || (/octet-stream|download/.test(mime) && /\.pdf/i.test(url));

/** The same as `isPdf`, for a good capture under this alias. One that a page embeds is a requisite. */
export const goodPdfSql = (
  c: string,
): string => `${c}.verdict = 'ok' AND ${c}.kind IN ('page', 'requisite') AND ${c}.method = 'GET'
  AND (${c}.mime LIKE '%/pdf' OR ${c}.mime LIKE '%/x-pdf'
    OR ((${c}.mime LIKE '%octet-stream%' OR ${c}.mime LIKE '%download%') AND ${c}.url LIKE '%.pdf%'))`;

export const MAX_TEXT_BYTES = 16_000_000;

/** What a reader sees of a capture, by its DOM if it has one: a line for each block of HTML, a PDF's text, and other text as it is. */
export function pageText(dir: string, capture: CaptureRow): Promise<string> {
  return responseText(dir, asRendered(capture));
}

/** The same of the response alone. */
export async function responseText(dir: string, capture: CaptureRow): Promise<string> {
  if (isPdf(capture)) {
    const { bytes, isCut } = await readDecoded(dir, capture, MAX_PDF_BYTES);
    if (isCut) throw new Error(`The PDF is over ${formatBytes(MAX_PDF_BYTES)}, so its text is not read.`);
    return pdfText(bytes);
  }
  const text = (await readDecoded(dir, capture, MAX_TEXT_BYTES)).text();
  return capture.mime.includes('html') ? visibleText(withShadowRootsInline(text)) : text;
}
