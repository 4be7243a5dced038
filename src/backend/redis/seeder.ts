// A long list of seeds takes many calls to queue. So it is first left in Redis as text, all or nothing, and any
// member can finish the work of one that was killed half-way.

import { hash } from 'node:crypto';
import type { FleetStore } from './fleet-store.ts';
import { URLS_PER_CALL } from './rows.ts';
import { FleetScript, LEASE_MS } from './script.ts';

/** Each seed may bring a robots.txt and a sitemap with it. */
const SEEDS_IN_ONE_CALL = Math.floor(URLS_PER_CALL / 4);
const SEEDS_PER_BATCH = 1000;

/** Some seeds, one a line, named by their digest. */
interface SeedBatch {
  id: string;
  text: string;
}

/** Stores `batches`, and puts up `opened` for queueing. Those that the fleet has had before are passed over. */
const offerSeedsScript = new FleetScript<{ batches: SeedBatch[]; opened: string[] }>(`
for _, batch in ipairs(input.batches) do
  if redis.call('SISMEMBER', key('seeded'), batch.id) == 0 then redis.call('HSET', key('seeds'), batch.id, batch.text) end
end
for order, id in ipairs(input.opened) do
  if redis.call('HEXISTS', key('seeds'), id) == 1 then redis.call('ZADD', key('seeding'), 'NX', order, id) end
end
`);

/** Leases the next batch that nobody is queueing. */
const takeSeedsScript = new FleetScript<object, { batch?: SeedBatch }>(`
local id = redis.call('ZRANGEBYSCORE', key('seeding'), '-inf', now, 'LIMIT', 0, 1)[1]
if not id then return end
redis.call('ZADD', key('seeding'), now + ${LEASE_MS}, id)
return { batch = { id = id, text = redis.call('HGET', key('seeds'), id) } }
`);

const finishSeedsScript = new FleetScript<{ id: string }>(`
redis.call('SADD', key('seeded'), input.id)
redis.call('ZREM', key('seeding'), input.id)
redis.call('HDEL', key('seeds'), input.id)
`);

/** Puts seeds into a fleet's queues: all of a list, or none of it. */
export class Seeder {
  constructor(
    private readonly store: FleetStore,
    /** Admits seeds, and adds them to the frontier. */
    private readonly queue: (urls: string[]) => Promise<void>,
  ) {}

  async add(urls: string[]): Promise<void> {
    await this.offer(urls);
    while (await this.queueNextBatch());
  }

  /** Once this has returned, the seeds no longer depend on this process. */
  async offer(urls: string[]): Promise<void> {
    if (urls.length <= SEEDS_IN_ONE_CALL) return this.queue(urls);
    const ids: string[] = [];
    for (let start = 0; start < urls.length; start += SEEDS_PER_BATCH) {
      const text = urls.slice(start, start + SEEDS_PER_BATCH).join('\n');
      const id = hash('sha1', text);
      await this.store.run(offerSeedsScript, { batches: [{ id, text }], opened: [] });
      ids.push(id);
    }
    await this.store.run(offerSeedsScript, { batches: [], opened: ids });
  }

  /** False if there was none to take. */
  async queueNextBatch(): Promise<boolean> {
    const { batch } = await this.store.run(takeSeedsScript, {});
    if (!batch) return false;
    await this.queue(batch.text.split('\n'));
    await this.store.run(finishSeedsScript, { id: batch.id });
    return true;
  }
}
