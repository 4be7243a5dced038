import { type CaptureIdentity, metadataRecord } from '../../archive/records.ts';
import type { NewCapture } from '../../collection/capture-index.ts';
import type { Lease } from '../../frontier/frontier.ts';
import type { Inspection } from '../../inspect/types.ts';
import type { FetchError } from '../../transport/fetch-error.ts';
import type { RunState } from '../state/run-state.ts';

type ResponseFacts = Pick<
  NewCapture,
  'timeMs' | 'status' | 'bytes' | 'digest' | 'truncated' | 'latencyMs' | 'location' | 'payloadId' | 'exit' | 'country'
> & {
  failure: FetchError | null;
};

/** The index row for a response. */
export function captureOf(state: RunState, lease: Lease, facts: ResponseFacts, inspection: Inspection): NewCapture {
  const { timeMs, status, bytes, digest, truncated, latencyMs, location, payloadId, exit, country, failure } = facts;
  const { mime, title } = inspection;
  // A body that we cut at a limit is as good as it will get; one that broke off is worth another try.
  // A redirect or an error has said all that matters in its head.
  const brokeOff = failure !== null && failure.kind !== 'permanent' && inspection.verdict === 'ok';
  const verdict = brokeOff ? 'network-error' : inspection.verdict;
  const reason = brokeOff ? failure.message : (inspection.reason ?? failure?.message ?? inspection.problem);
  // A frame is fetched as a requisite, but one that is in scope is a page like any other.
  const isFramedPage =
    lease.kind === 'requisite' &&
    verdict === 'ok' &&
    title !== null &&
    mime.includes('html') &&
    state.admission.scope.excludes(new URL(lease.url)) === null;
  return {
    run: state.record.id,
    url: lease.url,
    target: lease.target,
    kind: isFramedPage ? 'page' : lease.kind,
    timeMs,
    status,
    verdict,
    reason,
    mime,
    title,
    bytes,
    digest,
    truncated,
    latencyMs,
    location,
    payloadId,
    exit,
    country,
  };
}

export function verdictRecord(
  lease: Pick<Lease, 'referrer' | 'depth'>,
  capture: Omit<NewCapture, 'location'>,
  identity: CaptureIdentity,
): Buffer {
  return metadataRecord(identity, [
    ['verdict', capture.verdict],
    ['reason', capture.reason],
    ['referrer', lease.referrer],
    ['exit', capture.exit],
    ['exit-country', capture.country],
    ['run', capture.run],
    ['target', capture.target],
    ['kind', capture.kind],
    ['depth', lease.depth],
    ['latency-ms', capture.latencyMs === null ? null : Math.round(capture.latencyMs)],
  ]);
}
