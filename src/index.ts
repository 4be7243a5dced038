import { requireVantage, vantageSql } from './collection/capture-filter.ts';
import { eachCapture } from './collection/capture-index.ts';
import { Collection } from './collection/collection.ts';
import { readDecoded } from './collection/read-capture.ts';
import { prepareToRead } from './engine/reader.ts';
import { decodeText } from './inspect/charset.ts';
import { headerValue } from './protocol/headers.ts';
import type { Config } from './protocol/settings.ts';
import type { RunSummary } from './protocol/views.ts';

const MAX_PAGE_BYTES = 500_000_000;

export type { Config, RunSummary };

export interface CrawlOptions extends Config {
  /** The collection's folder, made if need be. */
  out: string;
  /** Aborting stops the crawl cleanly, and leaves it resumable. */
  signal?: AbortSignal;
}

export interface Page {
  url: string;
  time: Date;
  mime: string;
  /** The exit's label and country. Null where the capture does not say. */
  exit: string | null;
  country: string | null;
  /** In order, with repeats. */
  headers: [name: string, value: string][];
  /** Without its content encoding. */
  body: Uint8Array;
  /** The body read in the page's own character set. */
  text(): string;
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
  const { engine, ended } = (await import('./engine/unattended.ts')).unattendedEngine();
  const stop = (): void => void engine.request('stop', {}).catch(() => {});
  try {
    signal?.throwIfAborted();
    signal?.addEventListener('abort', stop);
    await engine.request('start', { dir: out, config });
    const failure = await ended;
    if (failure !== null) throw new Error(failure);
    return await engine.request('summary', {});
  } finally {
    signal?.removeEventListener('abort', stop);
    await engine.request('close', {});
  }
}

/** Opens a collection to read it, which is safe while a crawl is writing to it. */
export function openCollection(dir: string): OpenCollection {
  const collection = Collection.openForReading(dir);
  const isGood = `kind = 'page' AND verdict = 'ok'`;
  return {
    async *pages({ match, all = false, ...vantage } = {}) {
      for (const gap of (await prepareToRead(collection)).gaps) process.emitWarning(gap, 'AndanteWarning');
      requireVantage(collection.db, vantage);
      const [own, newer] = [vantageSql(vantage), vantageSql(vantage, 'n')];
      const where = `${isGood} AND ${own.where} AND (? OR NOT EXISTS (SELECT 1 FROM captures n
        WHERE n.url = c.url AND ${isGood} AND ${newer.where} AND (n.time_ms, n.id) > (c.time_ms, c.id)))`;
      for (const capture of eachCapture(collection.db, where, ...own.values, Number(all), ...newer.values)) {
        const { url, timeMs, mime, exit, country } = capture;
        if (match && url.search(match) < 0) continue;
        const { headers, bytes, isCut } = await readDecoded(collection.dir, capture, MAX_PAGE_BYTES).catch(
          (cause: Error) => {
            throw new Error(`${url}: ${cause.message}`, { cause });
          },
        );
        if (isCut) throw new Error(`${url} decodes to over ${MAX_PAGE_BYTES} bytes. Stream it with "andante cat".`);
        yield {
          url,
          time: new Date(timeMs),
          mime,
          exit,
          country,
          headers,
          body: bytes,
          text: () => decodeText(bytes, headerValue(headers, 'content-type')),
        };
      }
    },
    close: () => collection.close(),
  };
}
