import { setTimeout as sleep } from 'node:timers/promises';
import { admissionKey } from '../../frontier/admission.ts';
import { afterEdit, repositioned, requeued, type UrlAction } from '../../frontier/queue-rules.ts';
import {
  type CountsByState,
  type RunRules,
  type RunUrls,
  toUrlCounts,
  type UrlCounts,
  type UrlFilter,
} from '../../frontier/run-urls.ts';
import type { UrlRow } from '../../protocol/rows.ts';
import type { Settings } from '../../protocol/settings.ts';
import { COUNTED_STATES, HEARTBEAT_EVERY_MS, type Heartbeat } from './fleet-scripts.ts';
import type { FleetStore } from './fleet-store.ts';
import { commitScript, findScript, type Listing, listScript, readScript } from './queue-scripts.ts';
import type { RedisFrontier } from './redis-frontier.ts';
import { type FleetEntry, type ReadRow, toEntry, toStoredRow, URLS_PER_CALL, urlKey } from './rows.ts';

/** Each search reads rows from a server that the whole fleet depends on. */
const MAX_SEARCHED_URLS = 50_000;

function rowOf({ row, referrer }: ReadRow, serverNowMs: number): UrlRow {
  const { id, url, target, kind, depth, attempts, reason = null } = row;
  const state = row.owner ? 'in-flight' : row.state;
  const dueAtMs = row.state === 'retrying' ? Date.now() + row.position - serverNowMs : null;
  return { id, url, target, kind, state, depth, attempts, referrer: referrer ?? null, reason, dueAtMs };
}

function* inSlices<Item>(items: Item[]): Generator<Item[]> {
  for (let start = 0; start < items.length; start += URLS_PER_CALL) yield items.slice(start, start + URLS_PER_CALL);
}

function byState(counts: number[]): CountsByState {
  return Object.fromEntries(COUNTED_STATES.map((state, index) => [state, counts[index] ?? 0]));
}

/** A fleet's URLs. */
export class RedisUrls implements RunUrls {
  private readonly countsByTarget = new Map<string, UrlCounts>();
  private totals = byState([]);

  constructor(
    private readonly store: FleetStore,
    private readonly frontier: RedisFrontier,
  ) {}

  updateCounts({ targets, totals }: Heartbeat): void {
    for (const { name, counts } of targets) this.countsByTarget.set(name, toUrlCounts(byState(counts)));
    this.totals = byState(totals);
  }

  counts(target: string | null): UrlCounts {
    return target === null ? toUrlCounts(this.totals) : (this.countsByTarget.get(target) ?? toUrlCounts({}));
  }

  countByState(): CountsByState {
    return this.totals;
  }

  targets(): string[] {
    return [...this.countsByTarget.keys()];
  }

  hasTarget(target: string): boolean {
    return this.countsByTarget.has(target);
  }

  async list(filter: UrlFilter, offset: number, limit: number): Promise<{ total: number; rows: UrlRow[] }> {
    const { state, target } = filter;
    if (filter.search === '') {
      const { total, rows, nowMs } = await this.store.run(listScript, { state, target, after: null, offset, limit });
      return { total, rows: rows.map((row) => rowOf(row, nowMs)) };
    }
    const found: UrlRow[] = [];
    for await (const row of this.each(filter, MAX_SEARCHED_URLS)) found.push(row);
    return { total: found.length, rows: found.slice(offset, offset + limit) };
  }

  async *each({ state, target, search }: UrlFilter, maxRead = Infinity): AsyncGenerator<UrlRow> {
    let read = 0;
    for await (const { rows, nowMs } of this.pages(state, target)) {
      yield* rows.map((row) => rowOf(row, nowMs)).filter(({ url }) => url.toLowerCase().includes(search.toLowerCase()));
      read += rows.length;
      if (read >= maxRead) return;
    }
  }

  async find(url: string): Promise<{ row: UrlRow; referrers: string[] } | null> {
    const { read, referrers, nowMs } = await this.store.run(findScript, { key: urlKey({ url, robotsOrigin: '' }) });
    return read ? { row: rowOf(read, nowMs), referrers: [...new Set(referrers)] } : null;
  }

  async lookUp(urls: string[]): Promise<Map<string, UrlRow>> {
    const known = new Map<string, UrlRow>();
    for (const keys of inSlices(urls.map((url) => urlKey({ url, robotsOrigin: '' })))) {
      const { rows, nowMs } = await this.store.run(readScript, { keys });
      for (const row of rows.map((read) => rowOf(read, nowMs))) known.set(row.url, row);
    }
    return known;
  }

  async edit(action: UrlAction, ids: number[] | null): Promise<number> {
    if (ids === null && action === 'retry') return this.updateListed('failed', null, requeued);
    let count = 0;
    for (const slice of inSlices([...new Set(ids)])) {
      const { rows } = await this.store.run(readScript, { ids: slice });
      count += await this.update(rows, (entry) => afterEdit(entry, action));
    }
    return count;
  }

  async retryRobots(target: string | null): Promise<void> {
    await this.updateListed('robots', target, requeued);
  }

  /** For the member that has changed the settings, once it has told the fleet. */
  async applySettings(before: Settings, now: RunRules): Promise<void> {
    const reorders = before.order !== now.settings.order;
    if (reorders || admissionKey(before) !== admissionKey(now.settings)) {
      // Until their next heartbeat, workers go on adding links by the old rules.
      await sleep(HEARTBEAT_EVERY_MS * 4);
      for (const state of ['queued', 'waiting', 'retrying', 'skipped'] as const) {
        await this.updateListed(state, null, (entry) => {
          // Redis asks for robots.txt by itself, for each URL that is to wait.
          const readmitted = now.admission.readmit(entry, Date.now(), []);
          return reorders ? repositioned(readmitted, now.settings) : readmitted;
        });
      }
    }
    const sitemaps = now.settings.sitemaps && !before.sitemaps ? now.admission.admitKnownSitemaps(Date.now()) : [];
    if (sitemaps.length > 0) await this.frontier.add(sitemaps);
  }

  /** Stores what `change` makes of each row, and returns how many it has changed. Leased URLs are left alone. */
  private async update(rows: ReadRow[], change: (entry: FleetEntry) => FleetEntry): Promise<number> {
    const writes = rows.flatMap(({ row, version }) => {
      const before = toEntry(row);
      const entry = before.owner ? before : change(before);
      return entry === before ? [] : [{ row: toStoredRow(entry), version }];
    });
    if (writes.length === 0) return 0;
    const { conflicts } = await this.store.run(commitScript, { writes });
    const changedMeanwhile = conflicts.flatMap(({ current }) => current ?? []);
    return writes.length - conflicts.length + (await this.update(changedMeanwhile, change));
  }

  private async updateListed(
    list: Listing['state'],
    target: string | null,
    change: (entry: FleetEntry) => FleetEntry,
  ): Promise<number> {
    const state = list === 'robots' ? 'retrying' : list;
    let count = 0;
    for await (const { rows } of this.pages(list, target)) {
      count += await this.update(rows, (entry) => (entry.state === state ? change(entry) : entry));
    }
    return count;
  }

  private async *pages(
    state: Listing['state'],
    target: string | null,
  ): AsyncGenerator<{ rows: ReadRow[]; nowMs: number }> {
    for (let after: string | null = null; ; ) {
      const listing: Listing = { state, target, after, offset: 0, limit: URLS_PER_CALL };
      const page = await this.store.run(listScript, listing);
      if (!page.last) return;
      yield page;
      after = page.last;
    }
  }
}
