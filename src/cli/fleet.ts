import { type Command, Option } from 'commander';
import type { Engine } from '../engine/engine.ts';
import { fleetSettings } from '../engine/fleet/own-settings.ts';
import { UsageError } from '../protocol/errors.ts';
import { formatBytes, formatCount, formatRate, plural } from '../protocol/format.ts';
import { diff } from '../protocol/patch.ts';
import type { Config } from '../protocol/settings.ts';
import { pagesSaved } from '../protocol/status.ts';
import type { RunView } from '../protocol/views.ts';
import { mergeConfig } from '../settings/resolve.ts';
import { Secrets } from '../settings/secrets.ts';
import { printable, warn } from '../system/process.ts';
import { addCrawlFlags, type CrawlFlags, configFrom } from './crawl-flags.ts';
import { toJson, writeLines } from './output.ts';

const ORDERS = {
  pause: 'pause every worker',
  resume: 'let every worker go on',
  stop: 'end every worker; the queue stays in Redis',
  delete: 'remove the fleet, with its queue, from Redis',
};
type Order = keyof typeof ORDERS;

function statusLines({ fleet, state, endReason, totals }: RunView, json: boolean): string[] {
  const { saved, queued, failed, skipped, bytes, verdicts } = totals;
  const workers = (fleet?.workers ?? []).map(({ name, dir, state, totals: own }) => ({
    name,
    dir,
    state,
    saved: own.saved,
    rate: own.rate,
  }));
  if (json)
    return [toJson({ name: fleet?.name, state, endReason, saved, queued, failed, skipped, bytes, verdicts, workers })];
  return [
    `${fleet?.name}: ${endReason ?? state}. ${plural(pagesSaved(totals), 'page')} saved, ${formatCount(queued)} queued, ${formatCount(failed)} failed, ${formatBytes(bytes)}.`,
    ...workers.map(
      (worker) =>
        `  ${worker.name}: ${worker.state}, ${formatCount(worker.saved)} saved, ${formatRate(worker.rate)}, in ${worker.dir}`,
    ),
  ].map(printable);
}

async function remove(redis: string, name: string, { state }: RunView): Promise<void> {
  if (state !== 'ended') throw new UsageError(`Fleet "${name}" has workers at work. End them first, with --stop.`);
  const [{ openRedis }, { deleteFleet }] = await Promise.all([
    import('../engine/fleet/redis-backend.ts'),
    import('../backend/redis/fleet-store.ts'),
  ]);
  const connection = await openRedis(redis, new Secrets());
  await deleteFleet(connection, name).finally(() => connection.close());
  warn(`Deleted fleet "${name}" from Redis. Its workers' collections are untouched.`);
}

async function steer(
  engine: Engine,
  redis: string,
  name: string,
  { seeds = [], ...changes }: Config,
  order?: Order,
): Promise<RunView | null> {
  await engine.request('watchFleet', { redis, name });
  const { config, run } = await engine.request('snapshot', {});
  if (order === 'delete') return remove(redis, name, run as RunView).then(() => null);
  if (Object.keys(changes).length > 0) {
    const patch = diff(config, mergeConfig(config, changes));
    await engine.request('edit', { patch, mayGoDirect: changes.proxies?.length === 0 });
    warn(`Set ${Object.keys(changes).join(', ')} for fleet "${name}".`);
  }
  if (seeds.length > 0) {
    const { added, refused } = await engine.request('addUrls', { urls: seeds });
    for (const { url, reason } of refused) warn(`${url} was not added: ${reason}`);
    warn(`Added ${plural(added, 'new seed')} to fleet "${name}".`);
  }
  if (order) {
    await engine.request(order, {});
    warn(`Told the workers of fleet "${name}" to ${order}.`);
  }
  return run;
}

export function addFleet(program: Command): void {
  const command = program
    .command('fleet')
    .description('list the fleets in a Redis, or show, retune or steer one')
    .argument('[name]', 'the fleet; settings and seeds that are given go to all its workers');
  const orders = Object.keys(ORDERS) as Order[];
  for (const order of orders) {
    command.addOption(new Option(`--${order}`, ORDERS[order]).conflicts(orders.filter((other) => other !== order)));
  }
  addCrawlFlags(command).action(
    async (name: string | undefined, flags: CrawlFlags & Partial<Record<Order, boolean>>) => {
      const { pause: _pause, resume: _resume, stop: _stop, delete: _delete, ...crawlFlags } = flags;
      const given = await configFrom([], crawlFlags);
      const { redis, ...config } = given.config;
      for await (const batch of given.moreSeeds) for (const url of batch) config.seeds?.push(url);
      const order = orders.find((one) => flags[one]);
      const hasChanges = order !== undefined || Object.keys(config).length > 1 || Boolean(config.seeds?.length);
      if (!redis) throw new UsageError('Give the URL of Redis with --redis.');
      if (name === undefined && hasChanges) throw new UsageError('Name the fleet that this is for.');
      const own = Object.keys(config).find((key) => !(key in fleetSettings(config)));
      if (own) throw new UsageError(`${own} is each worker's own setting. Give it to "andante worker".`);
      const engine = new (await import('../engine/engine.ts')).Engine();
      try {
        for (const one of name === undefined ? await engine.request('listFleets', { redis }) : [name]) {
          const run = await steer(engine, redis, one, config, order);
          if (run && !hasChanges) await writeLines(statusLines(run, flags.json ?? false));
        }
      } finally {
        await engine.request('close', {});
      }
    },
  );
}
