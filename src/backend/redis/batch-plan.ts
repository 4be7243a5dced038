import type { NewUrl, Outcome } from '../../frontier/frontier.ts';
import {
  afterFoundAgain,
  afterLinkDropped,
  afterVisit,
  isFresh,
  isPending,
  outlivesVisit,
  positionOf,
  type QueueSettings,
} from '../../frontier/queue-rules.ts';
import { folderOf } from '../../frontier/scope.ts';
import type { Commit, RowWrite } from './queue-scripts.ts';
import { type FleetEntry, type ReadRow, toEntry, toStoredRow, urlKey } from './rows.ts';

/** Applies the queue rules to a batch of outcomes, over the rows known so far. A URL with no row is taken to be new. */
export function planBatch(
  outcomes: Outcome[],
  known: Map<string, ReadRow>,
  process: string,
  settings: QueueSettings,
): Commit {
  const drafts = new Map<string, Pick<RowWrite, 'conflicts' | 'endsVisit'> & { entry: FleetEntry }>();
  const commit: Required<Omit<Commit, 'writes' | 'seeds'>> = { releases: [], robotsRequests: [], spent: [] };

  const entryOf = (key: string): FleetEntry | undefined => {
    const read = known.get(key);
    return drafts.get(key)?.entry ?? (read && toEntry(read.row));
  };
  const draft = (key: string, entry: FleetEntry, marks: Pick<RowWrite, 'conflicts' | 'endsVisit'> = {}): void => {
    drafts.set(key, Object.assign(drafts.get(key) ?? {}, marks, { entry }));
  };

  const endVisit = (key: string, leasedDepth: number, outcome: Outcome): void => {
    const entry = entryOf(key);
    // A lease that has expired may still bring good news, unless the URL is with another worker by now.
    const isLate = entry && !entry.owner && (outcome.dropsLinks || (isPending(entry) && outcome.state === 'done'));
    if (!entry || (entry.owner !== process && !isLate)) return;
    const progress = outlivesVisit(outcome.lease, () => entry)
      ? null
      : afterVisit(entry, leasedDepth, outcome, settings);
    draft(key, { ...entry, ...progress, owner: undefined }, { endsVisit: true });
    const { spent } = outcome;
    if (spent) commit.spent.push({ target: entry.target, isPage: spent.isPage && !entry.reread, bytes: spent.bytes });
    for (const linkKey of outcome.dropsLinks ? known.keys() : []) {
      const link = entryOf(linkKey) as FleetEntry;
      const dropped = link.referrerId === entry.id && !link.owner ? afterLinkDropped(link) : link;
      if (dropped !== link) draft(linkKey, dropped);
    }
  };

  const addLink = (link: NewUrl): void => {
    const key = urlKey(link);
    const before = entryOf(key);
    const entry = before ? afterFoundAgain(before, link, settings) : newEntry(link, settings);
    if (known.has(key)) {
      if (entry !== before) draft(key, entry);
      return;
    }
    const earlier = drafts.get(key)?.conflicts ?? 'never';
    const conflicts = !isFresh(link) || earlier === 'always' ? earlier : link.again ? 'always' : 'worse';
    draft(key, entry, { conflicts });
  };

  for (const outcome of outcomes) {
    const { lease, release } = outcome;
    if (lease) endVisit(urlKey(lease), lease.depth, outcome);
    if (release) {
      const { file } = release;
      commit.releases.push({
        ...release,
        file: file && { status: file.status, base64: Buffer.from(file.body).toString('base64') },
      });
    }
    for (const link of outcome.links) {
      if (link.kind !== 'robots' || link.hops > 0) addLink(link);
      else commit.robotsRequests.push({ origin: link.robotsOrigin, target: link.target });
    }
  }
  const writes = [...drafts].map(([key, { entry, conflicts, endsVisit }]): RowWrite => {
    return { row: toStoredRow(entry), version: known.get(key)?.version, conflicts, endsVisit };
  });
  return { ...commit, writes, seeds: scopeSeeds(outcomes) };
}

/** Redis gives it its id. */
function newEntry(link: NewUrl, settings: QueueSettings): FleetEntry {
  const position = positionOf(link, settings);
  return Object.assign({}, link, { again: undefined, id: 0, attempts: 0, refusals: 0, reread: false, position });
}

/** One seed for each folder is all that the other workers need to know the scope. */
function scopeSeeds(outcomes: Outcome[]): Commit['seeds'] {
  const seeds = new Map<string, Pick<NewUrl, 'url' | 'hops'>>();
  for (const { url, hops, isSeed } of outcomes.flatMap(({ links }) => links)) {
    const folder = isSeed && new URL(url).origin + folderOf(new URL(url));
    if (folder) seeds.set(`${hops === 0} ${folder}`, { url: folder, hops });
  }
  return seeds.size > 0 ? [...seeds.values()] : undefined;
}
