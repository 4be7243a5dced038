import { setImmediate as nextTurn } from 'node:timers/promises';
import QuickLRU from 'quick-lru';
import { capturesByIds } from '../../collection/capture-index.ts';
import type { Collection } from '../../collection/collection.ts';
import { type DocumentLinks, type IndexedDocument, type IndexedLink, LinkIndex } from '../../collection/link-index.ts';
import { LinkQueries } from '../../collection/link-queries.ts';
import { requireRunId } from '../../collection/runs.ts';
import { withoutTracking } from '../../frontier/scope.ts';
import { UsageError } from '../../protocol/errors.ts';
import type { Link, LinkList, LinkResult } from '../../protocol/links.ts';
import type { CaptureRow } from '../../protocol/rows.ts';
import { resultOf } from './link-result.ts';
import { contentKeyOf, readLinks } from './read-links.ts';

const STEP = { documents: 200, links: 30_000, urls: 2000 };

export interface Progress {
  done: number;
  total: number;
}

export type BareLink = Omit<Link, keyof LinkResult>;

/** A collection's links at one moment. The links stay in the index; memory holds a few numbers for each URL. */
export class LinkGraph {
  /** The ids of each list's URLs, the most linked first. */
  readonly lists: Record<LinkList, number[]> = { broken: [], redirects: [], unknown: [], all: [] };
  /** Documents whose body could not be read. */
  unreadable = 0;
  readonly documentIds = new Set<number>();
  private readonly queries: LinkQueries;
  private readonly generation: string;
  /** By the URL's id. A page that nothing links to has 0. */
  private readonly linkCounts = new Map<number, number>();
  private readonly redirects = new Map<string, string>();
  private readonly results = new QuickLRU<string, LinkResult>({ maxSize: 20_000 });

  constructor(
    private readonly collection: Collection,
    run?: number,
  ) {
    if (run !== undefined) requireRunId(collection.db, run);
    this.generation = LinkIndex.use(collection.dir, (index) => index.generation());
    this.queries = new LinkQueries(collection.db, run);
  }

  /** Indexes what is new, and then sorts the URLs into the lists. Nothing else is of use before it has ended. */
  async *read(): AsyncGenerator<Progress> {
    const ids = this.queries.documentIds();
    const total = ids.length;
    for (let done = 0; done < total; ) {
      done += await this.readSome(ids.slice(done, done + STEP.documents));
      yield { done, total };
    }
    const urlIds = [...this.linkCounts].sort(([, a], [, b]) => b - a).map(([id]) => id);
    const destinations = new Set(this.redirects.values());
    for (let start = 0; start < urlIds.length; start += STEP.urls) {
      const urls = this.linkedUrls(urlIds.slice(start, start + STEP.urls));
      const sort = (): void => {
        for (const { id, url, links } of urls) {
          const result = this.resultOf(url);
          // The middle of a chain is shown with its start.
          if (result.redirects.length > 0 && (links > 0 || !destinations.has(url))) this.lists.redirects.push(id);
          if (result.state !== 'ok' && links > 0) this.lists[result.state].push(id);
          this.lists.all.push(id);
        }
      };
      this.collection.db.transaction(sort, 'DEFERRED');
      await nextTurn();
      yield { done: total, total };
    }
  }

  /** False once captures have been deleted or indexed anew. */
  get isValid(): boolean {
    return LinkIndex.use(this.collection.dir, (index) => index.generation()) === this.generation;
  }

  resultOf(url: string): LinkResult {
    const result = this.results.get(url) ?? resultOf(url, this.queries, this.redirects);
    this.results.set(url, result);
    return result;
  }

  withResult({ from, url, text, kind }: BareLink): Link {
    const { status, state, reason, redirects } = this.resultOf(url);
    return { from, url, text, status, state, kind, reason, redirects };
  }

  linkedUrls(ids: number[]): { id: number; url: string; links: number }[] {
    return this.use((index) => ids.map((id) => ({ id, url: index.urlOf(id), links: this.linkCounts.get(id) ?? 0 })));
  }

