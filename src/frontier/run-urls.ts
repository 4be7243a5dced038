import type { Output } from '../protocol/requests.ts';
import type { UrlRow } from '../protocol/rows.ts';
import type { Settings } from '../protocol/settings.ts';
import type { UrlState } from '../protocol/url.ts';
import { compileUrlPattern } from '../settings/pattern.ts';
import type { Admission } from './admission.ts';
import type { UrlAction } from './queue-rules.ts';

const MAX_EXAMPLES = 50;

type Awaitable<Value> = Value | Promise<Value>;

export type CountsByState = Partial<Record<UrlState, number>>;

export interface UrlCounts {
  /** All that is still to do, with the waiting URLs and the retries. */
  queued: number;
  waiting: number;
  done: number;
  failed: number;
  skipped: number;
}

export interface UrlFilter {
  state: UrlState;
  target: string | null;
  search: string;
}

/** A run's settings as they now are. */
export interface RunRules {
  readonly settings: Settings;
  readonly admission: Admission;
}

/** A run's URLs as the user lists and edits them. A null target means all targets. */
export interface RunUrls {
  /** Counts and targets cost no round trip: a fleet's are those of its last heartbeat. */
  counts(target: string | null): UrlCounts;
  countByState(): CountsByState;
  targets(): string[];
  /** Only a fleet lists URLs as `in-flight`. A local run's are known to its scheduler, and listed as `queued`. */
  list(filter: UrlFilter, offset: number, limit: number): Awaitable<{ total: number; rows: UrlRow[] }>;
  each(filter: UrlFilter): Iterable<UrlRow> | AsyncIterable<UrlRow>;
  /** `referrers` leads from the page that linked to the URL back to the seed. */
  find(url: string): Awaitable<{ row: UrlRow; referrers: string[] } | null>;
  /** What has become of those of these URLs that the run knows. */
  lookUp(urls: string[]): Awaitable<Map<string, Pick<UrlRow, 'state' | 'reason'>>>;
  /** Returns how many URLs changed. To `retry` null is to retry every failed URL. */
  edit(action: UrlAction, ids: number[] | null): Awaitable<number>;
  /** Gives each unreachable robots.txt a fresh set of tries. */
  retryRobots(target: string | null): Awaitable<void>;
  /** Reorders and readmits the URLs not yet fetched, as far as the change from `before` calls for it. */
  applySettings(before: Settings, now: RunRules): Awaitable<void>;
}

export function toUrlCounts(counts: CountsByState): UrlCounts {
  const { queued = 0, waiting = 0, retrying = 0, done = 0, failed = 0, skipped = 0 } = counts;
  return { queued: queued + waiting + retrying, waiting, done, failed, skipped };
}

/** The pending URLs that a pattern would take out of the queues. Seeds stay, whatever it matches. */
export async function previewExclusion(source: string, urlsIn: RunUrls['each']): Promise<Output<'previewExclusion'>> {
  const pattern = compileUrlPattern(source);
  const preview = { count: 0, examples: [] as string[] };
  for (const state of ['queued', 'waiting', 'retrying'] as const) {
    for await (const { url, referrer } of urlsIn({ state, target: null, search: '' })) {
      const isSeed = referrer === null;
      if (!isSeed && pattern.test(url) && ++preview.count <= MAX_EXAMPLES) preview.examples.push(url);
    }
  }
  return preview;
}
