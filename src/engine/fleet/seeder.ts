import { hash } from 'node:crypto';
import type { FleetStore } from '../../backend/redis/fleet-store.ts';
import type { RedisFrontier } from '../../backend/redis/redis-frontier.ts';
import { URLS_PER_CALL } from '../../backend/redis/rows.ts';
import { finishSeedsScript, offerSeedsScript, takeSeedsScript } from '../../backend/redis/seed-scripts.ts';
import type { Queues } from '../../crawl/queues.ts';

/** Each seed may bring a robots.txt and a sitemap with it. */
const SEEDS_IN_ONE_CALL = Math.floor(URLS_PER_CALL / 4);
const SEEDS_PER_BATCH = 1000;

/** Puts seeds into a fleet's queues: all of a list, or none of it. */
export class Seeder {
  constructor(
    private readonly store: FleetStore,
    private readonly frontier: RedisFrontier,
    private readonly queues: Pick<Queues, 'admitSeeds' | 'addFleetSeeds'>,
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

  private async queue(urls: string[]): Promise<void> {
    for (const batch of this.queues.admitSeeds(urls)) {
      this.queues.addFleetSeeds(batch.filter(({ isSeed }) => isSeed));
      await this.frontier.add(batch);
    }
  }
}
