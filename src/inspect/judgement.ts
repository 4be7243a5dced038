import type { Verdict } from '../protocol/verdicts.ts';

export interface Judgement {
  verdict: Verdict;
  reason: string | null;
}
