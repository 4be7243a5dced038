import { createContext, Script } from 'node:vm';
import { onDemand } from '../on-demand.ts';
import { messageOf, UsageError } from '../protocol/errors.ts';

const re2 = onDemand<typeof import('re2js')>('re2js');

const BACKTRACKING_LIMIT_MS = 100;
const MAX_TIMEOUTS = 3;
const runTest = new Script('regex.test(text)');

export interface Pattern {
  source: string;
  /** Null when the pattern took too long to decide. */
  test(text: string): boolean | null;
}

/** Look-arounds and back-references need the backtracking engine, so there a time limit stands guard. */
function guarded(source: string, regex: RegExp): Pattern {
  const context = createContext({ regex, text: '' });
  let timeouts = 0;
  let slowFromLength = Infinity;
  return {
    source,
    test(text) {
      if (timeouts >= MAX_TIMEOUTS && text.length >= slowFromLength) return null;
      context.text = text;
      try {
        return runTest.runInContext(context, { timeout: BACKTRACKING_LIMIT_MS }) as boolean;
      } catch {
        timeouts++;
        slowFromLength = Math.min(slowFromLength, text.length);
        return null;
      }
    },
  };
}

/** A user's regular expression, in a form that cannot hang: linear in the text wherever RE2 can run it. */
export function compilePattern(source: string): Pattern {
  const { RE2JS } = re2();
  try {
    const linear = RE2JS.compile(source);
    return { source, test: (text) => linear.test(text) };
  } catch {
    try {
      return guarded(source, new RegExp(source));
    } catch (error) {
      const cause = messageOf(error).split(': ').at(-1);
      throw new UsageError(
        `"${source}" is not a regular expression (${cause}). Write .* for "anything", and \\ before a literal . ? * ( or [.`,
      );
    }
  }
}
