import type { TargetView } from '../../src/protocol/views.ts';

export interface BudgetLook {
  /** Such as "3 of 4". Null where there is no budget, or no figure for it. */
  left: string | null;
  tone: 'quiet' | 'warn' | 'bad' | '';
  hint: string;
}

/** Finding a limit takes a refusal or two, so only a budget that is nearly spent draws the eye. */
export function budgetLook({ refusalsLeft, tuning: { refusalBudget } }: TargetView): BudgetLook {
  if (refusalBudget === null) return { left: null, tone: 'quiet', hint: 'This target has no refusal budget' };
  // An older server or worker sends neither figure.
  if (typeof refusalsLeft !== 'number' || !refusalBudget)
    return { left: null, tone: 'quiet', hint: 'What is left of its refusal budget is not known' };
  const count = Math.max(0, Math.min(refusalBudget, refusalsLeft));
  return {
    left: `${count} of ${refusalBudget}`,
    tone: count === refusalBudget ? 'quiet' : count === 0 ? 'bad' : count <= refusalBudget / 4 ? 'warn' : '',
    hint: `Its budget allows ${refusalBudget} in any 10 minutes. Each refusal is given back 10 minutes after it came`,
  };
}
