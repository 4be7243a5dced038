import { exchangeRecords, type Member, metadataRecord, newRecordId, type ResponseBlock } from '../archive/records.ts';
import { type Rendering, renderingRecords } from '../archive/rendering-records.ts';
import { type Original, originalOf, revisitFields } from '../archive/revisit.ts';
import { readUpTo } from '../archive/stored-response.ts';
import { capturesOf, indexCapture, lastGoodCapture, type NewCapture } from '../collection/capture-index.ts';
import type { Collection } from '../collection/collection.ts';
import type { Database } from '../collection/database.ts';
import { inspectStored, type RecordAddress, withRecord, withResponse } from '../collection/read-capture.ts';
import { requestDigestOf } from '../collection/read-request.ts';
import { applyDomTitles, indexPart, withRenderedLinks } from '../collection/renderings.ts';
import { listFiles } from '../collection/repair.ts';
import type { Location, WarcWriter } from '../collection/warc-writer.ts';
import type { Inspection, InspectJob, Variant } from '../inspect/job.ts';
import { isHarm } from '../inspect/links/signs.ts';
import { DIRECT } from '../pacing/exits/exit.ts';
import type { Permit } from '../pacing/limiter.ts';
import { type HeaderList, headerValue } from '../protocol/headers.ts';
import type { CaptureRow } from '../protocol/rows.ts';
import type { Settings } from '../protocol/settings.ts';
import { faviconOf, isRouteUrl } from '../protocol/url.ts';
import { isValid } from '../protocol/verdicts.ts';
import type { Exchange } from '../transport/transport.ts';
import { type Attempt, type Capture, type CaptureRequest, isGet, type SentResponse } from './request.ts';

export type { Rendering };

/** What an earlier run saved for a URL. */
interface PreviousCapture {
  row: CaptureRow;
  original: Original;
  /** Request headers that ask for the body only if it has changed. */
  conditions: HeaderList;
}

/** What is known of a response before it is inspected. */
export type WrittenResponse = Pick<
  NewCapture,
  'timeMs' | 'bytes' | 'digest' | 'truncated' | 'location' | 'payloadId' | 'country' | 'requestDigest'
> & {
  recordId: string;
  /** For a revisit, the capture that has the same body. */
  unchangedFrom?: CaptureRow;
};

/** A rendering that is in a WARC file, and not yet synced or indexed. */
export interface WrittenRendering {
  /** For `WarcWriter.indexed`. */
  locations: Location[];
  /** The capture of a `#/` or `#!` route, which is its DOM. */
  route: NewCapture | null;
  /** Call inside the commit's transaction. It indexes `route` too. */
  index(db: Database): void;
}

interface ArchiveOptions {
  collection: Collection;
  runId: number;
  writer: WarcWriter;
  settings(): Settings;
  inspector: { inspect(job: InspectJob): Promise<Inspection> };
  isInScope(url: string): boolean;
  onWriteFailure(error: unknown): void;
}

/** Of several of these for one response, the last counts. */
export function verdictRecord({
  request,
  row,
  recordId,
}: Omit<Capture, 'row'> & { row: Omit<NewCapture, 'location'> }): Buffer {
  return metadataRecord({ url: row.url, timeMs: row.timeMs, responseId: recordId }, [
    ['verdict', row.verdict],
    ['reason', row.reason],
    ['referrer', request.parent],
    ['exit', row.exit],
    ['exit-country', row.country],
    ['run', row.run],
    ['target', row.target],
    ['kind', row.kind],
    ['method', row.method === 'GET' ? null : row.method],
    ['depth', request.depth],
    ['latency-ms', row.latencyMs === null ? null : Math.round(row.latencyMs)],
  ]);
}

/** The pipeline's archive step: one run's requests, responses, revisits and verdicts as WARC records. */
export class WarcArchive {
  private readonly hasEarlierRuns: boolean;

  constructor(private readonly options: ArchiveOptions) {
    this.hasEarlierRuns = listFiles(options.collection).some(({ runId }) => runId !== options.runId);
  }

