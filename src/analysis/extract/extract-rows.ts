import { decodeText } from '../../inspect/charset.ts';
import type { ExtractedRow } from '../../protocol/analysis.ts';
import { messageOf } from '../../protocol/errors.ts';
import { formatBytes } from '../../protocol/format.ts';
import type { CaptureRow } from '../../protocol/rows.ts';
import { headerValue } from '../../protocol/words.ts';
import { readDecoded } from '../read-body.ts';
import { type Field, parseSpec, type Spec } from './field.ts';
import { pageValues } from './page-values.ts';

/** A parsed page takes some thirty times its size in memory. */
const MAX_PAGE_BYTES = 32_000_000;

export interface ExtractJob {
  dir: string;
  fields: Field[];
  captures: CaptureRow[];
}

async function extractRow(dir: string, capture: CaptureRow, specs: Spec[]): Promise<ExtractedRow> {
  const row = { captureId: capture.id, url: capture.url, timeMs: capture.timeMs };
  try {
    const { bytes, headers, isCut } = await readDecoded(dir, capture, MAX_PAGE_BYTES);
    if (isCut) throw new Error(`The page is over ${formatBytes(MAX_PAGE_BYTES)}. Read it with "andante cat".`);
    return { ...row, values: pageValues(decodeText(bytes, headerValue(headers, 'content-type')), specs), error: null };
  } catch (error) {
    return { ...row, values: specs.map(() => null), error: messageOf(error) };
  }
}

/** One row for each capture, in order. A page that cannot be read gets a row with its error. */
export async function extractRows({ dir, fields, captures }: ExtractJob): Promise<ExtractedRow[]> {
  const specs = fields.map(({ spec }) => parseSpec(spec));
  const rows: ExtractedRow[] = [];
  for (const capture of captures) rows.push(await extractRow(dir, capture, specs));
  return rows;
}
