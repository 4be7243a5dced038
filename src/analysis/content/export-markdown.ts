// Saved pages as Markdown: one page, a folder or ZIP of files, or JSON Lines.
import { hash } from 'node:crypto';
import { once } from 'node:events';
import { mkdir, readFile, writeFile } from 'node:fs/promises';
import { basename, dirname, join } from 'node:path';
import { Readable } from 'node:stream';
import { ZipFile } from 'yazl';
import type { Collection } from '../../collection/collection.ts';
import { type PageScope, PageSelection } from '../../collection/page-selection.ts';
import { isPdf, pageText } from '../../collection/read-capture.ts';
import type { JobResult, Recipe, Task } from '../../protocol/analysis.ts';
import { codeOf, messageOf, UsageError } from '../../protocol/errors.ts';
import { safeFileName } from '../../protocol/file-jobs.ts';
import { plural } from '../../protocol/format.ts';
import type { CaptureRow } from '../../protocol/rows.ts';
import { decodeLeniently } from '../../protocol/url.ts';
import { writeAtomically } from '../../system/files.ts';
import type { ExtractedPage } from '../extract/extract-rows.ts';
import { ExtractPool } from '../extract/pool.ts';
import { extractPages } from '../extract/run.ts';
import { escapeMarkup, withoutControls } from './markdown.ts';

const MAIN_CONTENT: Recipe = {
  fields: [{ name: 'markdown', spec: 'markdown:' }],
  match: null,
  fromMs: null,
  toMs: null,
  allCaptures: false,
};
const MAX_LISTED_PROBLEMS = 1000;
/** At up to four bytes a letter, these keep a name under 255 bytes, and a path under 4,096. */
const MAX_NAME_CHARS = 56;
const MAX_FOLDERS = 12;
const FRONT_MATTER_START = '---\nurl: ';

function markdownOf({ rows, error }: ExtractedPage): string {
  if (error !== null) throw new Error(error);
  return String(rows[0]?.[0] ?? '');
}

/** The main content of an HTML page, by its DOM if it was rendered, or the text of a PDF or text file. */
export async function pageMarkdown(dir: string, capture: CaptureRow): Promise<string> {
  if (capture.mime.includes('html')) {
    await using pool = new ExtractPool(dir, MAIN_CONTENT);
    return markdownOf((await pool.extract([capture]))[0] as ExtractedPage);
  }
  if (isPdf(capture))
    return escapeMarkup(withoutControls(await pageText(dir, capture)).replace(/\\|\](?=\()/g, '\\$&'));
  if (/^text\/(plain|(x-)?markdown)$/.test(capture.mime)) return withoutControls(await pageText(dir, capture));
  throw new Error(`${capture.url} is ${capture.mime}. Only HTML, PDF and text can be given as Markdown.`);
}

interface Document {
  url: string;
  time: string;
  title: string | null;
  markdown: string;
}

const fileText = ({ url, time, title, markdown }: Document): string =>
  `${FRONT_MATTER_START}${JSON.stringify(url)}\ntime: ${time}\ntitle: ${JSON.stringify(title)}\n---\n\n${markdown}\n`;

/** Gives each URL a path that follows its own, stays in the folder, and differs from the others in any letter case. */
function createNamer(): (url: string) => string {
  const taken = new Set<string>();
  const safe = (text: string): string =>
    safeFileName([...decodeLeniently(text).normalize()].slice(0, MAX_NAME_CHARS).join('')) || '_';
  return (url) => {
    const { host, pathname, search, hash: route } = new URL(url);
    const folders = [host, ...pathname.split('/').slice(1)];
    const name = safe((folders.pop()?.replace(/\.x?html?$/i, '') || 'index') + search + route);
    const stem = [...folders.slice(0, MAX_FOLDERS).map((folder) => safe(folder).replace(/\.md$/i, '_md')), name].join(
      '/',
    );
    const unique = taken.has(stem.toLowerCase()) ? `${stem}~${hash('sha1', url).slice(0, 10)}` : stem;
    taken.add(unique.toLowerCase());
    return `${unique}.md`;
  };
}