  /** Null unless the URL's last good capture is whole and can still be read. */
  async findPrevious(request: CaptureRequest, country: string | null): Promise<PreviousCapture | null> {
    if (!this.hasEarlierRuns || request.purpose === 'probe' || !isGet(request)) return null;
    const { collection, runId } = this.options;
    const row = lastGoodCapture(collection.db, request.url, runId);
    if (!row || row.truncated) return null;
    return withResponse(collection.dir, row, async ({ head, payloadRecord, body }) => {
      // Read through, so that a damaged original is fetched again and not referred to.
      for await (const _chunk of body);
      const validators: HeaderList = [
        ['If-None-Match', headerValue(head.headers, 'etag') ?? ''],
        ['If-Modified-Since', headerValue(head.headers, 'last-modified') ?? ''],
      ];
      // A site may serve each country its own page under one date, so a 304 would hide the very difference.
      const conditions = validators.filter(
        ([, value]) => row.country === country && /^[\x20-\x7e\x80-\xff]+$/.test(value),
      );
      return head.status === 200 ? { row, original: originalOf(payloadRecord), conditions } : null;
    }).catch(() => null);
  }

  /** Appends the request, and the response or a revisit of `previous`. Null when they could not be written. */
  async write(
    { url, method = 'GET', body }: CaptureRequest,
    { exit, country = null }: Permit,
    { startedAtMs: timeMs, head, requestHead, address, truncated, redacted, protocols }: Exchange,
    block: ResponseBlock,
    previous: PreviousCapture | null,
  ): Promise<WrittenResponse | null> {
    const responseId = newRecordId();
    let members: Member[] = [];
    try {
      await block.finish();
      const isNotModified = head?.status === 304;
      const isSame = isNotModified || (head?.status === 200 && block.payloadDigest === previous?.row.digest);
      const revisited = isSame && !truncated ? previous : null;
      const proxy = exit === DIRECT ? undefined : { exit, country };
      const sent = body ? Buffer.concat([requestHead, body]) : requestHead;
      const facts = {
        url,
        method,
        timeMs,
        responseId,
        requestHead: sent,
        address,
        truncated,
        redacted,
        proxy,
        protocols,
      };
      members = await exchangeRecords(facts, block, revisited && revisitFields(revisited.original, isNotModified));
      const location = await this.options.writer.appendCapture(members);
      const same = revisited?.row;
      return {
        recordId: responseId,
        timeMs,
        bytes: block.body.size,
        digest: same ? same.digest : block.payloadDigest,
        payloadId: same && (same.payloadId ?? same.id),
        truncated,
        location,
        country,
        requestDigest: method === 'GET' ? null : requestDigestOf(body),
        unchangedFrom: same,
      };
    } catch (error) {
      this.options.onWriteFailure(error);
      return null;
    } finally {
      for (const member of members) if (!Buffer.isBuffer(member)) await member.discard();
    }
  }

  describe(attempt: Attempt, written: WrittenResponse, { mime, title }: Inspection): Capture {
    const { request, verdict, reason, status, latencyMs, exit } = attempt;
    const { url, target, purpose } = request;
    const { recordId, timeMs, bytes, digest, truncated, location, payloadId, country, requestDigest } = written;
    // A frame is fetched as a requisite, but one that is in scope is a page like any other.
    const isFramedPage =
      purpose === 'requisite' &&
      verdict === 'ok' &&
      title !== null &&
      url !== faviconOf(url) &&
      mime.includes('html') &&
      this.options.isInScope(url);
    const row: NewCapture = {
      run: this.options.runId,
      url,
      target,
      kind: isGet(request) ? (isFramedPage ? 'page' : purpose) : 'requisite',
      timeMs,
      status: status ?? 0,
      verdict,
      reason,
      mime,
      title,
      bytes,
      digest,
      truncated,
      latencyMs,
      location,
      payloadId,
      exit,
      country,
      method: request.method,
      requestDigest,
    };
    return { request, row, recordId };
  }

