import type { Judgement } from '../judgement.ts';

export function challengedBy(vendor: string): Judgement {
  return { verdict: 'challenge', reason: `${vendor} sent a challenge in place of the page.` };
}

export function blockedBy(vendor: string): Judgement {
  return { verdict: 'blocked', reason: `${vendor} blocked the request.` };
}
