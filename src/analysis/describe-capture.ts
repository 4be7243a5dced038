import { parseFields } from '../archive/http-head.ts';
import { parseResponse, readUpTo } from '../archive/stored-response.ts';
import { recordProblem } from '../archive/verify.ts';
import { scanWarc, type WarcRecord } from '../archive/warc-reader.ts';
import { isArchived, previousCaptureEnd } from '../collection/capture-queries.ts';
import type { Collection } from '../collection/collection.ts';
import { inspectStored, readDecoded, withRecord } from '../collection/read-capture.ts';
import { referrerChain } from '../collection/urls.ts';
import { openWarc } from '../collection/warc-files.ts';
import { inspect } from '../inspect/inspect.ts';
import { visibleText } from '../inspect/text.ts';
import { messageOf } from '../protocol/errors.ts';
import { headerValue } from '../protocol/headers.ts';
import type { Output } from '../protocol/requests.ts';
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
type Content = Pick<Detail, 'source' | 'text' | 'links'>;
const NO_CONTENT: Content = { source: null, text: null, links: [] };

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

async function readContent(collection: Collection, capture: CaptureRow): Promise<Content> {
  if (!TEXT_TYPE.test(capture.mime)) return NO_CONTENT;
  const { text, isCut } = await readDecoded(collection.dir, capture, MAX_SOURCE_BYTES);
  const source = text();
  const { links } = (await inspectStored(collection.dir, capture, capture, defaultSettings(), inspect)).inspection;
  const listed = Object.entries({ page: links.pages, requisite: links.requisites, sitemap: links.sitemaps }).flatMap(
    ([kind, urls]) =>
      urls.slice(0, MAX_LINKS).map((url) => ({ url, kind, isArchived: isArchived(collection.db, url) })),
  );
  const more = isCut ? '\n… This is the first megabyte; "andante cat" prints it all.' : '';
  return {
    source: source + more,
    text: capture.mime.includes('html') ? visibleText(source) + more : null,
    links: listed,
  };
}

export async function describeCapture(collection: Collection, id: number): Promise<Detail> {
  const { db, dir } = collection;
  const capture = requireCapture(collection, id);
  const damage = await withRecord(dir, capture, recordProblem).catch(messageOf);
  const own = await withRecord(dir, capture, async (record) => ({
    record,
    head: (await parseResponse(record))?.headBytes,
  }));
  const { request, metadata } = await relatedRecords(collection, capture, own.record);
  const facts = parseFields(metadata?.split('\n') ?? []);
  const referrers = capture.run === null ? [] : referrerChain(db, capture.run, capture.url);
  const recorded = headerValue(facts, 'referrer');
  const body = await readContent(collection, capture).then(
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
