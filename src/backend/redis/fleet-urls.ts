import type { UrlFilter } from '../../collection/urls.ts';
import type { Admission } from '../../frontier/admission.ts';
import { rejudge } from '../../frontier/rejudge.ts';
import type { UrlRow } from '../../protocol/rows.ts';
import type { FleetStore } from './fleet-store.ts';
import { chainScript, countNewScript, type Edit, editScript, type Listing, listScript } from './list-scripts.ts';
import type { StoredRow } from './queue-scripts.ts';
import { leaseOf } from './redis-frontier.ts';
import { URLS_PER_CALL } from './rows-lua.ts';

/** Each search reads rows from a server that the whole fleet depends on. */
const MAX_SEARCHED_URLS = 50_000;

function rowOf(row: StoredRow, serverNowMs: number): UrlRow {
  const { id, url, target, kind, state, depth, attempts, referrer = null, reason = null } = row;
  const dueAtMs = state === 'retrying' ? Date.now() + row.position - serverNowMs : null;
  return { id, url, target, kind, state: row.owner ? 'in-flight' : state, depth, attempts, referrer, reason, dueAtMs };
}

/** A fleet's URLs as the user lists and edits them. */
export class FleetUrls {
  constructor(private readonly store: FleetStore) {}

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

  /** The URL, then the pages that led to it. Empty if it is not known. */
  async chain(url: string): Promise<UrlRow[]> {
    const { rows, nowMs } = await this.store.run(chainScript, { url });
    return rows.map((row) => rowOf(row, nowMs));
  }

  async countNew(urls: string[]): Promise<number> {
    let count = 0;
    for (let start = 0; start < urls.length; start += URLS_PER_CALL) {
      count += (await this.store.run(countNewScript, { urls: urls.slice(start, start + URLS_PER_CALL) })).count;
    }
    return count;
  }

  async edit(edits: Edit[]): Promise<number> {
    let count = 0;
    for (let start = 0; start < edits.length; start += URLS_PER_CALL) {
      count += (await this.store.run(editScript, { edits: edits.slice(start, start + URLS_PER_CALL) })).count;
    }
    return count;
  }

  /** Gives every failed URL, or every unreachable robots.txt, a fresh set of tries. */
  async revive(state: 'failed' | 'robots', target: string | null): Promise<number> {
    let count = 0;
    for await (const { rows } of this.pages(state, target)) {
      count += await this.edit(rows.map(({ id }) => ({ id, action: 'revive' })));
    }
    return count;
  }

  /** Puts every URL not yet fetched before changed rules. With `reorders`, each also gets its place in the queue anew. */
  async rescreen(admission: Admission, reorders: boolean): Promise<void> {
    const { holdTraps } = this.store.settings();
    for (const state of ['queued', 'waiting', 'retrying', 'skipped'] as const) {
      for await (const { rows } of this.pages(state, null)) {
        const edits = rows.flatMap((row): Edit[] => {
          // Redis asks for robots.txt by itself, for each URL that is to wait.
          const ruling = rejudge(
            { ...leaseOf(row), state, reason: row.reason ?? null },
            admission,
            holdTraps,
            Date.now(),
            [],
          );
          return ruling || reorders ? [{ id: row.id, action: 'rule', from: state, target: row.target, ...ruling }] : [];
        });
        await this.edit(edits);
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
