import type { HeaderList } from '../protocol/headers.ts';
import type { Tuning } from '../protocol/settings.ts';
import type { UrlKind } from '../protocol/url.ts';
import type { Verdict } from '../protocol/verdicts.ts';
import type { Decision, PaceState } from '../protocol/views.ts';

/** One identity towards a target: it fills a gateway's `{session}`, and has its own connections. */
export interface ExitSession {
  readonly id: string;
  /** A sticky session has its own cookies too. */
  readonly isSticky: boolean;
}

/** Permission to send one request. Fetch takes one as an argument, so nothing can go around pacing. */
export interface Permit {
  readonly id: number;
  readonly target: string;
  /** The exit's label. */
  readonly exit: string;
  readonly country?: string | null;
  readonly session?: ExitSession;
  /** The target was already failing, so a failure says nothing about the URL. */
  readonly targetWasFailing: boolean;
  /** It has refused before, or has yet to serve a page, so an error that may be a refusal is worth all of a URL's tries. */
  readonly targetMayRefuse?: boolean;
  /** It has refused so seldom of late that a URL which is refused again and again is to blame itself. */
  readonly refusalsAreRare?: boolean;
  /** Which kind of URL would show best whether a failure was the URL's or the site's. */
  readonly prefers?: 'fresh' | 'retry';
  /** Spend this one on a canary, a page known to work, to tell a broken site from broken URLs. */
  readonly wantsCanary: boolean;
}

export interface PermitRequest {
  target: string;
  count: number;
}

export interface Grant {
  target: string;
  permits: Permit[];
  /** When to ask again. Null: not before the next report or retuning. */
  retryAtMs: number | null;
  /** A parked target does not keep the crawl alive. */
  parked: boolean;
}

export interface Feedback {
  verdict: Verdict;
  status: number | null;
  kind: UrlKind;
  /** Time to first byte. Null when there was none, or when our own lag spoiled the measurement. */
  latencyMs: number | null;
  /** How long the connection's TCP handshake took: the part of the latency that is not the server's. */
  roundTripMs?: number;
  /** This URL has failed before, so it may be broken by itself. */
  repeated: boolean;
  timedOut: boolean;
  /** Something other than the target's rate set this request's time, so its success is no reason to go faster. */
  wasHeldBack?: boolean;
  /** What this URL got the last time, if that was an error. */
  previousStatus?: number;
  /** How often this URL has now been throttled while its target was answering others. */
  timesThrottled?: number;
  /** The server's address and port, unless the request went by a proxy or was answered by a CDN. */
  server?: string;
  /** It is a refusal of one exit alone, which spends from the budget but says nothing of the pace. */
  isForExit?: boolean;
}

/**
 * A permit is `unused`, or goes through `answered` (the head has come), `received` (the body too) and `judged` (the
 * verdict is known). Null feedback means that the failure was ours, and not the site's.
 */
export type LimiterReport =
  | { type: 'unused'; permit: Permit }
  | { type: 'answered'; permit: Permit; status: number; headers: HeaderList }
  | { type: 'received'; permit: Permit }
  | { type: 'judged'; permit: Permit; feedback: Feedback | null }
  | { type: 'crawl-delay'; target: string; seconds: number }
  | { type: 'false-alarm'; target: string };

export interface Limiter {
  acquire(wants: PermitRequest[], nowMs: number): Promise<Grant[]>;
  report(reports: LimiterReport[], nowMs: number): Promise<Decision[]>;
  /** False once a hold or pause has begun since the permit was granted. Asked just before sending. */
  isPermitValid(permit: Permit, nowMs: number): Promise<boolean>;
}

export interface PaceView {
  state: PaceState;
  stateText: string;
  untilMs: number | null;
  allowedRate: number | null;
  learnedLimit: number | null;
  inFlight: number;
  /** Of the refusal budget. Null for a target that has none. */
  refusalsLeft: number | null;
  tuning: Tuning;
}

/** What a target remembers across restarts and runs. */
export interface PaceMemory {
  limit?: number;
  connections?: number;
  refusedAtMs?: number[];
  serverCapacity?: number;
  hold?: Hold;
  parkedReason?: string;
  crawlDelaySeconds?: number;
  lastSentAtMs?: number;
  spent?: [untilMs: number, count: number][];
}

export type LogDecision = (kind: Decision['kind'], text: string) => void;

/** A time before which a target gets no request, with its reason. */
export interface Hold {
  untilMs: number;
  reason: string;
}

export const NO_HOLD: Hold = { untilMs: 0, reason: '' };

export function latest(a: Hold, b: Hold): Hold {
  return a.untilMs >= b.untilMs ? a : b;
}

export type RandomSource = () => number;
