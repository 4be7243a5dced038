import { inspect } from '../../src/inspect/inspect.ts';
import type { FoundLinks, Inspection, InspectJob, InspectLimits } from '../../src/inspect/job.ts';

export const SITE = 'http://site.test';
export const PROSE = `<p>${'The quick brown fox jumps over the lazy dog. '.repeat(100)}</p>`;

interface Serving extends Partial<Omit<InspectJob, 'body' | 'limits'>> {
  /** Null sends no Content-Type. */
  type?: string | null;
  limits?: Partial<InspectLimits>;
}

export function serve(body: string | Uint8Array, serving: Serving = {}): Promise<Inspection> {
  const { type = 'text/html', headers = [], limits, ...rest } = serving;
  return inspect({
    url: `${SITE}/dir/page`,
    kind: 'page',
    status: 200,
    partial: false,
    rules: [],
    ...rest,
    headers: type === null ? headers : [['Content-Type', type], ...headers],
    // As it arrives on a worker: not a Buffer.
    body: new Uint8Array(typeof body === 'string' ? Buffer.from(body) : body),
    limits: {
      maxDecodedBytes: 32 << 20,
      maxParseBytes: 16 << 20,
      maxLinksPerPage: 10_000,
      maxSitemapBytes: 50 << 20,
      ...limits,
    },
  });
}

/** The links of a body, those on the test site shortened to their path. */
export async function linksOf(body: string | Uint8Array, serving: Serving = {}): Promise<FoundLinks> {
  const { links } = await serve(body, serving);
  const shorten = (urls: string[]): string[] => urls.map((url) => url.replace(SITE, ''));
  return { pages: shorten(links.pages), requisites: shorten(links.requisites), sitemaps: shorten(links.sitemaps) };
}

export const bytes = (latin1: string): Buffer => Buffer.from(latin1, 'latin1');
