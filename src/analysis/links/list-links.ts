// Links as the command line, the library and an export list them.
import type { Collection } from '../../collection/collection.ts';
import type { Task } from '../../protocol/analysis.ts';
import { UsageError } from '../../protocol/errors.ts';
import { describeResult, type Link, type LinkFilter } from '../../protocol/links.ts';
import { parseSeedUrl } from '../../settings/seed-url.ts';
import { csvHead, csvLine } from '../csv.ts';
import { type BareLink, LinkGraph } from './link-graph.ts';

const BATCH = 100;

/** A URL as the user typed it, in the form that links have. */
export function linkUrl(typed: string): string {
  const parsed = parseSeedUrl(typed);
  if ('problem' in parsed) throw new UsageError(`"${typed}": ${parsed.problem}`);
  return parsed.url;
}

export async function readGraph(
  collection: Collection,
  { run, from, to }: LinkFilter,
  task: Task = {},
): Promise<LinkGraph> {
  // Before the archive is read, which may take long.
  for (const typed of [from, to]) if (typed !== undefined) linkUrl(typed);
  const graph = new LinkGraph(collection, run);
  for await (const { done, total } of graph.read()) {
    task.signal?.throwIfAborted();
    task.onProgress?.(done, total);
  }
  return graph;
}

function* batches(ids: number[]): Generator<number[]> {
  for (let start = 0; start < ids.length; start += BATCH) yield ids.slice(start, start + BATCH);
}

function* candidates(graph: LinkGraph, { list = 'all', from, to }: LinkFilter): Generator<BareLink> {
  const into = to === undefined ? null : graph.linksInto(linkUrl(to));
  if (from !== undefined) {
    const out = graph.linksOutOf(linkUrl(from));
    if (!out) throw new UsageError(`${from} is not saved, so its links are not known. "andante ls" lists what is.`);
    const ways = into && new Set(into.map(({ url }) => url));
    yield* out.filter(({ url }) => ways?.has(url) ?? true);
  } else if (into) yield* into;
  else if (list === 'all') for (const ids of batches([...graph.documentIds])) yield* graph.linksIn(ids);
  else {
    for (const ids of batches(graph.lists[list])) {
      const urls = graph.linkedUrls(ids);
      // A URL in every page's menu has too many links to be read along with others.
      const groups = (urls[0]?.links ?? 0) > BATCH ? ids.map((id) => [id]) : [ids];
      for (const group of groups) yield* graph.linksToIds(group);
      for (const { url, links } of urls) if (links === 0) yield { from: null, url, text: '', kind: 'page' };
    }
  }
}

/** All links come page by page. Those of any other list come by the URL that they lead to, the most linked first. */
export function* listLinks(graph: LinkGraph, filter: LinkFilter): Generator<Link> {
  const { list = 'all' } = filter;
  for (const candidate of candidates(graph, filter)) {
    const link = graph.withResult(candidate);
    if (list === 'all' || (list === 'redirects' ? link.redirects.length > 0 : link.state === list)) yield link;
  }
}

export const linkCsvHead = (): string => csvHead(['from', 'url', 'text', 'status', 'state', 'kind', 'detail']);

export function linkCsvLine(link: Link): string {
  return csvLine([link.from, link.url, link.text, link.status, link.state, link.kind, describeResult(link)]);
}
