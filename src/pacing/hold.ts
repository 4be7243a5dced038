/** A time before which a target gets no request, with its reason. */
export interface Hold {
  untilMs: number;
  reason: string;
}

export const NO_HOLD: Hold = { untilMs: 0, reason: '' };

export function latest(a: Hold, b: Hold): Hold {
  return a.untilMs >= b.untilMs ? a : b;
}
