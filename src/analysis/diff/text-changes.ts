import { diffArrays } from 'diff';
import type { Collection } from '../../collection/collection.ts';
import type { TextChange } from '../../protocol/analysis.ts';
import { UsageError } from '../../protocol/errors.ts';
import { requireCapture } from '../choose-capture.ts';
import { pageText } from '../search/page-text.ts';

/** The search for the shortest edit takes time by the square of its length. */
const MAX_EDITED_LINES = 3000;
const TEXT_TYPE = /^text\/|html|json|[/+]xml|javascript/;

async function linesOf(collection: Collection, id: number): Promise<string[]> {
  const capture = requireCapture(collection, id);
  if (capture.verdict === 'redirect') return [];
  if (!TEXT_TYPE.test(capture.mime)) {
    throw new UsageError(`${capture.url} is ${capture.mime}, not text. Save each capture with "andante cat --at".`);
  }
  const text = await pageText(collection.dir, capture);
  return text === '' ? [] : text.replace(/\r?\n$/, '').split(/\r?\n/);
}

/** When the shortest edit is longer than the limit, all between the common start and end counts as replaced. */
export function diffLines(before: string[], after: string[], maxEditLength = MAX_EDITED_LINES): TextChange[] {
  const shorter = Math.min(before.length, after.length);
  let [head, tail] = [0, 0];
  while (head < shorter && before[head] === after[head]) head++;
  while (head + tail < shorter && before.at(-1 - tail) === after.at(-1 - tail)) tail++;
  const removed = before.slice(head, before.length - tail);
  const added = after.slice(head, after.length - tail);
  const middle = diffArrays(removed, added, { maxEditLength })?.map(
    (part): TextChange => ({ change: part.added ? 'added' : part.removed ? 'removed' : 'same', lines: part.value }),
  ) ?? [
    { change: 'removed', lines: removed },
    { change: 'added', lines: added },
  ];
  const changes: TextChange[] = [
    { change: 'same', lines: before.slice(0, head) },
    ...middle,
    { change: 'same', lines: before.slice(before.length - tail) },
  ];
  return changes.filter(({ lines }) => lines.length > 0);
}

/** The visible text of two captures, compared by line. */
export async function diffCaptures(collection: Collection, beforeId: number, afterId: number): Promise<TextChange[]> {
  return diffLines(await linesOf(collection, beforeId), await linesOf(collection, afterId));
}
