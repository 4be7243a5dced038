import type { NewCapture } from '../../archive/capture-index.ts';
import { dateOf, ORPHAN_REASON, type Reference, referenceOf } from '../../archive/revisit.ts';
import { parseResponse, readUpTo } from '../../archive/stored-response.ts';
import type { WarcRecord } from '../../archive/warc-reader.ts';
import { parseFields } from '../../http/head.ts';
import { inspect } from '../../inspect/inspect.ts';
import { bytesToInspect, inspectJob } from '../../inspect/job.ts';
import { defaultSettings } from '../../protocol/settings.ts';
import type { HeaderList, UrlKind } from '../../protocol/words.ts';

const MAX_FIELDS_BYTES = 4 * 1024 * 1024;
const SETTINGS = defaultSettings();

/** A record whose block is a list of fields. */
export interface Note {
  type: 'warcinfo' | 'metadata';
  record: WarcRecord;
  fields: HeaderList;
}

interface FoundCapture {
  type: 'capture';
  recordId: string;
  capture: Omit<NewCapture, 'location' | 'run'>;
  reference: Reference | null;
}

/** The URL that a record is indexed under, or null if it is no capture. */
export function capturedUrl({ type, url }: WarcRecord): URL | null {
  if (!['response', 'revisit', 'resource'].includes(type) || !/^https?:/i.test(url) || !URL.canParse(url)) return null;
  return Object.assign(new URL(url), { hash: '' });
}

export async function blockFields(record: WarcRecord): Promise<HeaderList> {
  return parseFields((await readUpTo(record.block(), MAX_FIELDS_BYTES)).bytes.toString('utf8').split('\n'));
}

function guessKind(url: URL, mime: string): UrlKind {
  if (url.pathname === '/robots.txt') return 'robots';
  return /html|pdf/.test(mime) ? 'page' : 'requisite';
}

/** What one record, read by itself, gives the index. */
export async function describeRecord(record: WarcRecord): Promise<Note | FoundCapture | null> {
  const { type } = record;
  if (type === 'warcinfo' || type === 'metadata') return { type, record, fields: await blockFields(record) };
  const url = capturedUrl(record);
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
  const capture = {
    url: url.href,
    target: url.hostname,
    kind: guessKind(url, mime),
    timeMs: dateOf(record),
    status,
    mime,
    title,
    bytes: record.blockBytes - (type === 'resource' ? 0 : (response?.headBytes.length ?? 0)),
    latencyMs: null,
    digest: record.field('warc-payload-digest') ?? null,
    truncated,
    verdict,
    reason: reason ?? problem,
    ...(reference && { payloadId: 0 }),
    ...(reference && status < 400 && ({ verdict: 'network-error', reason: ORPHAN_REASON } as const)),
  };
  return { type: 'capture', recordId: record.field('warc-record-id') ?? '', capture, reference };
}