async function writeFolder(folder: string, documents: AsyncIterable<Document>): Promise<void> {
  await mkdir(folder, { recursive: true, mode: 0o700 }).catch((error: unknown) => {
    const cause = codeOf(error) === 'EEXIST' ? 'it is a file' : messageOf(error);
    throw new UsageError(
      `Cannot make the folder ${folder}: ${cause}. Name a folder, or a file that ends in .jsonl or .zip.`,
    );
  });
  const nameOf = createNamer();
  for await (const document of documents) {
    const path = join(folder, nameOf(document.url));
    const before = await readFile(path, 'utf8').catch(() => '');
    if (before !== '' && !before.startsWith(FRONT_MATTER_START)) {
      throw new UsageError(`${path} is not from an export, and would be overwritten. Choose another folder.`);
    }
    await mkdir(dirname(path), { recursive: true });
    await writeFile(path, fileText(document));
  }
}

function writeZip(path: string, documents: AsyncIterable<Document>): Promise<void> {
  return writeAtomically(path, async (file) => {
    const zip = new ZipFile();
    const nameOf = createNamer();
    const add = async (): Promise<void> => {
      for await (const document of documents) {
        const text = Readable.from([Buffer.from(fileText(document))]);
        zip.addReadStream(text, nameOf(document.url), { mtime: new Date(document.time) });
        // So that pages are read no faster than they are written.
        await once(text, 'end');
      }
    };
    await Promise.all([writeFile(file, zip.outputStream), add().finally(() => zip.end())]);
  });
}

/** `path` is a folder, unless it ends in .jsonl or .zip. Pages come first, then PDFs. */
export async function exportMarkdown(
  collection: Collection,
  scope: PageScope,
  path: string,
  task: Task,
): Promise<JobResult> {
  if (/\.(wacz|cdxj|json|csv|md)$/i.test(path)) {
    throw new UsageError(
      `Markdown goes to a folder, or a file that ends in .jsonl or .zip. "andante cat --markdown" prints one page.`,
    );
  }
  const recipe = { ...MAIN_CONTENT, ...scope };
  const pdfs = new PageSelection(collection.db, recipe, 'pdf');
  const counts = { saved: 0, failed: 0, gone: 0 };
  const problems: string[] = [];
  async function* read(capture: CaptureRow, convert: () => string | Promise<string>): AsyncGenerator<Document> {
    const { url, timeMs, title } = capture;
    let markdown: string;
    try {
      markdown = await convert();
    } catch (error) {
      if (counts.failed++ < MAX_LISTED_PROBLEMS) problems.push(`${url}: ${messageOf(error)}`);
      return;
    }
    counts.saved++;
    if (!scope.current && pdfs.hasSinceGone(capture)) counts.gone++;
    yield { url, time: new Date(timeMs).toISOString(), title, markdown };
  }
  async function* documents(): AsyncGenerator<Document> {
    for await (const page of extractPages(collection, recipe, task)) yield* read(page.capture, () => markdownOf(page));
    for await (const captures of pdfs.batches(100, task.signal)) {
      for (const capture of captures) {
        task.signal?.throwIfAborted();
        yield* read(capture, () => pageMarkdown(collection.dir, capture));
      }
    }
  }
  if (/\.zip$/i.test(path)) await writeZip(path, documents());
  else if (!/\.(jsonl|ndjson)$/i.test(path)) await writeFolder(path, documents());
  else {
    await writeAtomically(path, async (file) => {
      for await (const document of documents()) await file.appendFile(`${JSON.stringify(document)}\n`);
    });
  }
  const unread = counts.failed > 0 ? ` ${plural(counts.failed, 'page')} could not be read.` : '';
  const gone = `Included ${plural(counts.gone, 'page')} that had since gone or moved. --current leaves those out.`;
  return {
    message: `Saved ${plural(counts.saved, 'page')} as Markdown to ${basename(path)}.${unread}`,
    problems,
    notes: counts.gone > 0 ? [gone] : undefined,
  };
}