  search(list: LinkList, text: string): number[] {
    if (text === '') return this.lists[list];
    const matching = this.use((index) => index.idsContaining(text));
    return this.lists[list].filter((id) => matching.has(id));
  }

  linksToIds(urlIds: number[]): IndexedLink[] {
    const isCurrent = ({ documentId }: IndexedLink): boolean => this.documentIds.has(documentId);
    return this.use((index) => urlIds.flatMap((id) => index.linksTo(id).filter(isCurrent)));
  }

  /** With those that reach it by a redirect, or with tracking parameters. */
  linksInto(url: string): IndexedLink[] {
    const sources = new Map<string, string[]>();
    for (const [from, to] of this.redirects) if (!sources.get(to)?.push(from)) sources.set(to, [from]);
    const ways = new Set([url]);
    for (const way of ways) for (const source of sources.get(way) ?? []) ways.add(source);
    return this.linksToIds(this.use((index) => [...new Set([...ways].flatMap((way) => index.spellingsOf(way)))]));
  }

  /** The newest capture at the end of its redirects. */
  lastAnswer(url: string): CaptureRow | undefined {
    const end = this.resultOf(url).redirects.at(-1)?.url ?? url;
    return this.queries.newest(end) ?? this.queries.newest(withoutTracking(end));
  }

  /** Those of the page at the end of its redirects. Null if that is not saved. */
  linksOutOf(url: string): IndexedLink[] | null {
    const capture = this.lastAnswer(url);
    if (capture?.verdict !== 'ok' || capture.kind === 'link') return null;
    const document = this.use((index) => index.document(capture.url, contentKeyOf(capture)));
    return document ? this.linksIn([document.id]) : [];
  }

  linksIn(documentIds: number[]): IndexedLink[] {
    return this.use((index) => documentIds.flatMap((id) => index.linksIn(id)));
  }

  /** Returns how many of these captures it has taken in, which is fewer where they have very many links. */
  private async readSome(ids: number[]): Promise<number> {
    const captures = capturesByIds(this.collection.db, ids);
    const find = (index: LinkIndex, capture: CaptureRow): IndexedDocument | undefined =>
      index.document(capture.url, contentKeyOf(capture));
    const known = this.use((index) => captures.map((capture) => find(index, capture)));
    const fresh = new Map<CaptureRow, DocumentLinks>();
    let [links, lastId] = [0, ids.at(-1) as number];
    for (const [place, capture] of captures.entries()) {
      const document = known[place];
      const read = document ? null : await readLinks(this.collection, capture).catch(() => null);
      if (document) this.count(capture, document);
      else if (read) fresh.set(capture, read);
      else this.unreadable++;
      links += read?.links.length ?? 0;
      if (links < STEP.links) continue;
      lastId = capture.id;
      break;
    }
    const add = (index: LinkIndex): void => {
      for (const [capture, read] of fresh) {
        index.add(capture.url, contentKeyOf(capture), read);
        this.count(capture, find(index, capture) as IndexedDocument);
      }
    };
    if (fresh.size > 0) this.use(add, 'write');
    await nextTurn();
    return ids.indexOf(lastId) + 1;
  }

  private count({ url, kind }: CaptureRow, { id, urlId, redirect, linkedIds }: IndexedDocument): void {
    const { linkCounts } = this;
    if (redirect !== null) this.redirects.set(url, redirect);
    if (kind === 'page') linkCounts.set(urlId, linkCounts.get(urlId) ?? 0);
    for (const linked of linkedIds) linkCounts.set(linked, (linkCounts.get(linked) ?? 0) + 1);
    this.documentIds.add(id);
  }

  /** Also keeps the links of a capture that has just been deleted out of the index that replaces this one. */
  private use<Result>(work: (index: LinkIndex) => Result, mode?: 'write'): Result {
    const done = LinkIndex.use(
      this.collection.dir,
      (index) => index.generation() === this.generation && { result: work(index) },
      mode,
    );
    if (!done) throw new UsageError('Captures were deleted or indexed anew while the links were read. Ask again.');
    return done.result;
  }
}
