import { Collection } from './collection/collection.ts';
import { PageSelection } from './collection/page-selection.ts';
import { asRendered, readDecoded, withResponse } from './collection/read-capture.ts';
import { documentOf, readRendering, renderingOf } from './collection/renderings.ts';
import { lastTwoRuns } from './collection/runs.ts';
import { prepareToRead } from './engine/reader.ts';
import type { FIELD_TYPES, Recipe as SavedRecipe, Value } from './protocol/analysis.ts';
import type { ReportedChange as Change, Trouble } from './protocol/changes.ts';
import type { Finding } from './protocol/findings.ts';
import type { Link, LinkFilter } from './protocol/links.ts';
import type { CaptureRow } from './protocol/rows.ts';
import type { Config } from './protocol/settings.ts';
import type { CrawlProgress, CrawlStatus, CrawlSteering } from './protocol/status.ts';
import type { RunSummary } from './protocol/views.ts';

const MAX_PAGE_BYTES = 500_000_000;
const BATCH_PAGES = 2000;

export type { Change, Config, CrawlProgress, CrawlStatus, Finding, Link, LinkFilter, RunSummary, Value };

export interface CrawlOptions extends Config {
  /** The collection's folder, made if need be. */
  out: string;
  /** Aborting stops the crawl cleanly, and leaves it resumable. */
  signal?: AbortSignal;
  /** Called up to four times a second, and at the end. If it throws, the crawl stops and rejects with that error. */
  onProgress?(progress: CrawlProgress): void;
}

/** The promise of a crawl's summary, by which the crawl can be steered meanwhile. */
export type Crawl = Promise<RunSummary> & CrawlSteering;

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
  /** The main content of HTML, or the text of a PDF or text file. Rejects for any other type. */
  markdown(): Promise<string>;
}

export interface PageOptions {
  match?: RegExp;
  /** Every good capture, and not only each URL's newest. */
  all?: boolean;
  /** The site as of this run. */
  run?: number;
  /** Without the pages that have since gone or moved. */
  current?: boolean;
  /** Only captures made through the exit with this label. */
  exit?: string;
  /** Only captures made through an exit in this country. */
  country?: string;
}

/** The keys of a recipe file. */
export interface Recipe extends Omit<PageOptions, 'match'> {
  fields: Record<
    string,
    string | { select: string; type?: (typeof FIELD_TYPES)[number]; list?: boolean; pattern?: string; locale?: string }
  >;
  each?: string;
  key?: string | string[];
  locale?: string;
  match?: string | RegExp;
  from?: string | Date;
  to?: string | Date;
}

/** As a line of `andante extract --format jsonl`. */
export type Row = { url: string; time: string } & Record<string, Value>;

export interface ChangeOptions {
  /** The earlier and the later run. By default, the last two. */
  runs?: [number, number];
  /** Compares its rows, and not the content. A recipe, or the path of its file. */
  recipe?: Recipe | string;
  /** CSS selectors or `json:PATH`s: all that is compared, and what is left out. */
  select?: string[];
  ignore?: string[];
}

export interface OpenCollection {
  /** Throws at a body that cannot be decoded, naming its URL. */
  pages(options?: PageOptions): AsyncGenerator<Page>;
  /** Takes a recipe, or the path of its file with options that override it. Throws at a page that cannot be read, naming its URL. */
  rows(recipe: Recipe | string, options?: Pick<PageOptions, 'all' | 'run' | 'current'>): AsyncGenerator<Row>;
  /** As `andante links` lists them. */
  links(filter?: LinkFilter): AsyncGenerator<Link>;
  /** As `andante diff --content` or `--recipe`. `trouble` says what kept the later run from seeing the site. */
  changes(options?: ChangeOptions): Promise<{ changes: Change[]; trouble: Trouble | null; notes: string[] }>;
  close(): void;
}

