import { diffArrays } from 'diff';
import type { Collection } from '../../collection/collection.ts';
import { pageText } from '../../collection/read-capture.ts';
import type { TextChange } from '../../protocol/analysis.ts';
import { UsageError } from '../../protocol/errors.ts';
import { requireCapture } from '../choose-capture.ts';

/** The search for the shortest edit takes time by the square of its length. */
const MAX_EDITED_LINES = 3000;
const TEXT_TYPE = /^text\/|html|json|[/+]xml|javascript/;

async function textLines(collection: Collection, id: number): Promise<string[]> {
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
  return diffLines(await textLines(collection, beforeId), await textLines(collection, afterId));
}

const CONTEXT_LINES = 3;
const SIGNS: Record<TextChange['change'], string> = { same: ' ', added: '+', removed: '-' };

interface Hunk {
  beforeStart: number;
  afterStart: number;
  lines: string[];
}

function hunkHead({ beforeStart, afterStart, lines }: Hunk): string {
  const range = (start: number, otherSign: string): string => {
    const count = lines.filter((line) => !line.startsWith(otherSign)).length;
    return `${count === 0 ? start : start + 1},${count}`;
  };
  return `@@ -${range(beforeStart, '+')} +${range(afterStart, '-')} @@`;
}

/** The hunks of a unified diff, as lines. The diff package's own need a diff that stays within its edit limit. */
export function unifiedLines(changes: TextChange[]): string[] {
  const lines = changes.flatMap(({ change, lines }) => lines.map((line) => SIGNS[change] + line));
  const hunks: Hunk[] = [];
  let hunk: Hunk | null = null;
  let [beforeStart, afterStart] = [0, 0];
  for (const [index, line] of lines.entries()) {
    const around = lines.slice(Math.max(0, index - CONTEXT_LINES), index + CONTEXT_LINES + 1);
    if (around.every((near) => near.startsWith(SIGNS.same))) hunk = null;
    else if (hunk) hunk.lines.push(line);
    else {
      hunk = { beforeStart, afterStart, lines: [line] };
      hunks.push(hunk);
    }
    if (!line.startsWith(SIGNS.added)) beforeStart++;
    if (!line.startsWith(SIGNS.removed)) afterStart++;
  }
  return hunks.flatMap((each) => [hunkHead(each), ...each.lines]);
}
