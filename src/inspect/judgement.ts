import type { Verdict } from '../protocol/words.ts';

export interface Judgement {
  verdict: Verdict;
  reason: string | null;
}
