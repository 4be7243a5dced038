import { parseFields } from '../../archive/http-head.ts';
import { type PartIdentity, partOf } from '../../archive/rendering-records.ts';
import { type RevisitReference, referenceOf } from '../../archive/revisit.ts';
import { isBodyAlone, parseRequest, parseResponse, readUpTo } from '../../archive/stored-response.ts';
import type { WarcRecord } from '../../archive/warc-reader.ts';
import { inspect } from '../../inspect/inspect.ts';
import { bytesToInspect, inspectJob } from '../../inspect/job.ts';
import { type HeaderList, headerValue } from '../../protocol/headers.ts';
import { defaultSettings } from '../../protocol/settings.ts';
import { browserSpelling, isRouteUrl, type UrlKind } from '../../protocol/url.ts';
import { type NewCapture, NOT_THE_PAGE, ORPHAN_REASON } from '../capture-index.ts';
import { requestDigestOf } from '../read-request.ts';

const MAX_FIELDS_BYTES = 4 * 1024 * 1024;
const SETTINGS = defaultSettings();

/** A record whose block is a list of fields. */
export interface FieldsRecord {
  type: 'warcinfo' | 'metadata';
  record: WarcRecord;
  fields: HeaderList;
}

type DescribedRecord =
  | FieldsRecord
  | { type: 'request'; record: WarcRecord; method: string; digest: string | null }
  | { type: 'part'; identity: PartIdentity; dom?: Pick<NewCapture, 'digest' | 'title'> }
  | {
      type: 'capture';
      record: WarcRecord;
      capture: Omit<NewCapture, 'location' | 'run'>;
      reference: RevisitReference | null;
    };

/** The URL that a record is indexed under, or null if it is no capture. */
export function capturedUrl(record: WarcRecord): URL | null {
  const { type, url } = record;
  if (type === 'conversion') return isRouteUrl(url) && /^https?:/i.test(url) && partOf(record) ? URL.parse(url) : null;
  if (!['response', 'revisit', 'resource'].includes(type) || !/^https?:/i.test(url) || !URL.parse(url)) return null;
  return Object.assign(new URL(browserSpelling(url)), { hash: '' });
}

export async function blockFields(record: WarcRecord): Promise<HeaderList> {
  return parseFields((await readUpTo(record.block(), MAX_FIELDS_BYTES)).bytes.toString('utf8').split('\n'));
}

function guessKind(url: URL, mime: string): UrlKind {
  if (url.pathname === '/robots.txt') return 'robots';
  return /html|pdf/.test(mime) ? 'page' : 'requisite';
}

/** Why a response holds less than the whole of what it answers for. Browsers ask for media by ranges, often from 0 to the end. */
function whyPartial(record: WarcRecord, status: number, headers: HeaderList): string | null {
  if (status === 304 && record.type === 'response') return 'a 304 that names no original.';
  if (status !== 206) return null;
  const [, last, size] = /^bytes 0-(\d+)\/(\d+)$/i.exec(headerValue(headers, 'content-range') ?? '') ?? [];
  return Number(last) + 1 === Number(size) ? null : 'only a range of it.';
}

/** What one record, read by itself, gives the index. */
export async function describeRecord(record: WarcRecord): Promise<DescribedRecord | null> {
  const { type } = record;
  const identity = partOf(record);
  if (identity && identity.part !== 'dom') return { type: 'part', identity };
  if (type === 'warcinfo' || type === 'metadata') return { type, record, fields: await blockFields(record) };
  if (type === 'request') {
    const { method, body } = await parseRequest(record);
    return { type, record, method, digest: method === 'GET' ? null : requestDigestOf(body) };
  }
  const url = identity ? URL.parse(identity.url) : capturedUrl(record);
  if (!url) return null;
  const response = await parseResponse(record);
  if (!response && type !== 'revisit') return null;
  const { status, headers } = response?.head ?? { status: 200, headers: [] };
  const read = response && (await readUpTo(response.body, bytesToInspect(url.href, 'requisite', headers, SETTINGS)));
  const truncated = type === 'revisit' ? null : (record.field('warc-truncated') ?? null);
  const body = { body: read?.bytes ?? new Uint8Array(), partial: Boolean(read?.isCut || truncated) };
  const job = inspectJob({ url: url.href, kind: 'page', status, headers, ...body }, url.hostname, SETTINGS);
  const { verdict, reason, problem, mime, title } = await inspect(job);
  // A revisit of a redirect says all that matters in its own head, and one of an error has its own verdict.
  const reference = type === 'revisit' && (status === 304 || verdict !== 'redirect') ? referenceOf(record) : null;
  const partialReason = whyPartial(record, status, headers);
  const capture = {
    url: url.href,
    target: url.hostname,
    kind: guessKind(url, mime),
    timeMs: record.timeMs,
    status,
    mime,
    title,
    bytes: record.blockBytes - (isBodyAlone(record) ? 0 : (response?.headBytes.length ?? 0)),
    latencyMs: null,
    digest: record.field('warc-payload-digest') ?? null,
    truncated,
    verdict,
    reason: reason ?? problem,
    ...(reference && { payloadId: 0 }),
    ...(reference && status < 400 && ({ verdict: 'network-error', reason: ORPHAN_REASON } as const)),
    ...(partialReason && ({ verdict: 'suspect', reason: NOT_THE_PAGE + partialReason } as const)),
  };
  if (identity && !capturedUrl(record)) return { type: 'part', identity, dom: capture };
  return { type: 'capture', record, capture, reference };
}
