/** What a capture really was, whatever its status line claimed. */
export const VERDICTS = [
  'ok',
  'redirect',
  'throttled',
  'challenge',
  'blocked',
  'suspect',
  'client-error',
  'server-error',
  'network-error',
] as const;
export type Verdict = (typeof VERDICTS)[number];

export function isValid(verdict: Verdict): boolean {
  return verdict === 'ok' || verdict === 'redirect';
}

/** The site answered, but with a refusal in place of the page. */
export function isRefusal(verdict: Verdict): boolean {
  return verdict === 'throttled' || verdict === 'challenge' || verdict === 'blocked' || verdict === 'suspect';
}

export type VerdictCounts = Record<Verdict, number>;

export function noVerdicts(): VerdictCounts {
  return Object.fromEntries(VERDICTS.map((name) => [name, 0])) as VerdictCounts;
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

/** The share to show. With no page saved, all that has been valid is robots.txt and redirects, which is no success. */
export function shownValidShare({ verdicts, saved }: { verdicts: VerdictCounts; saved: number }): number | null {
  const share = validShare(verdicts);
  return saved === 0 && share === 1 ? null : share;
}

/** Challenge, block and suspect pages together. */
export function challengesOf(counts: VerdictCounts): number {
  return counts.challenge + counts.blocked + counts.suspect;
}
