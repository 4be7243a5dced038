import { join } from 'node:path';
import type { Config } from '../../src/protocol/settings.ts';
import { capturesIn, tempDir, testEngine } from '../support/crawl.ts';

export const allPaths = (count: number) => Array.from({ length: count }, (_, number) => `/${number}`).sort();
export const savedPaths = (...dirs: string[]) =>
  [
    ...new Set(
      dirs
        .flatMap(capturesIn)
        .filter(({ kind, verdict }) => kind === 'page' && verdict === 'ok')
        .map(({ url }) => new URL(url).pathname),
    ),
  ].sort();

export async function startWorker(redis: string, config: Config = {}, dir = join(tempDir(), 'part')) {
  const harness = testEngine({ unattended: true });
  await harness.engine.request('joinFleet', { dir, name: 'test', config: { redis, ...config } });
  return { ...harness, dir };
}

export async function startWatch(redis: string) {
  const { engine, urls, decisions } = testEngine();
  await engine.request('watchFleet', { redis, name: 'test' });
  return { engine, urls, decisions, snapshot: () => engine.request('snapshot', {}) };
}