  /**
   * Appends a page's DOM, pictures and notes. `document` is this run's capture of the URL without its fragment, and
   * `inspection` is of the DOM. A route takes its verdict from that; any other page keeps its document's. Null when the
   * records could not be written.
   */
  async writeRendering(
    request: CaptureRequest,
    document: CaptureRow,
    rendering: Rendering,
    { verdict, reason, title, links, signs }: Inspection,
  ): Promise<WrittenRendering | null> {
    const { collection, writer, runId, onWriteFailure } = this.options;
    const isRoute = isRouteUrl(rendering.url);
    const [url, { timeMs }] = [isRoute ? rendering.url : document.url, rendering];
    try {
      const recordId = await withRecord(collection.dir, document, async (record) => originalOf(record).recordId);
      // A resumed crawl may follow these without their anchors, which are what marks some links as harmful.
      const pages = links.pages.filter((link) => !isHarm(signs?.links.get(link)));
      const original = { recordId, timeMs: document.timeMs };
      const { members, dom } = await renderingRecords({ ...rendering, url }, original, { ...links, pages });
      const { digest, bytes } = dom;
      const row: Omit<NewCapture, 'location'> = {
        ...{ run: runId, url, target: request.target, kind: 'page', timeMs, status: 200, verdict, reason },
        ...{ mime: 'text/html', title, bytes, digest, truncated: null, latencyMs: null },
        ...{ exit: document.exit, country: document.country },
      };
      const records = members.map(([, member]) => member);
      if (isRoute) records.push(verdictRecord({ request, row, recordId: dom.recordId }));
      const last = await writer.appendCapture(records);
      let offset = records.reduce((start, { length }) => start - length, last.offset + last.length);
      const parts = members.map(([part, { length }]) => {
        offset += length;
        return { part, location: { fileId: last.fileId, offset: offset - length, length } };
      });
      const route = isRoute ? { ...row, location: parts.at(-1)?.location as Location } : null;
      const page = { url, pageMs: isRoute ? timeMs : document.timeMs, documentMs: document.timeMs };
      const index = (db: Database): void => {
        for (const { part, location } of parts)
          indexPart(db, { ...page, part }, location, part === 'dom' ? row : undefined);
        if (route) indexCapture(db, route);
        else applyDomTitles(db, document.id);
      };
      return { locations: [last], route, index };
    } catch (error) {
      onWriteFailure(error);
      return null;
    }
  }

  writeVerdict(capture: Capture): void {
    this.options.writer.appendNote(verdictRecord(capture)).catch(this.options.onWriteFailure);
  }

  /** A response that is already archived. */
  read(row: CaptureRow): Promise<SentResponse> {
    return withResponse(this.options.collection.dir, row, async ({ head: { status, headers }, body }) => {
      const { bytes, isCut } = await readUpTo(body, this.options.settings().maxDecodedBytes);
      return { status, headers, body: bytes, isCut: isCut || row.truncated !== null };
    });
  }

  /** Inspects a response that is already archived. */
  async inspect(
    address: RecordAddress,
    { purpose: kind, target }: CaptureRequest,
    variants?: Variant[],
  ): Promise<Inspection> {
    const { collection, settings, inspector } = this.options;
    const stored = await inspectStored(collection.dir, address, { kind, target }, settings(), (job) =>
      inspector.inspect({ ...job, variants }),
    );
    return stored.inspection;
  }

  /** The same for a URL's newest valid capture, with the links that a browser found. Null if there is none that can be read. */
  async inspectNewest(request: CaptureRequest): Promise<Inspection | null> {
    const { collection } = this.options;
    const row = capturesOf(collection.db, request.url).findLast(({ verdict }) => isValid(verdict));
    const inspection = row && (await this.inspect(row, request).catch(() => null));
    return row && inspection ? withRenderedLinks(collection, row, inspection) : null;
  }
}
