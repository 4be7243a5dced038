import { controlScript } from '../../backend/redis/fleet-scripts.ts';
import { openFleet } from '../../backend/redis/fleet-store.ts';
import { vetConfig, withPatch, withTuning } from '../../crawl/state/steering.ts';
import { previewExclusion } from '../../frontier/run-urls.ts';
import type { Job, JobResult } from '../../protocol/analysis.ts';
import { UsageError } from '../../protocol/errors.ts';
import { diff } from '../../protocol/patch.ts';
import type { Handlers, Output, requestSchemas } from '../../protocol/requests.ts';
import type { UrlRow } from '../../protocol/rows.ts';
import type { Config } from '../../protocol/settings.ts';
import { splitSecrets } from '../../settings/secrets.ts';
import { readSeeds } from '../../settings/seeds.ts';
import { aboutKnown, aboutUnknown, withParsed } from '../views/why.ts';
import { fleetSettings } from './own-settings.ts';
import type { FleetWatch } from './watch.ts';

const MAX_EDIT_TRIES = 20;

/** The requests that a fleet answers in its own way. */
export function watchHandlers(
  watch: FleetWatch,
  runJob: (job: Job) => Promise<JobResult>,
): Partial<Handlers<typeof requestSchemas>> {
  const { member, board } = watch;
  const { state, urls } = member;

  /** Starts from what Redis holds now, and again if another monitor gets in between. */
  const rewrite = async (next: (config: Config) => Config, tries = 1): Promise<Output<'edit'>> => {
    const { store } = member;
    const { config: stored } = await openFleet(store.connection, store.fleet.name, null);
    const { config, values } = splitSecrets((await vetConfig(fleetSettings(next(stored)))).config, { stored });
    const change = { config: JSON.stringify(config), replaces: JSON.stringify(stored) };
    if ((await store.run(controlScript, change)).isStale) {
      if (tries < MAX_EDIT_TRIES) return rewrite(next, tries + 1);
      throw new UsageError("Nothing was changed, because others keep changing the fleet's settings. Try again.");
    }
    watch.adopt(config);
    const names = Object.keys(values).join(', ');
    const note = names ? `Secrets are not sent to workers. Each takes ${names} from its own environment.` : undefined;
    return { undo: diff(config, stored), note };
  };
  const reconfigure = async (next: (config: Config) => Config): Promise<Output<'edit'>> => {
    const [before, edited] = await watch.mutex.runExclusive(async () => [state.settings, await rewrite(next)] as const);
    await urls.applySettings(before, state);
    return edited;
  };

  return {
    pause: () => member.control({ isPaused: true }),
    async resume() {
      await member.control({ isPaused: false });
      if (board.hasWorkers) return;
      const { connection, fleet } = member.store;
      throw new UsageError(
        `No worker is running. Start one: andante worker --redis redis://${connection.address} --name ${fleet.name} --out DIR`,
      );
    },
    stop: () => member.control({ stops: true }),
    tune: ({ targets, override }) => reconfigure((config) => withTuning(config, targets, override)),
    edit: (edit) => reconfigure((config) => withPatch(config, edit)),
    configure: ({ config }) => reconfigure(() => config),
    park: ({ targets }) => member.control({ event: { type: 'park', targets } }),
    async unpark({ targets }) {
      await member.control({ event: { type: 'unpark', targets } });
      for (const target of targets) await urls.retryRobots(target);
    },
    async addUrls({ text }) {
      const { urls: seeds, problems } = readSeeds(text);
      const added = await urls.countNew(seeds);
      await member.seeder.add(seeds);
      return { added, problems };
    },
    editUrls: async ({ action, ids }) => ({ changed: await urls.edit(action, ids) }),
    why: ({ url: typed }) =>
      withParsed(typed, async (url) => {
        const found = (await urls.find(url)) ?? (await urls.find(state.admission.asLink(url)));
        if (!found) return { answer: aboutUnknown(state.admission, url), depth: null, referrers: [], capture: null };
        const { row, referrers } = found;
        const answer = aboutKnown(row, board.targetView(row.target), null);
        return { answer, depth: row.depth, referrers, capture: null };
      }),
    inFlight: async () => (await urls.list({ state: 'in-flight', target: null, search: '' }, 0, 1000)).rows,
    urls: (filter) => urls.list(filter, filter.offset, filter.limit),
    urlCounts: () => urls.countByState(),
    previewExclusion: ({ pattern }) => previewExclusion(pattern, (filter) => urls.each(filter)),
    traps: () => board.traps(),
    exits: () => board.exits(),
    // The workers need the secrets. The monitor sends nothing.
    missingSecrets: () => [],
    async runJob({ job }) {
      if (job.type !== 'exportUrls') return runJob(job);
      const rows: UrlRow[] = [];
      if (!job.filter.rows) for await (const row of urls.each(job.filter)) rows.push(row);
      return runJob({ ...job, filter: { ...job.filter, rows: job.filter.rows ?? rows } });
    },
  };
}
