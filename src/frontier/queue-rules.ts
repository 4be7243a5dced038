// The rules of the queues, for both back ends: what goes first, and what each event makes of a URL's entry.
import { SKIPPED } from '../protocol/families.ts';
import type { Settings } from '../protocol/settings.ts';
import {
  COMPARISON_DEPTH,
  countsAsPage,
  type Lease,
  type LeaseRequest,
  type NewUrl,
  type Offer,
  type Outcome,
  REMOVED_BY_USER,
  ROBOTS_DORMANT_ATTEMPTS,
} from './frontier.ts';

/** Within a target, lower ranks go first. Only the last counts toward page limits. */
export const RANK = { robots: 0, completing: 1, page: 2 };
/** The position of a URL that the user has moved to the front. */
export const FRONT = -1_000_000_000;
/** What one step of deferral adds to a position. Depths stay within half of it. */
export const DEFERRAL_STEP = 200_000;
/** The first so many samples of each family are fetched in rounds. */
const SAMPLE_ROUNDS = 40;
/** While fresh URLs wait, retries get at most one request in this many. */
const RETRY_EVERY = 5;

/** For a fetched page that has come nearer a seed: links that were too deep may now be within the limit. */
const REREAD = { state: 'queued', reread: true } as const;

export type UrlAction = 'front' | 'remove' | 'retry';
export type QueueSettings = Pick<Settings, 'order' | 'maxDepth'>;

/** All that a frontier keeps of a URL. */
export interface UrlEntry extends Lease {
  state: Outcome['state'];
  reason: string | null;
  /** The order within its rank, or for a retry the time at which it is due. */
  position: number;
}

export type Progress = Pick<UrlEntry, 'state' | 'reason' | 'attempts' | 'refusals' | 'position' | 'reread'>;

export interface PendingRetry extends Pick<Lease, 'kind' | 'attempts'> {
  dueAtMs: number;
}

export function rankOf({ kind, hops }: Pick<Lease, 'kind' | 'hops'>, attempts = 0, reread = false): number {
  return kind === 'robots' ? RANK.robots : countsAsPage({ kind, hops, attempts, reread }) ? RANK.page : RANK.completing;
}

export function positionOf(
  { depth, deferral = 0 }: Pick<Lease, 'depth' | 'deferral'>,
  { order }: QueueSettings,
): number {
  return deferral * DEFERRAL_STEP + (order === 'dfs' ? -depth : depth);
}

/** Whether a sample has to wait for pages that may yet decide about it. So a busy machine takes no more samples. */
export function awaitsEarlierRound({ deferral = 0 }: Lease, uncommitted: Iterable<Lease>): boolean {
  if (deferral === 0) return false;
  const round = Math.min(deferral, SAMPLE_ROUNDS);
  return [...uncommitted].some((other) => other.kind === 'page' && (other.deferral ?? 0) < round);
}

/** For an entry whose depth or state has changed, or whose run has another order now. */
export function repositioned<Entry extends UrlEntry>(entry: Entry, settings: QueueSettings): Entry {
  const stays = entry.state === 'retrying' || entry.position === FRONT;
  return stays ? entry : { ...entry, position: positionOf(entry, settings) };
}

/** Still to be fetched, and not as a retry. */
export function isFresh({ state }: Pick<UrlEntry, 'state'>): boolean {
  return state === 'queued' || state === 'waiting';
}

export function isPending(entry: Pick<UrlEntry, 'state'>): boolean {
  return isFresh(entry) || entry.state === 'retrying';
}

/**
 * A known URL has been found again, perhaps with a better claim: as a seed, nearer a seed, or as a page's requisite.
 * Returns `known` itself if nothing changes. That is always so, unless `found.again` is set, for an entry that is not
 * skipped or a mere link, and is no worse in depth, rank and being a seed. Back ends test for this first, to save reading the entry.
 */
export function afterFoundAgain<Entry extends UrlEntry>(known: Entry, found: NewUrl, settings: QueueSettings): Entry {
  if (!isFresh(found)) return known;
  const { state, reason, target, kind, depth, hops, referrerId, family = null, deferral = 0 } = found;
  let entry = found.isSeed && !known.isSeed ? { ...known, isSeed: true, referrerId } : known;
  const wasSkipped = entry.state === 'skipped';
  // Another link to a harmful URL may lack the text that gave it away.
  const staysSkipped = entry.reason === REMOVED_BY_USER || (entry.reason?.startsWith(SKIPPED.harmful) && !found.isSeed);
  const isWantedNow = entry.kind === 'sitemap' && entry.depth === COMPARISON_DEPTH && depth < COMPARISON_DEPTH;
  // Of a link only the start is saved, and nothing is followed.
  const isWantedWhole = entry.kind === 'link' && kind !== 'link' && !wasSkipped;
  if (kind === 'link' && !wasSkipped && !found.again) return known;
  if ((wasSkipped && !staysSkipped) || isWantedNow || isWantedWhole || (found.again && !isPending(entry))) {
    const anew = {
      ...requeued(entry, positionOf(found, settings)),
      family,
      deferral,
      state,
      reason,
      target,
      kind,
      depth,
      hops,
    };
    return { ...anew, reread: false, referrerId: (wasSkipped ? referrerId : null) ?? entry.referrerId };
  }
  const ranksHigher = rankOf(found) < rankOf(entry, entry.attempts, entry.reread);
  // A seed stays a page, even when another page embeds it.
  if (isFresh(entry) && ranksHigher && (kind === 'page' || !entry.isSeed))
    entry = repositioned({ ...entry, kind, hops, family: null, deferral: 0 }, settings);
  else if (found.isSeed && entry.family) entry = repositioned({ ...entry, family: null, deferral: 0 }, settings);
  if (kind !== 'page' || depth >= entry.depth) return entry;
  const reread = entry.state === 'done' && settings.maxDepth !== null && REREAD;
  return repositioned({ ...entry, depth, referrerId, ...reread }, settings);
}

