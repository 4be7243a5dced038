import pLimit from 'p-limit';
import type { Collection } from '../../collection/collection.ts';
import type { linkQuerySchemas } from '../../protocol/links.ts';
import type { Handlers } from '../../protocol/requests.ts';
import { LinkGraph, type Progress } from './link-graph.ts';
import { linkUrl } from './list-links.ts';

const SLICE_MS = 400;
/** While a crawl writes, the links are read again only after a rest of this many times what that took. */
const REST_FACTOR = 4;

interface Reading {
  graph: LinkGraph;
  steps: AsyncGenerator<Progress>;
  revision: string;
  workedMs: number;
}

/** Keeps a graph up to date a slice at a time, so that no query holds the thread for long. */
class LiveGraph {
  private whole: (Reading & { endedAtMs: number }) | null = null;
  private next: Reading | null = null;

  constructor(
    private readonly collection: Collection,
    readonly run: number | undefined,
  ) {}

  /** `graph` is the last whole one, and `reading` how far the next has come. */
  async advance(): Promise<{ graph: LinkGraph | undefined; reading: Progress | null }> {
    const { collection } = this;
    if (this.whole && !this.whole.graph.isValid) this.whole = null;
    if (this.next && !this.next.graph.isValid) this.next = null;
    const [{ whole }, startedAtMs] = [this, performance.now()];
    const revision = `${collection.db.revision()} ${collection.visibleSql}`;
    if (whole && !this.next) {
      const total = whole.graph.documentIds.size;
      if (whole.revision === revision) return { graph: whole.graph, reading: null };
      if (startedAtMs - whole.endedAtMs < whole.workedMs * REST_FACTOR)
        return { graph: whole.graph, reading: { done: total, total } };
    }
    const graph = this.next?.graph ?? new LinkGraph(collection, this.run);
    const next = this.next ?? { graph, steps: graph.read(), revision, workedMs: 0 };
    // A reading that throws must not be taken up again.
    this.next = null;
    let step = await next.steps.next();
    while (!step.done && performance.now() - startedAtMs < SLICE_MS) step = await next.steps.next();
    next.workedMs += performance.now() - startedAtMs;
    if (!step.done) {
      this.next = next;
      return { graph: whole?.graph, reading: step.value };
    }
    this.whole = { ...next, endedAtMs: performance.now() };
    const total = graph.documentIds.size;
    return { graph, reading: next.revision === revision ? null : { done: total, total } };
  }
}

export function linkHandlers(collection: Collection): Handlers<typeof linkQuerySchemas> {
  const inTurn = pLimit(1);
  let live: LiveGraph | null = null;
  const advance = (run?: number): ReturnType<LiveGraph['advance']> =>
    inTurn(() => {
      if (!live || live.run !== run) live = new LiveGraph(collection, run);
      return live.advance();
    });
  return {
    async linkedUrls({ list, search, run, offset, limit }) {
      const { graph, reading } = await advance(run);
      const { broken = [], redirects = [], unknown = [], all = [] } = graph?.lists ?? {};
      const counts = { broken: broken.length, redirects: redirects.length, unknown: unknown.length, all: all.length };
      const ids = graph?.search(list, search) ?? [];
      const rows = graph
        ?.linkedUrls(ids.slice(offset, offset + limit))
        .map(({ url, links }) => ({ url, links, ...graph.resultOf(url) }));
      return { total: ids.length, rows: rows ?? [], counts, unreadable: graph?.unreadable ?? 0, reading };
    },
    async links({ url: typed, direction, run, offset, limit }) {
      const url = linkUrl(typed);
      const { graph, reading } = await advance(run);
      if (!graph) return { total: 0, rows: [], result: null, capture: null, reading };
      const links = (direction === 'in' ? graph.linksInto(url) : graph.linksOutOf(url)) ?? [];
      const rows = links.slice(offset, offset + limit).map((link) => graph.withResult(link));
      return {
        total: links.length,
        rows,
        result: graph.resultOf(url),
        capture: graph.lastAnswer(url) ?? null,
        reading,
      };
    },
  };
}
