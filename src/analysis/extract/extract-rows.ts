import { createContext, Script } from 'node:vm';
import { asRendered, readDecoded, withShadowRootsInline } from '../../collection/read-capture.ts';
import { TreeTooLarge } from '../../inspect/tree.ts';
import { codeOf, messageOf } from '../../protocol/errors.ts';
import { formatBytes } from '../../protocol/format.ts';
import { headerValue } from '../../protocol/headers.ts';
import type { CaptureRow } from '../../protocol/rows.ts';
import { type CompiledRecipe, compileRecipe, type RowRecipe } from './field.ts';
import { type PageSource, type PageValues, pageValues } from './page-values.ts';

export const PAGE_LIMITS = {
  small: { maxBytes: 1_000_000, maxElements: 25_000, maxDepth: 500, maxRowChars: 1_000_000 },
  large: { maxBytes: 32_000_000, maxElements: 400_000, maxDepth: 10_000, maxRowChars: 64_000_000 },
};
const MAX_CPU_SECONDS = 15;
const SHARED_CPU_MS = 1000;
/** Of the pages that wait to share a timer. */
const MAX_HELD_CHARS = 500_000;
export const CAT_HINT = 'Read it with "andante cat".';

export type PageSize = keyof typeof PAGE_LIMITS;

export interface ExtractJob {
  dir: string;
  recipe: RowRecipe;
  captures: CaptureRow[];
  size: PageSize;
}

export interface ExtractedPage extends PageValues {
  /** Why the page could not be read. It then has no rows. */
  error: string | null;
  warning?: string;
}

export const failedPage = (error: string): ExtractedPage => ({
  rows: [],
  unreadable: [],
  repeated: [],
  outside: [],
  error,
});

/** A capture's text, by its DOM if it has one. Throws `TreeTooLarge` for one past the limit. */
export async function readSource(dir: string, capture: CaptureRow, size: PageSize): Promise<PageSource> {
  const { maxBytes } = PAGE_LIMITS[size];
  const shown = asRendered(capture);
  const { text, isCut, headers } = await readDecoded(dir, shown, maxBytes);
  if (isCut) throw new TreeTooLarge(`The page is over ${formatBytes(maxBytes)}`);
  const { url, mime } = shown;
  const language = headerValue(headers, 'content-language');
  return { url, mime, language, text: mime.includes('html') ? withShadowRootsInline(text()) : text() };
}

/** Runs the work on one page, or throws once it has used a page's share of processor time. */
export function withinPageTime<Result>(work: () => Result, advice: string): Result {
  const result = withinCpuTime(MAX_CPU_SECONDS * 1000, work);
  if (result === null) throw new Error(`The page takes over ${MAX_CPU_SECONDS} s of processor time. ${advice}`);
  return result;
}

function failureOf(error: unknown, size: PageSize): ExtractedPage | null {
  if (!(error instanceof TreeTooLarge)) return failedPage(messageOf(error));
  return size === 'small' ? null : failedPage(`${error.message}. ${CAT_HINT}`);
}

/** The work on one page that is left once it has been read. */
type PageWork = () => ExtractedPage | null;

function rowsOfPage(
  source: PageSource,
  capture: CaptureRow,
  recipe: CompiledRecipe,
  size: PageSize,
): ExtractedPage | null {
  try {
    const values = pageValues(source, recipe, PAGE_LIMITS[size]);
    if (asRendered(capture).truncated === null) return { ...values, error: null };
    const warning = `The capture is truncated (${capture.truncated}), so fields may be missing or cut short.`;
    return { ...values, error: null, warning };
  } catch (error) {
    return failureOf(error, size);
  }
}

/** A timer starts a thread, which costs more than a small page. So pages share one, until they prove to be slow. */
function runTimed(works: PageWork[]): (ExtractedPage | null)[] {
  const pages: (ExtractedPage | null)[] = [];
  if (works.length > 1)
    withinCpuTime(SHARED_CPU_MS, () => {
      for (const work of works.slice(pages.length)) pages.push(work());
    });
  for (const work of works.slice(pages.length)) {
    try {
      pages.push(...withinPageTime(() => [work()], 'Try simpler selectors.'));
    } catch (error) {
      pages.push(failedPage(messageOf(error)));
    }
  }
  return pages;
}

/** A thread gets job after job with the same. */
let lastRecipe: { key: string; recipe: CompiledRecipe } | undefined;

/** The rows of each capture, in order, or its error if it cannot be read. Null for a page that is not small. */
export async function extractRows({
  dir,
  captures,
  size,
  recipe: given,
}: ExtractJob): Promise<(ExtractedPage | null)[]> {
  const key = JSON.stringify(given);
  if (lastRecipe?.key !== key) lastRecipe = { key, recipe: compileRecipe(given) };
  const { recipe } = lastRecipe;
  const pages: (ExtractedPage | null)[] = [];
  const works: PageWork[] = [];
  let heldChars = 0;
  for (const capture of captures) {
    try {
      const source = await readSource(dir, capture, size);
      works.push(() => rowsOfPage(source, capture, recipe, size));
      heldChars += source.text.length;
    } catch (error) {
      works.push(() => failureOf(error, size));
    }
    if (heldChars < MAX_HELD_CHARS) continue;
    pages.push(...runTimed(works.splice(0)));
    heldChars = 0;
  }
  return [...pages, ...runTimed(works)];
}

const context = createContext({ work: null });
const callWork = new Script('work()');

/** Node 20 can tell only the whole process's time, which is never less than this thread's. */
function cpuMs(): number {
  const { user, system } = process.threadCpuUsage?.() ?? process.cpuUsage();
  return (user + system) / 1000;
}

/**
 * Runs `work`, or gives null once it has used `limitMs` of processor time. Only a timer can stop running code, so work
 * that the timer stopped before it had its share of a busy machine is run again, with longer to go.
 */
export function withinCpuTime<Result>(limitMs: number, work: () => Result): Result | null {
  for (let timeout = Math.ceil(limitMs * 1.25); ; timeout *= 2) {
    const beforeMs = cpuMs();
    context.work = work;
    try {
      return callWork.runInContext(context, { timeout, displayErrors: false }) as Result;
    } catch (error) {
      if (codeOf(error) !== 'ERR_SCRIPT_EXECUTION_TIMEOUT') throw error;
      if (cpuMs() - beforeMs >= limitMs) return null;
    } finally {
      context.work = null;
    }
  }
}
