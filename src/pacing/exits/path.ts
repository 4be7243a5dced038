import type { ExitSession } from '../limiter.ts';
import type { Exit } from './exit.ts';

/** One exit as one target knows it. */
export class ExitPath {
  nextAtMs = -Infinity;
  lastTurn = 0;
  restsUntilMs = 0;
  /** How often it has been rested for a block since it last brought a valid page. */
  blocks = 0;
  /** Plain 403s in a row. */
  forbidden = 0;
  /** When the proxy last turned a request down. Null once one gets through. */
  deniedAtMs: number | null = null;
  /** The proxy turns this target down and serves others. */
  isDenied = false;
  /** Until then other targets get the exit's next try. Unlike a rest, this is not shown. */
  triesAfterMs = 0;
  session: PathSession | null = null;
  /** The lowest latency seen for pages, and for other files. */
  readonly quickestMs = [Infinity, Infinity];

  constructor(readonly exit: Exit) {}

  get availableAtMs(): number {
    return Math.max(this.restsUntilMs, this.triesAfterMs, this.exit.restsUntilMs);
  }
}

export interface PathSession extends ExitSession {
  readonly path: ExitPath;
  /** Null until it has had an answer. */
  startedAtMs: number | null;
  requests: number;
}
