// Words for what a schema has refused.
import type { z } from 'zod';

/** Undefined unless the value is of the right type, and too small or too big. Only a number is ever quoted. */
export function boundProblem(issue: z.core.$ZodIssue, name: string): string | undefined {
  if (issue.code !== 'too_small' && issue.code !== 'too_big') return undefined;
  const bound =
    issue.code === 'too_big'
      ? `at most ${issue.maximum}`
      : `${issue.inclusive ? 'at least' : 'more than'} ${issue.minimum}`;
  if (typeof issue.input === 'number') return `${name} must be ${bound}, but is ${issue.input}.`;
  if (issue.code === 'too_small' && issue.minimum === 1) return `${name} must not be empty.`;
  return `${name} must have ${bound} ${issue.origin === 'string' ? 'characters' : 'items'}.`;
}

/** A mistake in a value, which a user can make, is a plain sentence. One in the request's shape names the request. */
export function describeBadInput(request: string, { issues }: z.ZodError): string {
  const lines = issues.map((issue) => {
    const name = issue.path.findLast((key) => typeof key === 'string') ?? 'The input';
    if (issue.code === 'invalid_type' && issue.expected === 'int') return `${name} must be a whole number.`;
    if (issue.code === 'custom' || issue.code === 'invalid_format') return `${name}: ${issue.message}`;
    return (
      boundProblem(issue, name) ?? `Bad "${request}" request: ${issue.path.join('.') || 'input'}: ${issue.message}`
    );
  });
  return [...new Set(lines)].join('\n');
}
