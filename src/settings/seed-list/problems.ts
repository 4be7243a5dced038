import type { Row } from '../rows.ts';
import { parseSeedUrl } from '../seed-url.ts';
import { type Table, URL_HEADING } from './table.ts';

export interface SeedProblem {
  /** Counted from 1. */
  line: number;
  /** With any password masked. */
  text: string;
  reason: string;
}

export interface SeedList {
  /** Normalised, in order, each once. */
  urls: string[];
  /** Lines that were left out, and doubts about how one was read. */
  problems: SeedProblem[];
}

const MAX_PROBLEM_CHARACTERS = 200;
/** A heading further down a list, or a line of punctuation such as a rule or a code fence. */
const SECTION_HEADING = /^(?:[^/@]*:|\[[^/]*\]|[^\p{L}\d]*)$/u;

export function isHeading({ cells }: Row, table: Table | null): boolean {
  const filled = cells.filter((cell) => cell !== '');
  if (filled.every((cell) => SECTION_HEADING.test(cell))) return true;
  if (!table) return URL_HEADING.test(cells[0] ?? '');
  const cell = cells[table.urlColumn] ?? '';
  const isLoneText = filled.length === 1 && !filled[0]?.includes('://');
  return URL_HEADING.test(cell) || (isLoneText && (cell === '' || cell.startsWith('#')));
}

function subjectOf({ cells }: Pick<Row, 'cells'>, table: Table | null): string | undefined {
  return cells[table?.urlColumn ?? 0] || undefined;
}

export function explainNoAddress(row: Row, table: Table | null): string {
  const subject = subjectOf(row, table);
  if (subject === undefined) return 'This row has no web address.';
  if (/\s/.test(subject)) return 'There is no web address here. Start the line with # if it is a comment.';
  const result = parseSeedUrl(subject);
  if ('problem' in result) return result.problem;
  return 'This does not end like a host name (.com, .org, .de). If it is one, put https:// before it.';
}

export function seedProblemOf(row: Omit<Row, 'untrimmedCells'>, table: Table | null, reason: string): SeedProblem {
  const line = row.text.trim();
  // Other columns may be private, so a table shows one cell, unless its delimiter cut a password in two.
  const cell = subjectOf(row, table) ?? row.cells.find(Boolean) ?? '';
  const isCutPassword = /:(?!\/\/)/.test(cell) && !cell.includes('@') && line.includes('@');
  const text = maskPassword(table && !isCutPassword ? cell : line);
  const shown = text.length > MAX_PROBLEM_CHARACTERS ? `${text.slice(0, MAX_PROBLEM_CHARACTERS)}…` : text;
  return { line: row.line, text: shown, reason };
}

/** Masks up to the last @, because a password may hold any character, and a user name may be a token. */
function maskPassword(text: string): string {
  const at = text.lastIndexOf('@');
  const colon = text.indexOf(':');
  if (colon < 0 || colon > at || /^mailto:/i.test(text)) return text;
  return `${text.slice(0, colon + (text.startsWith('://', colon) ? 3 : 1))}***${text.slice(at)}`;
}
