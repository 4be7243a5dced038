// The Referer header, as by a browser's default policy: strict-origin-when-cross-origin.

import QuickLRU from 'quick-lru';
import type { RunUrls } from '../frontier/run-urls.ts';
import type { UrlRow } from '../protocol/rows.ts';
import type { CaptureRequest } from './request.ts';

/** As in browsers, which send only the origin of a longer one. */
const MAX_REFERER_CHARS = 4096;
const MAX_REDIRECTS = 50;

/** `way` runs from a page, through any redirects, to the URL that is asked for. What one step trims stays trimmed. */
export function refererAlong([page = '', ...way]: string[]): string | null {
  const { protocol, origin, pathname, search } = new URL(page);
  if (protocol !== 'https:' && protocol !== 'http:') return null;
  if (protocol === 'https:' && way.some((url) => !url.startsWith('https:'))) return null;
  const whole = origin + pathname + search;
  const staysHome = way.every((url) => url.startsWith(`${origin}/`));
  return staysHome && whole.length <= MAX_REFERER_CHARS ? whole : `${origin}/`;
}

/** Finds the page behind a request. It asks the frontier, so that a resume or another worker gets the same answer. */
export class Referers {
  private readonly isSitemap = new QuickLRU<string, boolean>({ maxSize: 500 });

  constructor(private readonly urls: Pick<RunUrls, 'find'>) {}

  async of({ url, purpose, parent, depth, hops = 0, isSeed }: CaptureRequest): Promise<string | null> {
    if (!parent || isSeed || purpose === 'robots' || purpose === 'sitemap') return null;
    const way = [parent, url];
    if (hops === 0) {
      // Only pages one step from a seed can come from a sitemap, so the others need no lookup.
      if (depth === 1 && !this.isSitemap.has(parent))
        this.isSitemap.set(parent, (await this.find(parent))?.kind === 'sitemap');
      return this.isSitemap.get(parent) ? null : refererAlong(way);
    }
    for (let from: string | null = parent; from !== null && way.length < MAX_REDIRECTS; way.unshift(from ?? '')) {
      const source: UrlRow | undefined = await this.find(from);
      if (source?.kind === 'sitemap') return null;
      if (!source?.reason?.startsWith('Redirects to ')) return refererAlong(way);
      from = source.referrer;
    }
    return null;
  }

  private async find(url: string): Promise<UrlRow | undefined> {
    try {
      return (await this.urls.find(url))?.row;
    } catch {
      // While Redis is away, the URL that led here stands for the page.
      return undefined;
    }
  }
}
