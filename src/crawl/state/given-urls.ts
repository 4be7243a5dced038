// URLs that a user gives, and no page has linked to, on their way into the queues.
import type { Admission } from '../../frontier/admission.ts';
import type { NewUrl } from '../../frontier/frontier.ts';
import { systemClock } from '../../system/clock.ts';

const SEEDS_PER_BATCH = 10_000;

export function* admitSeeds(admission: Admission, urls: string[]): Generator<NewUrl[]> {
  for (let start = 0; start < urls.length; start += SEEDS_PER_BATCH) {
    const batch: NewUrl[] = [];
    for (const url of urls.slice(start, start + SEEDS_PER_BATCH)) {
      const seed = { url, kind: 'page', depth: 0, referrerId: null, hops: 0, isSeed: true } as const;
      admission.admit(seed, null, systemClock.nowMs(), batch);
    }
    yield batch;
  }
}

/** Admits URLs as a page's requisites are: on any host, and without widening the scope. */
export function admitWanted(admission: Admission, urls: string[], savesRequisites: boolean): NewUrl[] {
  const batch: NewUrl[] = [];
  admission.forgetSeen();
  for (const url of urls) {
    const kind = admission.scope.excludes(new URL(url)) === null && !savesRequisites ? 'page' : 'requisite';
    admission.admit(
      { url, kind, depth: 0, referrerId: null, hops: 0, isSeed: false },
      null,
      systemClock.nowMs(),
      batch,
    );
  }
  return batch;
}