/** `entry` is the URL as it now stands, which may be nearer a seed than when it was leased at `leasedDepth`. */
export function afterVisit(
  entry: Pick<UrlEntry, 'depth' | 'deferral' | 'reread'>,
  leasedDepth: number,
  { state, reason, attempts, refusals, dueAtMs = 0 }: Outcome,
  settings: QueueSettings,
): Progress {
  const position = state === 'retrying' ? Math.ceil(dueAtMs) : positionOf(entry, settings);
  const progress = { state, reason, attempts, refusals, position, reread: entry.reread && state !== 'done' };
  const mustReread = state === 'done' && settings.maxDepth !== null && entry.depth < leasedDepth;
  return mustReread ? { ...progress, ...REREAD } : progress;
}

/** A link that was being checked has meanwhile been wanted whole, so its entry stays as that has left it. */
export function outlivesVisit(lease: Lease | null, entryNow: () => Pick<UrlEntry, 'kind'> | undefined): boolean {
  return lease?.kind === 'link' && (entryNow()?.kind ?? 'link') !== 'link';
}

/** For a URL whose referrer has turned out to be suspect. */
export function afterLinkDropped<Entry extends UrlEntry>(entry: Entry): Entry {
  if (!isFresh(entry) || entry.robotsOrigin !== '') return entry;
  return { ...entry, state: 'skipped', reason: 'Linked only from a suspect page' };
}

/** With a fresh set of tries. robots.txt and exclusions still apply when its turn comes. */
export function requeued<Entry extends UrlEntry>(entry: Entry, position = 0): Entry {
  return { ...entry, state: 'queued', reason: null, attempts: 0, refusals: 0, position };
}

/** Returns `entry` itself if the action does not apply to it. */
export function afterEdit<Entry extends UrlEntry>(entry: Entry, action: UrlAction): Entry {
  if (action === 'retry') return isFresh(entry) ? entry : requeued(entry, FRONT);
  if (!isPending(entry)) return entry;
  if (action === 'front') return { ...entry, state: isFresh(entry) ? entry.state : 'queued', position: FRONT };
  return entry.robotsOrigin === '' ? { ...entry, state: 'skipped', reason: REMOVED_BY_USER } : entry;
}

/** Shares each target's requests between fresh URLs and retries. */
export class RetryMix {
  private readonly freshSinceRetry = new Map<string, number>();

  /** For each of the next `count` leases, whether a retry that is due goes before a fresh URL. */
  turns({ target, count, prefers }: Omit<LeaseRequest, 'pages'>): boolean[] {
    if (prefers && count > 0) this.freshSinceRetry.set(target, prefers === 'fresh' ? 0 : RETRY_EVERY);
    const first = Math.max(0, RETRY_EVERY - 1 - (this.freshSinceRetry.get(target) ?? 0));
    const turns: boolean[] = [];
    for (let turn = 0; turn < count; turn++) turns.push(turn % RETRY_EVERY === first);
    return turns;
  }

  record(target: string, wasRetry: boolean): void {
    this.freshSinceRetry.set(target, wasRetry ? 0 : (this.freshSinceRetry.get(target) ?? 0) + 1);
  }

  forget(target: string): void {
    this.freshSinceRetry.delete(target);
  }
}

/** `hasFresh` and `retries` tell of what is left after the leases: at least the first retry of each rank. */
export function offerOf(
  target: string,
  leases: Lease[],
  hasFresh: boolean,
  retries: PendingRetry[],
  nowMs: number,
): Offer {
  if (hasFresh) return { target, leases, nextDueMs: nowMs, dormant: false };
  const nextDueMs = retries.length > 0 ? Math.min(...retries.map(({ dueAtMs }) => dueAtMs)) : null;
  const dormant = retries.every(({ kind, attempts }) => kind === 'robots' && attempts >= ROBOTS_DORMANT_ATTEMPTS);
  return { target, leases, nextDueMs, dormant };
}
