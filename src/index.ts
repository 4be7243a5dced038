import { Collection } from './collection/collection.ts';
import { PageSelection } from './collection/page-selection.ts';
import { asRendered, readDecoded, withResponse } from './collection/read-capture.ts';
import { documentOf, readRendering, renderingOf } from './collection/renderings.ts';
import { prepareToRead } from './engine/reader.ts';
import type { Finding } from './protocol/findings.ts';
import type { CaptureRow } from './protocol/rows.ts';
import type { Config } from './protocol/settings.ts';
import type { RunSummary } from './protocol/views.ts';

const MAX_PAGE_BYTES = 500_000_000;
const BATCH_PAGES = 2000;

export type { Config, Finding, RunSummary };

export interface CrawlOptions extends Config {
  /** The collection's folder, made if need be. */
  out: string;
  /** Aborting stops the crawl cleanly, and leaves it resumable. */
  signal?: AbortSignal;
}

export interface Content {
  /** Without its content encoding. */
  body: Uint8Array;
  /** The body read in the page's own character set. */
  text(): string;
}

/** Its content is the DOM if it was rendered, and otherwise the response's body. */
export interface Page extends Content {
  url: string;
  time: Date;
  mime: string;
  /** The exit's label and country. Null where the capture does not say. */
  exit: string | null;
  country: string | null;
  /** The response's, in order, with repeats. */
  headers: [name: string, value: string][];
  isRendered: boolean;
  /** The body as the site sent it. A route's is its document's, and null if that has been deleted. */
  response(): Promise<Content | null>;
  /** A JPEG, or null where none was taken. */
  screenshot(): Promise<Uint8Array | null>;
}

export interface PageOptions {
  match?: RegExp;
  /** Every good capture, and not only each URL's newest. */
  all?: boolean;
  /** Only captures made through the exit with this label. */
  exit?: string;
  /** Only captures made through an exit in this country. */
  country?: string;
}

export interface OpenCollection {
  /** Throws at a body that cannot be decoded, naming its URL. */
  pages(options?: PageOptions): AsyncGenerator<Page>;
  close(): void;
}

/** Crawls as `andante crawl` does. The options are the keys of the config file. */
export async function crawl({ out, signal, ...config }: CrawlOptions): Promise<RunSummary> {
  // Loaded here, so that a program that only reads starts quickly.
  const { engine, ended } = (await import('./engine/engine.ts')).unattendedEngine();
  const stop = (): void => void engine.request('stop', {}).catch(() => {});
  try {
    signal?.throwIfAborted();
    signal?.addEventListener('abort', stop);
    await engine.request('start', { dir: out, config });
    const { failure } = await ended;
    if (failure !== null) throw new Error(failure);
    return await engine.request('summary', {});
  } finally {
    signal?.removeEventListener('abort', stop);
    await engine.request('close', {});
  }
}

async function readContent(dir: string, capture: CaptureRow): Promise<Content & Pick<Page, 'headers'>> {
  const { url } = capture;
  const { headers, bytes, isCut, text } = await readDecoded(dir, capture, MAX_PAGE_BYTES).catch((cause: Error) => {
    throw new Error(`${url}: ${cause.message}`, { cause });
  });
  if (isCut) throw new Error(`${url} decodes to over ${MAX_PAGE_BYTES} bytes. Stream it with "andante cat".`);
  return { headers, body: bytes, text };
}

async function readPage({ db, dir }: Collection, capture: CaptureRow): Promise<Page> {
  const { url, timeMs, mime, exit, country } = capture;
  const content = await readContent(dir, asRendered(capture));
  const rendering = capture.domFile === null ? undefined : renderingOf(db, capture.id);
  const page = { url, time: new Date(timeMs), mime, exit, country, ...content, isRendered: rendering !== undefined };
  if (!rendering) return { ...page, response: async () => content, screenshot: async () => null };
  const document = documentOf(db, capture);
  return {
    ...page,
    headers: document ? await withResponse(dir, document, async ({ head }) => head.headers) : [],
    response: async () => (document ? readContent(dir, document) : null),
    screenshot: () => readRendering(dir, rendering, 'screenshot'),
  };
}

/** Opens a collection to read it, which is safe while a crawl is writing to it. */
export function openCollection(dir: string): OpenCollection {
  const collection = Collection.openForReading(dir);
  return {
    async *pages({ match, all, exit, country } = {}) {
      for (const gap of (await prepareToRead(collection)).gaps) process.emitWarning(gap, 'AndanteWarning');
      const selection = new PageSelection(collection.db, { allCaptures: all, exit, country }, 'any');
      for await (const captures of selection.batches(BATCH_PAGES)) {
        for (const capture of captures) {
          if (!match || capture.url.search(match) >= 0) yield await readPage(collection, capture);
        }
      }
    },
    close: () => collection.close(),
  };
}
