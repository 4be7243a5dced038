import type { CaptureIdentity } from '../../archive/records.ts';
import type { NewCapture } from '../../collection/capture-index.ts';
import type { Lease } from '../../frontier/frontier.ts';
import type { Inspection } from '../../inspect/types.ts';
import type { Verdict } from '../../protocol/verdicts.ts';
import type { FetchError } from '../../transport/fetch-error.ts';

/** A request that was answered, or that failed. */
export interface Attempt {
  type: 'attempt';
  lease: Lease;
  targetWasFailing: boolean;
  verdict: Verdict;
  reason: string | null;
  failure: FetchError | null;
  response: { capture: NewCapture; identity: CaptureIdentity; inspection: Inspection } | null;
  /** The site now has cookies for the URL that it redirects to. */
  redirectHasCookies: boolean;
  /** A 403 that may be meant for the exit and not for the URL. */
  mayBeTheExit?: boolean;
}

/** What became of one lease. */
export type Visit =
  | Attempt
  /** Nothing was sent, or the failure was ours: the URL goes back through the rules, at no cost. */
  | { type: 'returned'; lease: Lease }
  | { type: 'refused'; lease: Lease; reason: string }
  | { type: 'reread'; lease: Lease; inspection: Inspection | null }
  /** An earlier attempt that has turned out to be suspect. */
  | { type: 'relabelled'; lease: Lease; capture: NewCapture; reason: string };
