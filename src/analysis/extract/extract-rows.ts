import { createContext, Script } from 'node:vm';
import { asRendered, readDecoded, withShadowRootsInline } from '../../collection/read-capture.ts';
import { TreeTooLarge } from '../../inspect/tree.ts';
import type { ExtractedRow } from '../../protocol/analysis.ts';
import { codeOf, messageOf } from '../../protocol/errors.ts';
import { formatBytes } from '../../protocol/format.ts';
import type { CaptureRow } from '../../protocol/rows.ts';
import { parseSpec, type RecipeField } from './field.ts';
import { pageValues } from './page-values.ts';

export const PAGE_LIMITS = {
  small: { maxBytes: 1_000_000, maxElements: 25_000, maxDepth: 500 },
  large: { maxBytes: 32_000_000, maxElements: 400_000, maxDepth: 10_000 },
};
const MAX_CPU_SECONDS = 15;
export const CAT_HINT = 'Read it with "andante cat".';

export interface ExtractJob {
  dir: string;
  fields: RecipeField[];
  captures: CaptureRow[];
  size: keyof typeof PAGE_LIMITS;
}

export function failedRow({ id, url, timeMs }: CaptureRow, fields: RecipeField[], error: string): ExtractedRow {
  return { captureId: id, url, timeMs, values: Array(fields.length).fill(null), error };
}

async function extractRow({ dir, fields, size }: ExtractJob, capture: CaptureRow): Promise<ExtractedRow | null> {
  const limits = PAGE_LIMITS[size];
  try {
    const shown = asRendered(capture);
    const { text, isCut } = await readDecoded(dir, shown, limits.maxBytes);
    if (isCut) throw new TreeTooLarge(`The page is over ${formatBytes(limits.maxBytes)}`);
    const html = withShadowRootsInline(text());
    const specs = fields.map(({ spec }) => parseSpec(spec));
    const values = withinCpuTime(MAX_CPU_SECONDS * 1000, () => pageValues(html, specs, limits));
    if (!values) throw new Error(`The page takes over ${MAX_CPU_SECONDS} s of processor time. Try simpler selectors.`);
    const row = { captureId: capture.id, url: capture.url, timeMs: capture.timeMs, values, error: null };
    if (shown.truncated === null) return row;
    const warning = `The capture is truncated (${capture.truncated}), so fields may be missing or cut short.`;
    return { ...row, warning };
  } catch (error) {
    if (!(error instanceof TreeTooLarge)) return failedRow(capture, fields, messageOf(error));
    return size === 'small' ? null : failedRow(capture, fields, `${error.message}. ${CAT_HINT}`);
  }
}

/** One row for each capture, in order, with its error if it cannot be read. Null for a page that is not small. */
export async function extractRows(job: ExtractJob): Promise<(ExtractedRow | null)[]> {
  const rows: (ExtractedRow | null)[] = [];
  for (const capture of job.captures) rows.push(await extractRow(job, capture));
  return rows;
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
