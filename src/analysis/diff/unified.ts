import type { TextChange } from '../../protocol/analysis.ts';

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

/** The hunks of a unified diff, as lines. */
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
