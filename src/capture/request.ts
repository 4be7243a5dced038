// What goes into the capture pipeline, and what comes out.

import type { HttpHead } from '../archive/http-head.ts';
import type { NewCapture } from '../collection/capture-index.ts';
import type { Inspection } from '../inspect/job.ts';
import type { HeaderList } from '../protocol/headers.ts';
import type { UrlKind } from '../protocol/url.ts';
import type { Verdict } from '../protocol/verdicts.ts';
import type { FetchError } from '../transport/fetch-error.ts';
import type { LoginStep } from '../transport/guarded-jar.ts';

export interface CaptureRequest {
  url: string;
  /** The rate budget that it counts against. */
  target: string;
  purpose: UrlKind;
  /** GET by default. */
  method?: string;
  headers?: HeaderList;
  /** It is archived, but for a session's secrets. */
  body?: Uint8Array;
  /** The page that it belongs to, or was found on. */
  parent?: string | null;
  /** Links from a seed. */
  depth?: number;
  /** Above 0 when a redirect may have led here. */
  hops?: number;
  /** A seed, or where a seed redirects to. */
  isSeed?: boolean;
  /** It is a sample of what may be side views, which are often thin and alike. */
  isSample?: boolean;
  /** This URL has failed before. */
  isRetry?: boolean;
  /** A browser will run it, so a page that is thin without its scripts is not judged by that. */
  mayRender?: boolean;
  /** It is a step of signing in. Nothing of its body is archived. */
  login?: LoginStep;
  /** Ends the wait for a permit, in place of the run's own signal. */
  waitSignal?: AbortSignal;
  /** Told when it begins and ends a wait for a permit. */
  onWait?(isWaiting: boolean): void;
  /** Awaited once the response is archived. `read` works only until then. */
  onResponse?(head: HttpHead, read: () => Promise<SentResponse>): Promise<void>;
}

/** A response as the site sent it, with nothing redacted. A 304 is replaced by the capture that it confirms. */
export interface SentResponse {
  status: number;
  headers: HeaderList;
  /** Still content-encoded. */
  body: Buffer;
  /** It broke off, or is longer than maxDecodedBytes. */
  isCut: boolean;
}

export const isGet = ({ method = 'GET' }: CaptureRequest): boolean => method === 'GET';

/** A request and its response in a WARC file, with the row that is to index them. */
export interface Capture {
  request: CaptureRequest;
  row: NewCapture;
  recordId: string;
}

/** A request that the site answered, or failed to. */
export interface Attempt {
  type: 'attempt';
  request: CaptureRequest;
  exit: string;
  startedAtMs: number;
  status: number | null;
  latencyMs: number | null;
  verdict: Verdict;
  reason: string | null;
  failure: FetchError | null;
  inspection: Inspection | null;
  capture: Capture | null;
  /** Earlier captures that this one has shown to be suspect. */
  relabelled: Capture[];
  targetWasFailing: boolean;
  /** The site now has cookies for the URL that it redirects to. */
  redirectHasCookies: boolean;
  /** A 403 or the like that may be meant for our pace, the exit or a cookie that was held back, and not for the URL. */
  mayPass: boolean;
  /** This URL is throttled each time, while the site answers others. */
  isAlwaysThrottled?: boolean;
}

/** The site's answer is unknown: the permit lapsed, or the failure was this machine's or the exit's. It costs the URL no attempt. */
export interface Unsent {
  type: 'unsent';
  failure: FetchError | null;
  /** Sending it again at once is safe, and may work. */
  canRepeat: boolean;
  failedExit?: string;
}

/** `forbidden`: our own address guard, or the limit on a stream's size, refused it. */
export type CaptureResult = Attempt | Unsent | { type: 'forbidden'; reason: string };

export function verdictOf(
  inspection: Inspection | null,
  failure: FetchError | null,
): Pick<Attempt, 'verdict' | 'reason'> {
  // A body that we cut at a limit is as good as it will get; one that broke off is worth another try.
  // A redirect or an error has said all that matters in its head.
  const brokeOff = failure !== null && failure.kind !== 'permanent' && inspection?.verdict === 'ok';
  if (!inspection || brokeOff) return { verdict: 'network-error', reason: failure?.message ?? null };
  return { verdict: inspection.verdict, reason: inspection.reason ?? failure?.message ?? inspection.problem };
}
