import { setTimeout as sleep } from 'node:timers/promises';
import type { Admission } from '../../frontier/admission.ts';
import { admissionKey, readmit } from '../../frontier/readmit.ts';
import {
  type CountsByState,
  type RunRules,
  type RunUrls,
  toUrlCounts,
  type UrlAction,
  type UrlCounts,
  type UrlFilter,
} from '../../frontier/run-urls.ts';
import type { UrlRow } from '../../protocol/rows.ts';
import type { Settings } from '../../protocol/settings.ts';
import { COUNTED_STATES, HEARTBEAT_EVERY_MS, type Heartbeat } from './fleet-scripts.ts';
import type { FleetStore } from './fleet-store.ts';
import { chainScript, countNewScript, type Edit, editScript, type Listing, listScript } from './list-scripts.ts';
import type { StoredRow } from './queue-scripts.ts';
import { leaseOf, type RedisFrontier } from './redis-frontier.ts';
import { URLS_PER_CALL } from './rows-lua.ts';

/** Each search reads rows from a server that the whole fleet depends on. */
const MAX_SEARCHED_URLS = 50_000;

function rowOf(row: StoredRow, serverNowMs: number): UrlRow {
  const { id, url, target, kind, state, depth, attempts, referrer = null, reason = null } = row;
  const dueAtMs = state === 'retrying' ? Date.now() + row.position - serverNowMs : null;
  return { id, url, target, kind, state: row.owner ? 'in-flight' : state, depth, attempts, referrer, reason, dueAtMs };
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
      for (const row of rows) if (row.url.toLowerCase().includes(search.toLowerCase())) yield rowOf(row, nowMs);
      read += rows.length;
      if (read >= maxRead) return;
    }
  }

  async find(url: string): Promise<{ row: UrlRow; referrers: string[] } | null> {
    const { rows, nowMs } = await this.store.run(chainScript, { url });
    const [row, ...referrers] = rows;
    return row ? { row: rowOf(row, nowMs), referrers: [...new Set(referrers.map((page) => page.url))] } : null;
  }

  async countNew(urls: string[]): Promise<number> {
    let count = 0;
    for (let start = 0; start < urls.length; start += URLS_PER_CALL) {
      count += (await this.store.run(countNewScript, { urls: urls.slice(start, start + URLS_PER_CALL) })).count;
    }
    return count;
  }

  edit(action: UrlAction, ids: number[] | null): Promise<number> {
    if (ids === null && action === 'retry') return this.revive('failed', null);
    return this.send((ids ?? []).map((id) => ({ id, action })));
  }

  async retryRobots(target: string | null): Promise<void> {
    await this.revive('robots', target);
  }

  /** For the member that has changed the settings, once it has told the fleet. */
  async applySettings(before: Settings, now: RunRules): Promise<void> {
    const reorders = before.order !== now.settings.order;
    if (reorders || admissionKey(before) !== admissionKey(now.settings)) {
      // Until the workers have heard, they go on adding links by the old rules.
      await sleep(HEARTBEAT_EVERY_MS * 4);
      await this.readmitAll(now.admission, reorders);
    }
    const sitemaps = now.settings.sitemaps && !before.sitemaps ? now.admission.admitKnownSitemaps(Date.now()) : [];
    if (sitemaps.length > 0) await this.frontier.add(sitemaps);
  }

  private async send(edits: Edit[]): Promise<number> {
    let count = 0;
    for (let start = 0; start < edits.length; start += URLS_PER_CALL) {
      count += (await this.store.run(editScript, { edits: edits.slice(start, start + URLS_PER_CALL) })).count;
    }
    return count;
  }

  /** Gives every failed URL, or every unreachable robots.txt, a fresh set of tries. */
  private async revive(state: 'failed' | 'robots', target: string | null): Promise<number> {
    let count = 0;
    for await (const { rows } of this.pages(state, target)) {
      count += await this.send(rows.map(({ id }) => ({ id, action: 'revive' })));
    }
    return count;
  }

  /** Puts every URL not yet fetched before changed rules. With `reorders`, each also gets its place in the queue anew. */
  private async readmitAll(admission: Admission, reorders: boolean): Promise<void> {
    const { holdTraps } = this.store.settings();
    for (const state of ['queued', 'waiting', 'retrying', 'skipped'] as const) {
      for await (const { rows } of this.pages(state, null)) {
        const edits = rows.flatMap((row): Edit[] => {
          // Redis asks for robots.txt by itself, for each URL that is to wait.
          const ruling = readmit(
            { ...leaseOf(row), state, reason: row.reason ?? null },
            admission,
            holdTraps,
            Date.now(),
            [],
          );
          return ruling || reorders ? [{ id: row.id, action: 'rule', from: state, target: row.target, ...ruling }] : [];
        });
        await this.send(edits);
      }
    }
  }

  private async *pages(
    state: Listing['state'],
    target: string | null,
  ): AsyncGenerator<{ rows: StoredRow[]; nowMs: number }> {
    for (let after: string | null = null; ; ) {
      const listing: Listing = { state, target, after, offset: 0, limit: URLS_PER_CALL };
      const page = await this.store.run(listScript, listing);
      if (!page.last) return;
      yield page;
      after = page.last;
    }
  }
}
