// How a URL stands in a row, and how a row becomes a lease.
import { countsAsPage, type Lease } from './frontier.ts';

/** Within a target, lower ranks go first. Only the last counts toward page limits. */
export const RANK = { robots: 0, completing: 1, page: 2 };

export const LEASE_COLUMNS = `id, url, target, kind, depth, referrer_id AS referrerId, hops, is_seed AS isSeed, errand AS robotsOrigin,
  attempts, refusals, reread, (SELECT url FROM urls r WHERE r.id = urls.referrer_id) AS referrer`;

export function rankOf({ kind, hops }: Pick<Lease, 'kind' | 'hops'>, attempts: number, reread: boolean): number {
  return kind === 'robots' ? RANK.robots : countsAsPage({ kind, hops, attempts, reread }) ? RANK.page : RANK.completing;
}

export function toLease(row: Lease): Lease {
  const { id, url, target, kind, depth, referrerId, hops, isSeed, robotsOrigin, attempts, refusals, reread, referrer } =
    row;
  return {
    id,
    url,
    target,
    kind,
    depth,
    referrerId,
    hops,
    isSeed: Boolean(isSeed),
    robotsOrigin,
    attempts,
    refusals,
    reread: Boolean(reread),
    referrer,
  };
}
