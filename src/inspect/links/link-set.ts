import type { FoundLinks } from '../types.ts';
import { resolverFor } from './url.ts';

export type LinkRole = keyof FoundLinks;

/** Bounds the work when a huge base URL meets a huge number of references. */
const MAX_RESOLVED_CHARS = 128 * 1024 * 1024;
const NOT_A_LINK = /^\s*(?:$|#|data:|javascript:)/;

/** Resolves one document's references and keeps each URL once in each role. */
export class LinkSet {
  /** Links were left out because a limit was reached. */
  overflowed = false;
  /** The encoding that queries are written in. */
  encoding = 'utf-8';
  private readonly urls: Record<LinkRole, Set<string>> = {
    pages: new Set(),
    requisites: new Set(),
    sitemaps: new Set(),
  };
  private resolver: { base: string; resolve: ReturnType<typeof resolverFor> } | null = null;
  private count = 0;
  private resolvedChars = 0;

  constructor(public maxLinks: number) {}

  add(role: LinkRole, reference: string, base: string): void {
    if (this.overflowed || NOT_A_LINK.test(reference)) return;
    this.resolvedChars += base.length + reference.length;
    this.overflowed = this.resolvedChars > MAX_RESOLVED_CHARS;
    if (this.resolver?.base !== base) this.resolver = { base, resolve: resolverFor(base) };
    const url = this.resolver.resolve(reference, this.encoding);
    if (url === null || this.urls[role].has(url)) return;
    if (this.count >= this.maxLinks) {
      this.overflowed = true;
      return;
    }
    this.urls[role].add(url);
    this.count++;
  }

  toFoundLinks(): FoundLinks {
    const { pages, requisites, sitemaps } = this.urls;
    return { pages: [...pages], requisites: [...requisites], sitemaps: [...sitemaps] };
  }
}
