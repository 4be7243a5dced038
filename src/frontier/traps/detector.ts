import { Calendars } from './calendars.ts';
import { Facets } from './facets.ts';
import { findGrowingParameter, findRepeatingPath, type Trap } from './trap.ts';

/**
 * Recognises the endless URL spaces that sites make by accident. A wrong hold loses content and a missed trap only
 * costs time, so every rule waits for evidence that ordinary pagination and ids never give.
 */
export class TrapDetector {
  readonly #calendars: Calendars;
  readonly #facets = new Facets();

  constructor(nowMs: number) {
    this.#calendars = new Calendars(new Date(nowMs).getUTCFullYear());
  }

  /** Call once for each new URL: calendars and filters are judged by what came before. */
  check(url: URL, referrer: string | null): Trap | null {
    return (
      findRepeatingPath(url) ??
      findGrowingParameter(url, referrer) ??
      this.#calendars.check(url, referrer) ??
      this.#facets.check(url, referrer)
    );
  }
}
