import { parseFields } from '../archive/http-head.ts';
import { parseResponse, readUpTo } from '../archive/stored-response.ts';
import { recordProblem } from '../archive/verify.ts';
import { scanWarc, type WarcRecord } from '../archive/warc-reader.ts';
import { isArchived, previousCaptureEnd } from '../collection/capture-queries.ts';
import type { Collection } from '../collection/collection.ts';
import { inspectStored, readDecoded, withRecord } from '../collection/read-capture.ts';
import { documentOf, readRendering, readRenderingNotes, renderingOf } from '../collection/renderings.ts';
import { referrerChain } from '../collection/urls.ts';
import { openWarc } from '../collection/warc-files.ts';
import { inspect } from '../inspect/inspect.ts';
import { type Inspection, inspectJob } from '../inspect/job.ts';
import { visibleText } from '../inspect/text.ts';
import { messageOf } from '../protocol/errors.ts';
import { type HeaderList, headerValue } from '../protocol/headers.ts';
import type { Input, Output } from '../protocol/requests.ts';
import type { CaptureRow } from '../protocol/rows.ts';
import { defaultSettings } from '../protocol/settings.ts';
import { requireCapture } from './choose-capture.ts';

const MAX_SOURCE_BYTES = 1024 * 1024;
const MAX_HEAD_BYTES = 65_536;
const MAX_LINKS = 2000;
/** A capture's other records lie near it, though other captures may have been written in between. */
const NEIGHBOUR_RECORDS = 1000;
const TEXT_TYPE = /^text\/|json|xml|javascript/;

type Detail = Output<'inspectCapture'>;
type Content = Pick<Detail, 'source' | 'text' | 'links' | 'rendering'>;
const NO_CONTENT: Content = { source: null, text: null, links: [], rendering: null };
const MORE = '\n… This is the first megabyte; "andante cat" prints it all.';

/** The capture's request and metadata records, which the index does not point to. */
async function relatedRecords(
  { db, dir }: Collection,
  capture: CaptureRow,
  own: WarcRecord,
): Promise<{ request?: string; metadata?: string }> {
  const [ownId, partnerId] = [own.field('warc-record-id'), own.field('warc-concurrent-to')];
  const found: { request?: string; metadata?: string } = {};
  using source = openWarc(dir, capture.file, 262_144);
  const visit = async (record: WarcRecord): Promise<void> => {
    const { type } = record;
    if (type !== 'request' && type !== 'metadata') return;
    const links = [record.field('warc-concurrent-to'), record.field('warc-refers-to')];
    if (!links.includes(ownId) && record.field('warc-record-id') !== partnerId) return;
    found[type] = (await readUpTo(record.block(), MAX_HEAD_BYTES)).bytes.toString('utf8');
  };
  let records = 0;
  for await (const { offset } of scanWarc(source, previousCaptureEnd(db, capture), visit)) {
    const isComplete = found.request && (found.metadata || capture.run === null);
    if (isComplete || ++records > NEIGHBOUR_RECORDS || offset > capture.offset + capture.length + 32_000_000) break;
  }
  return found;
}

function listLinks({ db }: Collection, { links }: Inspection): Content['links'] {
  return Object.entries({ page: links.pages, requisite: links.requisites, sitemap: links.sitemaps }).flatMap(
    ([kind, urls]) => urls.slice(0, MAX_LINKS).map((url) => ({ url, kind, isArchived: isArchived(db, url) })),
  );
}

async function readResponse(collection: Collection, capture: CaptureRow): Promise<Content> {
  if (!TEXT_TYPE.test(capture.mime)) return NO_CONTENT;
  const { text, isCut } = await readDecoded(collection.dir, capture, MAX_SOURCE_BYTES);
  const source = text();
  const { inspection } = await inspectStored(collection.dir, capture, capture, defaultSettings(), inspect);
  const more = isCut ? MORE : '';
  return {
    source: source + more,
    text: capture.mime.includes('html') ? visibleText(source) + more : null,
    links: listLinks(collection, inspection),
    rendering: null,
  };
}

/** The source is the response's. The text and the links are the DOM's, where there is one. */
async function readContent(collection: Collection, capture: CaptureRow, document: CaptureRow): Promise<Content> {
  const { db, dir } = collection;
  const plain = await readResponse(collection, document);
  const row = renderingOf(db, capture.id);
  const body = row && (await readRendering(dir, row, 'dom'));
  if (!row || !body) return plain;
  const headers: HeaderList = [['Content-Type', 'text/html; charset=utf-8']];
  const response = { url: document.url, kind: 'page' as const, status: 200, headers, body, partial: false };
  const { notes, requested } = await readRenderingNotes(dir, row);
  const more = body.length > MAX_SOURCE_BYTES ? MORE.replace('cat', 'cat --rendered') : '';
  const dom = body.toString('utf8', 0, MAX_SOURCE_BYTES) + more;
  return {
    source: plain.source,
    text: visibleText(body.toString()).slice(0, MAX_SOURCE_BYTES),
    links: listLinks(collection, await inspect(inspectJob(response, capture.target, defaultSettings()))),
    rendering: { dom, notes, requests: requested.length },
  };
}

/** Null if it was not taken. An imported file may hold anything, and the monitor decodes nothing but JPEG. */
export async function readPicture({ db, dir }: Collection, { id, size }: Input<'picture'>): Promise<Output<'picture'>> {
  const row = renderingOf(db, id);
  const bytes = row && (await readRendering(dir, row, size));
  return bytes?.toString('hex', 0, 3) === 'ffd8ff' ? { jpeg: new Uint8Array(bytes) } : null;
}

export async function describeCapture(collection: Collection, id: number): Promise<Detail> {
  const { db, dir } = collection;
  const capture = requireCapture(collection, id);
  const damage = await withRecord(dir, capture, recordProblem).catch(messageOf);
  // A route was never requested, so its exchange is its document's.
  const document = documentOf(db, capture) ?? capture;
  const own = await withRecord(dir, document, async (record) => ({
    record,
    head: (await parseResponse(record))?.headBytes,
  }));
  const { request, metadata } = await relatedRecords(collection, document, own.record);
  const facts = parseFields(metadata?.split('\n') ?? []);
  const referrers = capture.run === null ? [] : referrerChain(db, capture.run, capture.url);
  const recorded = headerValue(facts, 'referrer');
  const body = await readContent(collection, capture, document).then(
    (read) => ({ ...read, problem: null }),
    (error: unknown) => ({ ...NO_CONTENT, problem: `This body cannot be read: ${messageOf(error)}` }),
  );
  return {
    ...body,
    damage,
    requestHead: request ?? null,
    responseHead: own.head?.toString('latin1') ?? '',
    address: own.record.field('warc-ip-address') ?? null,
    exit: [headerValue(facts, 'exit'), headerValue(facts, 'exit-country')].filter(Boolean).join(', ') || null,
    referrers: referrers.length === 0 && recorded ? [recorded] : referrers,
  };
}