/** Crawls as `andante crawl` does. The options are the keys of the config file. */
export function crawl(options: CrawlOptions): Crawl {
  // Loaded here, so that a program that only reads starts quickly.
  const started = import('./engine/steered-crawl.ts').then(({ startSteeredCrawl }) => {
    const { out, signal, onProgress, ...config } = options;
    return startSteeredCrawl(out, config, { signal, onProgress });
  });
  const steering = async (): Promise<CrawlSteering> => (await started).steering;
  const methods: CrawlSteering = {
    status: async () => (await steering()).status(),
    pause: async (target) => (await steering()).pause(target),
    resume: async (target) => (await steering()).resume(target),
    stop: async () => (await steering()).stop(),
    set: async (settings, target) => (await steering()).set(settings, target),
    add: async (urls) => (await steering()).add(urls),
    why: async (url) => (await steering()).why(url),
  };
  return Object.assign(
    started.then(({ summary }) => summary),
    methods,
  );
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
  const markdown = async (): Promise<string> =>
    (await import('./analysis/content/export-markdown.ts')).pageMarkdown(dir, capture);
  const page = {
    url,
    time: new Date(timeMs),
    mime,
    exit,
    country,
    ...content,
    markdown,
    isRendered: rendering !== undefined,
  };
  if (!rendering) return { ...page, response: async () => content, screenshot: async () => null };
  const document = documentOf(db, capture);
  return {
    ...page,
    headers: document ? await withResponse(dir, document, async ({ head }) => head.headers) : [],
    response: async () => (document ? readContent(dir, document) : null),
    screenshot: () => readRendering(dir, rendering, 'screenshot'),
  };
}

const emitWarning = (text: string): void => process.emitWarning(text, 'AndanteWarning');

async function readRecipe(given: Recipe | string): Promise<SavedRecipe> {
  const { readRecipeFile, readRecipeText } = await import('./analysis/extract/recipe-file.ts');
  const asText = (_key: string, value: unknown): unknown =>
    value instanceof RegExp ? (value.ignoreCase ? '(?i)' : '') + value.source : value;
  return typeof given === 'string'
    ? readRecipeFile(given)
    : readRecipeText(JSON.stringify(given, asText), 'The recipe');
}

async function* readRows(
  collection: Collection,
  ...[given, options = {}]: Parameters<OpenCollection['rows']>
): AsyncGenerator<Row> {
  const { extractPages } = await import('./analysis/extract/run.ts');
  const { RowTally } = await import('./analysis/extract/tally.ts');
  const saved = await readRecipe(given);
  const { all: allCaptures = saved.allCaptures, run = saved.run, current = saved.current } = options;
  const recipe = { ...saved, allCaptures, run, current };
  const tally = new RowTally(recipe);
  for (const gap of (await prepareToRead(collection)).gaps) emitWarning(gap);
  for await (const page of extractPages(collection, recipe)) {
    const { url, timeMs } = page.capture;
    if (page.error !== null) throw new Error(`${url}: ${page.error}`);
    tally.add(page.capture, page);
    for (const values of page.rows) {
      const fields = recipe.fields.map(({ name }, index) => [name, values[index]]);
      yield { url, time: new Date(timeMs).toISOString(), ...Object.fromEntries(fields) };
    }
  }
  const { hints, unreadable, warnings } = tally.result;
  for (const text of [...hints, ...unreadable, ...warnings.map(({ url, warning }) => `${url}: ${warning}`)])
    emitWarning(text);
}

/** Opens a collection to read it, which is safe while a crawl is writing to it. */
export function openCollection(dir: string): OpenCollection {
  const collection = Collection.openForReading(dir);
  return {
    async *pages({ match, all, run, current, exit, country } = {}) {
      for (const gap of (await prepareToRead(collection)).gaps) emitWarning(gap);
      const selection = new PageSelection(collection.db, { allCaptures: all, run, current, exit, country }, 'any');
      for await (const captures of selection.batches(BATCH_PAGES)) {
        for (const capture of captures) {
          if (!match || capture.url.search(match) >= 0) yield await readPage(collection, capture);
        }
      }
    },
    rows: (recipe, options) => readRows(collection, recipe, options),
    async *links(filter = {}) {
      for (const gap of (await prepareToRead(collection)).gaps) process.emitWarning(gap, 'AndanteWarning');
      const { listLinks, readGraph } = await import('./analysis/links/list-links.ts');
      const graph = await readGraph(collection, filter);
      if (graph.unreadable > 0)
        process.emitWarning(`${graph.unreadable} of the documents could not be read.`, 'AndanteWarning');
      yield* listLinks(graph, filter);
    },
    async changes({ runs, recipe, select = [], ignore = [] } = {}) {
      for (const gap of (await prepareToRead(collection)).gaps) emitWarning(gap);
      const { compareRuns, reportChange } = await import('./analysis/changes/compare.ts');
      const subject = { recipe: recipe === undefined ? null : await readRecipe(recipe), select, ignore };
      const { changes, ...rest } = await compareRuns(collection, runs ?? lastTwoRuns(collection.db), subject);
      return { changes: changes.map((change) => reportChange(collection, change)), ...rest };
    },
    close: () => collection.close(),
  };
}
