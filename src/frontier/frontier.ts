import type { UrlFlag } from '../protocol/families.ts';
import type { UrlKind } from '../protocol/url.ts';

export interface UrlInfo {
  url: string;
  target: string;
  kind: UrlKind;
  depth: number;
  referrerId: number | null;
  /** Redirects so far. For a sitemap it counts indexes too, and for a requisite, requisites that led to it. */
  hops: number;
  /** A seed, or where a seed redirects to. */
  isSeed: boolean;
  /** For a robots.txt request, the origin that it is for; a redirect may lead it anywhere. Otherwise empty. */
  robotsOrigin: string;
  /** Its family's id. Seeds, requisites and redirects' destinations have none, so nothing holds them. */
  family?: number | null;
  /** Above 0, it waits until the URLs with a lower one have been fetched. */
  deferral?: number;
}

export interface NewUrl extends UrlInfo {
  state: 'queued' | 'waiting' | 'skipped' | 'failed';
  reason: string | null;
  /** Fetch it even if it has been fetched in this run. */
  again?: boolean;
}

export interface Lease extends UrlInfo {
  id: number;
  attempts: number;
  /** Refusals do not use up attempts, but they are bounded too. */
  refusals: number;
  /** Already archived, but since found nearer a seed: its links are read again from the archive. */
  reread: boolean;
  /** The referrer's URL. */
  referrer?: string | null;
}

export interface LeaseRequest {
  target: string;
  count: number;
  /** How many of them may be pages that count toward a page limit. */
  pages: number;
  /** What goes first, if there are both. */
  prefers?: 'fresh' | 'retry';
}

/** The answer to a LeaseRequest. */
export interface Offer {
  target: string;
  leases: Lease[];
  /** When the target next has work after these: now, the time at which a retry falls due, or null for never. */
  nextDueMs: number | null;
  /** That retry is a robots.txt that has long been unreachable, which does not keep the crawl alive. */
  dormant: boolean;
}

/** What becomes of the URLs that have waited for an origin's robots.txt. */
export interface Release {
  origin: string;
  target: string;
  state: 'queued' | 'failed' | 'skipped';
  reason: string | null;
  /** The file that was read. A release to the queue without one lets the old copy stand. */
  file?: { status: number | null; body: Uint8Array };
}

/** How a lease has ended, and the URLs that its response led to. */
export interface Outcome {
  /** Null when URLs are added with no fetch behind them. */
  lease: Lease | null;
  state: 'queued' | 'waiting' | 'retrying' | 'done' | 'failed' | 'skipped';
  reason: string | null;
  attempts: number;
  refusals: number;
  dueAtMs?: number;
  flag?: UrlFlag | null;
  links: NewUrl[];
  release?: Release;
  /** What the visit has used of the page and byte limits. */
  spent?: { isPage: boolean; bytes: number };
  /** The page was not what it seemed, so the links that only it gave are dropped. */
  dropsLinks?: boolean;
}

/** One queue per target. Batched and asynchronous, so that it need not be in this process. */
export interface Frontier {
  /** Returns the targets whose queues changed. */
  add(urls: NewUrl[]): Promise<string[]>;
  /** `pagesInAll` bounds the counted pages over all the requests. One offer is returned for each. */
  lease(requests: LeaseRequest[], pagesInAll: number, nowMs: number): Promise<Offer[]>;
  /** `alongside` writes the capture index; it is committed with the outcomes or before them, never after. */
  acknowledge(outcomes: Outcome[], alongside: () => void): Promise<string[]>;
  /** Whether more than requisites waits for this origin's robots.txt. Asked while that file is leased. */
  hasWaitingPages(origin: string, target: string): boolean;
}

/** A redirect's destination is the same page as its source, so only a retry of it counts again. */
export function countsAsPage(lease: Pick<Lease, 'kind' | 'hops' | 'attempts' | 'reread'>): boolean {
  return lease.kind === 'page' && !lease.reread && (lease.hops === 0 || lease.attempts > 0);
}

/** After this many failures a robots.txt is tried only rarely, and no longer keeps the crawl alive. */
export const ROBOTS_DORMANT_ATTEMPTS = 6;
/** The depth that marks a sitemap which is read only to compare it with what the links have reached. */
export const COMPARISON_DEPTH = 1000;
export const REMOVED_BY_USER = 'Removed by you';
export const WAITING_REASON = 'Waiting for robots.txt';
