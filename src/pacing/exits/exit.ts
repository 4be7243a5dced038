import type { ProxyConfig } from '../../protocol/settings.ts';
import type { ExitSession } from '../limiter.ts';

export const DIRECT = 'direct';

const FIRST_REST_MS = 2000;
const LONGEST_REST_MS = 60_000;

export interface NamedProxy extends ProxyConfig {
  label: string;
  /** Scheme, host and port. */
  address: string;
}

/** Gives each proxy a label that no other has. One without its own is called by its host, port and country. */
export function namedProxies(proxies: ProxyConfig[]): NamedProxy[] {
  const taken = new Set([DIRECT]);
  return proxies.map((proxy) => {
    const address = proxy.url.replace(/\/\/.*@/s, '//');
    const stem = proxy.label ?? [address.replace(/^\w+:\/\//, ''), proxy.country].filter(Boolean).join('-');
    let label = stem;
    for (let count = 2; taken.has(label); count++) label = `${stem}-${count}`;
    taken.add(label);
    return { ...proxy, label, address };
  });
}

/** A proxy or the direct connection, and whether it works. */
export class Exit {
  inFlight = 0;
  /** Requests that were written off as overdue. They are not part of `inFlight`. */
  overdue = 0;
  /** Failures in a row. */
  failures = 0;
  cause = '';
  restsUntilMs = 0;
  answeredAtMs = -Infinity;
  /** Counts up over all exits, so the lowest has waited longest. */
  lastTurn = 0;
  private failedAtMs = -Infinity;

  /** Null for the direct connection. */
  constructor(public proxy: NamedProxy | null) {}

  get label(): string {
    return this.proxy?.label ?? DIRECT;
  }

  /** An exit that has failed gets a single request at a time until it answers. */
  get isOnTrial(): boolean {
    return this.failures > 0 && this.inFlight + this.overdue > 0;
  }

  /**
   * Returns how long the exit now rests. Null for a request that began before its last failure, and so tells nothing
   * new.
   */
  fail(cause: string, grantedAtMs: number, nowMs: number): number | null {
    if (grantedAtMs <= this.failedAtMs) return null;
    const restMs = Math.min(LONGEST_REST_MS, FIRST_REST_MS * 2 ** this.failures++);
    this.cause = cause;
    this.failedAtMs = nowMs;
    this.restsUntilMs = nowMs + restMs;
    return restMs;
  }

  /** Records an answer. Returns true if the exit had been down. */
  answer(grantedAtMs: number, nowMs: number): boolean {
    this.answeredAtMs = nowMs;
    if (this.failures === 0 || grantedAtMs <= this.failedAtMs) return false;
    this.failures = 0;
    return true;
  }
}

/** One exit as one target knows it. */
export class ExitPath {
  nextAtMs = -Infinity;
  lastTurn = 0;
  /** Requests whose heads have yet to come, and those of them that were written off. */
  unanswered = 0;
  overdue = 0;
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
