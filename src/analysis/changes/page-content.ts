// What is compared of one capture: its title, its text and its structured data.
import { type CheerioAPI, load } from 'cheerio';
import type { JSONPathQuery } from 'json-p3';
import type { Collection } from '../../collection/collection.ts';
import { collapseSpace } from '../../inspect/text.ts';
import { parseTree } from '../../inspect/tree.ts';
import type { Value } from '../../protocol/analysis.ts';
import type { ContentFilter } from '../../protocol/changes.ts';
import { messageOf, UsageError } from '../../protocol/errors.ts';
import { isRecord } from '../../protocol/patch.ts';
import type { CaptureRow } from '../../protocol/rows.ts';
import { textOf } from '../extract/dom.ts';
import { PAGE_LIMITS, readSource, withinPageTime } from '../extract/extract-rows.ts';
import { compileJsonQuery, JsonLd, parseJsonBody } from '../extract/json.ts';
import { type Line, mainLines, selectedLines } from './main-text.ts';

/** The text is read by recursion. */
const TREE_LIMITS = { ...PAGE_LIMITS.large, maxDepth: 1000 };
const TEXT_TYPE = /^text\/|html|json|[/+]xml|javascript/;
const JSON_PATH = /^(json:\s*|(?=\$))/i;
const META_TAGS = 'meta[property^="product:"], meta[property^="og:price"], meta[property="og:availability"]';

export interface PageContent {
  title: string;
  lines: Line[];
  /** A JSON response under `$`, and a page's structured data under each thing's type. */
  data: Record<string, Value>;
  isFeed?: boolean;
}

interface Selectors {
  css: string;
  paths: JSONPathQuery[];
}

function compileSelectors(texts: string[]): Selectors {
  const [css, paths]: [string[], JSONPathQuery[]] = [[], []];
  for (const text of texts.map((given) => given.trim())) {
    try {
      if (JSON_PATH.test(text)) paths.push(compileJsonQuery(text.replace(JSON_PATH, '').replace(/^(?!\$)\.?/, '$$.')));
      else if (/^<|[>+~]$/.test(text)) throw new Error('it is incomplete');
      else if (load('<p>').root().find(text)) css.push(text);
    } catch (error) {
      const cause = messageOf(error).trim();
      throw new UsageError(`"${text}" is not a selector (${cause}). Write one such as .price or json:$.items.`);
    }
  }
  return { css: css.join(', '), paths };
}

function structuredData($: CheerioAPI): Record<string, Value> {
  const byName = new Map<string, Value[]>();
  const add = (name: string, value: Value): unknown => byName.get(name)?.push(value) ?? byName.set(name, [value]);
  for (const node of new JsonLd(Array.from($('script[type*="ld+json" i]'), textOf)).nodes) {
    const { '@graph': _nodes, '@context': _context, ...own } = node;
    if (Object.keys(own).length > 0) add(String(own['@type'] ?? 'Thing'), own);
  }
  // Microdata that is shown is part of the text already.
  for (const { attribs } of $(`meta[itemprop], link[itemprop], ${META_TAGS}`))
    add(attribs.itemprop ?? attribs.property ?? '', attribs.content ?? attribs.href ?? '');
  return Object.fromEntries([...byName].map(([name, all]) => [name, all.length === 1 ? (all[0] as Value) : all]));
}

function feedEntries(xml: string): string[] {
  const $ = load(xml, { xml: true });
  return Array.from($('item, entry'), (entry) => {
    const link = $(entry).children('link').first();
    return `${$(entry).children('title').text()} · ${link.attr('href') ?? link.text()}`;
  });
}

/** Reads captures through the user's selectors. */
export class ContentReader {
  readonly isSelective: boolean;
  private readonly select: Selectors;
  private readonly ignore: Selectors;

  /** Throws a `UsageError` for a selector that is not one. */
  constructor({ select, ignore }: ContentFilter) {
    [this.select, this.ignore] = [compileSelectors(select), compileSelectors(ignore)];
    this.isSelective = select.length > 0;
  }

  /** Null for a file that is not text. */
  async read({ dir }: Collection, capture: CaptureRow): Promise<PageContent | null> {
    if (!TEXT_TYPE.test(capture.mime)) return null;
    const { text, mime } = await readSource(dir, capture, 'large');
    const json = parseJsonBody(text);
    if (json !== undefined) return { title: '', lines: [], data: this.filtered({ $: json }) };
    if (mime.includes('html')) return withinPageTime(() => this.readHtml(text), 'Try simpler selectors.');
    const isFeed = mime.includes('xml') && /<(rss|feed|rdf:RDF)[\s>]/.test(text.slice(0, 2000));
    const parts = isFeed
      ? feedEntries(text)
      : mime.includes('xml')
        ? text.split(/(?<=>)\s*(?=<[^/!])/)
        : text.split('\n');
    const lines = parts.map((part) => ({ text: collapseSpace(part), place: '', links: 'none' as const }));
    return { title: '', lines: this.isSelective ? [] : lines.filter((line) => line.text), data: {}, isFeed };
  }

  private readHtml(html: string): PageContent {
    const $ = parseTree(html, TREE_LIMITS);
    if (this.ignore.css) $.root().find(this.ignore.css).remove();
    const data = this.filtered(structuredData($));
    if (this.isSelective) return { title: '', lines: this.select.css ? selectedLines($, this.select.css) : [], data };
    return { title: collapseSpace($('head > title').first().text()), lines: mainLines($), data };
  }

  /** Paths begin at a response, or at each thing in a page's structured data. */
  private filtered(data: Record<string, Value>): Record<string, Value> {
    const kept: [string, Value][] = [];
    for (const [name, root] of Object.entries(data)) {
      for (const { location } of this.ignore.paths.flatMap((path) => path.query(root).nodes)) {
        const holder = location.slice(0, -1).reduce((at: unknown, step) => Object(at)[step], root);
        if (isRecord(holder)) delete holder[String(location.at(-1))];
        else if (Array.isArray(holder)) holder[Number(location.at(-1))] = null;
      }
      if (!this.isSelective) kept.push([name, root]);
      for (const path of this.select.paths) {
        const values = path.query(root).values() as Value[];
        const at = name + path.toString().slice(1);
        if (values.length > 0) kept.push([at, path.singularQuery() ? (values[0] as Value) : values]);
      }
    }
    return Object.fromEntries(kept);
  }
}
