import { previewExclusion } from '../../frontier/exclusion-preview.ts';
import type { Job, JobResult } from '../../protocol/analysis.ts';
import { UsageError } from '../../protocol/errors.ts';
import type { Handlers, requestSchemas } from '../../protocol/requests.ts';
import type { UrlRow } from '../../protocol/rows.ts';
import type { Config } from '../../protocol/settings.ts';
import { readSeeds } from '../../settings/seeds.ts';
import { vetConfig, withTuning } from '../state/steering.ts';
import { aboutKnown, aboutUnknown, withParsed } from '../views/why.ts';
import { fleetSettings } from './own-settings.ts';
import type { FleetWatch } from './watch.ts';

/** The requests that a fleet answers in its own way. */
export function watchHandlers(
  watch: FleetWatch,
  runJob: (job: Job) => Promise<JobResult>,
): Partial<Handlers<typeof requestSchemas>> {
  const { member, board } = watch;
  const { state, urls } = member;

  const reconfigure = async (next: (config: Config) => Config): Promise<void> => {
    const before = await watch.turns.take(async () => {
      const { settings, record } = state;
      const { config } = await vetConfig(fleetSettings(next(record.config)), state.secrets);
      await member.steer({ config: JSON.stringify(config) });
      watch.adopt(config);
      return settings;
    });
    await member.requeue(before);
  };

  return {
    pause: () => member.steer({ isPaused: true }),
    async resume() {
      await member.steer({ isPaused: false });
      if (board.hasWorkers) return;
      const { link, fleet } = member.store;
      throw new UsageError(
        `No worker is running. Start one: andante worker --redis redis://${link.address} --name ${fleet.name} --out DIR`,
      );
    },
    stop: () => member.steer({ stops: true }),
    tune: ({ targets, override }) => reconfigure((config) => withTuning(config, targets, override)),
    configure: ({ config }) => reconfigure(() => config),
    park: ({ targets }) => member.steer({ fact: { type: 'park', targets } }),
    async unpark({ targets }) {
      await member.steer({ fact: { type: 'unpark', targets } });
      for (const target of targets) await urls.revive('robots', target);
    },
    async addUrls({ text }) {
      const { urls: seeds, problems } = readSeeds(text);
      const added = await urls.countNew(seeds);
      await member.seeder.add(seeds);
      return { added, problems };
    },
    editUrls: async ({ action, ids }) => ({
      changed: await (ids === null && action === 'retry'
        ? urls.revive('failed', null)
        : urls.edit((ids ?? []).map((id) => ({ id, action })))),
    }),
    why: ({ url: typed }) =>
      withParsed(typed, async (url) => {
        const exact = await urls.chain(url);
        const [row, ...referrers] = exact.length > 0 ? exact : await urls.chain(state.admission.asLink(url));
        if (!row) return { answer: aboutUnknown(state.admission, url), depth: null, referrers: [], capture: null };
        const answer = aboutKnown(row, board.targetView(row.target), null);
        return { answer, depth: row.depth, referrers: [...new Set(referrers.map((page) => page.url))], capture: null };
      }),
    inFlight: async () => (await urls.list({ state: 'in-flight', target: null, search: '' }, 0, 1000)).rows,
    urls: (filter) => urls.list(filter, filter.offset, filter.limit),
    urlCounts: () => member.countByState(),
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
