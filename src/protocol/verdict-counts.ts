import { z } from 'zod';
import { VERDICTS, type Verdict } from './words.ts';

export const verdictCountsSchema = z.record(z.enum(VERDICTS), z.number());
export type VerdictCounts = z.infer<typeof verdictCountsSchema>;

export function noVerdicts(): VerdictCounts {
  return Object.fromEntries(VERDICTS.map((name) => [name, 0])) as Record<Verdict, number>;
}

export function totalOf(counts: VerdictCounts): number {
  return VERDICTS.reduce((sum, name) => sum + counts[name], 0);
}

/** Real pages and redirects. */
export function validOf(counts: VerdictCounts): number {
  return counts.ok + counts.redirect;
}

/** The validated success rate. */
export function validShare(counts: VerdictCounts): number | null {
  const total = totalOf(counts);
  return total === 0 ? null : validOf(counts) / total;
}

/** Challenge, block and suspect pages together. */
export function challengesOf(counts: VerdictCounts): number {
  return counts.challenge + counts.blocked + counts.suspect;
}
