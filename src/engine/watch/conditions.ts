// The conditions under which a changed row is worth an alert, such as "price < 10".
import type { Recipe } from '../../protocol/analysis.ts';
import { asNumber, type Change, valueText } from '../../protocol/changes.ts';
import { UsageError } from '../../protocol/errors.ts';

const EXAMPLES = 'Write one such as "price < 10", "price drops", "stock = In stock" or "removed".';
const CLAUSE = /^(.+?)(?:\s*(<=|>=|!=|==?|<|>)\s*|\s+(contains|drops|rises|changes)\b\s*)(.*)$/is;
const ORDERINGS: Record<string, (difference: number) => boolean> = {
  '<': (difference) => difference < 0,
  '<=': (difference) => difference <= 0,
  '>': (difference) => difference > 0,
  '>=': (difference) => difference >= 0,
};

interface Clause {
  /** Null for one that names a kind of change. */
  field: string | null;
  holds(change: Change): boolean;
}

function orderingOf({ name, type }: Recipe['fields'][number], wanted?: string): (value: unknown) => number {
  if (type !== 'number' && type !== 'date')
    throw new UsageError(
      `"${name}" is text, which has no order. Give it "type: number" or "type: date" in the recipe.`,
    );
  const read = (value: unknown): number => (type === 'date' ? Date.parse(`${value}`) : (asNumber(value) ?? Number.NaN));
  if (wanted === undefined || (!Number.isNaN(read(wanted)) && (type === 'number' || /^\d{4}-/.test(wanted))))
    return read;
  throw new UsageError(`"${wanted}" is not a ${type}. Write it as ${type === 'date' ? '2027-03-31' : '1299.5'}.`);
}

function parseClause(text: string, { fields }: Recipe): Clause {
  const kind = text.toLowerCase();
  if (['added', 'removed', 'changed'].includes(kind)) return { field: null, holds: ({ change }) => change === kind };
  const [, typed = '', sign, word, rest = ''] = CLAUSE.exec(text) ?? [];
  const operator = sign ?? word?.toLowerCase() ?? '';
  const isAboutEdit = ['drops', 'rises', 'changes'].includes(operator);
  if (!operator || isAboutEdit !== (rest === '')) throw new UsageError(`"${text}" is not a condition. ${EXAMPLES}`);
  const field =
    fields.find(({ name }) => name === typed) ?? fields.find(({ name }) => name.toLowerCase() === typed.toLowerCase());
  if (!field)
    throw new UsageError(`"${typed}" is not a field. The recipe has ${fields.map(({ name }) => name).join(', ')}.`);
  const wanted = rest.replace(/^(["'])(.*)\1$/s, '$2');
  const clause = (holds: (value: unknown, edit?: Change['edits'][0]) => boolean): Clause => ({
    field: field.name,
    holds: ({ row, edits }) =>
      holds(
        row?.[field.name],
        edits.find((edit) => edit.field === field.name),
      ),
  });
  if (operator === 'changes') return clause((_, edit) => edit !== undefined);
  const ordering = ORDERINGS[operator];
  if (isAboutEdit || ordering) {
    const read = orderingOf(field, ordering && wanted);
    if (ordering) return clause((value) => ordering(read(value) - read(wanted)));
    return clause((value, edit) => (read(value) - read(edit?.old)) * (operator === 'drops' ? -1 : 1) > 0);
  }
  const lower = (value: unknown): string => valueText(value).toLowerCase();
  if (operator === 'contains') return clause((value) => value !== null && lower(value).includes(lower(wanted)));
  const isEqual = (value: unknown): boolean =>
    typeof value === 'number' ? value === Number(wanted) : lower(value) === lower(wanted);
  return clause((value) => isEqual(value) === (operator !== '!='));
}

/**
 * Throws a `UsageError` for a condition that is not one. A condition on values is met by a row that comes with them, or
 * in which one of the fields that it names has changed. So a cheap row is not reported again for each new review.
 */
export function compileConditions(texts: string[], recipe: Recipe | null): (change: Change) => boolean {
  if (texts.length === 0) return () => true;
  if (!recipe) throw new UsageError('A condition is about the fields of rows, so it needs a recipe.');
  const splitAtAnd = (text: string): string[] => text.split(/\s+and\s+(?=(?:[^"]*"[^"]*")*[^"]*$)/i);
  const conditions = texts.map((text) => splitAtAnd(text).map((clause) => parseClause(clause.trim(), recipe)));
  return (change) => {
    const isNews = ({ field }: Clause): boolean =>
      field === null || change.change === 'added' || change.edits.some((edit) => edit.field === field);
    return conditions.some((clauses) => clauses.every(({ holds }) => holds(change)) && clauses.some(isNews));
  };
}
