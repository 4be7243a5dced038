import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { gunzipSync } from 'node:zlib';
import { describe, expect, test } from 'vitest';
import { cli, startCli, startCrawl, tempDir, until } from '../support/crawl.ts';
import { hasRedis, startRedis } from '../support/redis.ts';
import { type Hit, startSite, tree } from '../support/site.ts';

/** The most requests that arrived within any one span of this length. */
const peak = (hits: Hit[], spanMs: number) =>
  Math.max(...hits.map(({ atMs }) => hits.filter((hit) => hit.atMs >= atMs && hit.atMs < atMs + spanMs).length));

describe.runIf(hasRedis())('a shared budget', () => {
  test('three unrelated crawls against a ceiling of 5/s give 5/s, and one Retry-After stops them all', async () => {
    const redis = await startRedis();
    let refusedAtMs = 0;
    const site = await startSite((path) => {
      if (site.hits.length !== 36) return tree(1000)(path);
      refusedAtMs = Date.now();
      return { status: 429, headers: { 'Retry-After': '3' } };
    });
    const flags = ['--redis', redis.url, '--rate', '5', '--max-rate', '5'];
    const crawls = ['a', 'b', 'c'].map((name) =>
      startCli('crawl', `${site.origin}/0`, '--out', join(tempDir(), name), '--user-agent', name, ...flags),
    );
    await until(() => refusedAtMs > 0 && site.hits.at(-1).atMs >= refusedAtMs + 3000);
    for (const { child } of crawls) child.kill('SIGINT');
    const before = site.hits.slice(0, 36);
    expect(peak(before, 4000)).toBeLessThanOrEqual(4 * 5 + 3);
    expect(peak(before, 4000)).toBeGreaterThanOrEqual(4 * 5 - 4);
    expect(new Set(before.map(({ headers }) => headers['user-agent']))).toEqual(new Set(['a', 'b', 'c']));
    // The others go on until the refused crawl has read its answer and told Redis, which a busy machine delays.
    expect(site.hits.filter(({ atMs }) => atMs > refusedAtMs + 1000 && atMs < refusedAtMs + 3000)).toEqual([]);
    for (const { result } of crawls) expect((await result).code).toBe(130);
  });

  test('a crawl holds while Redis is lost, says so, and goes on', async () => {
    const [redis, site] = [await startRedis(), await startSite(tree(30))];
    const crawl = await startCrawl({ seeds: [`${site.origin}/0`], redis: redis.url, rate: 20, maxRate: 20 });
    await until(() => site.hits.length > 5);
    await redis.kill();
    await until(async () =>
      (await crawl.engine.request('snapshot', {})).run.pauseReason?.includes('cannot be reached'),
    );
    const sentBefore = site.hits.length;
    await sleep(700);
    expect(site.hits).toHaveLength(sentBefore);
    await redis.restart();
    expect(await crawl.ended()).toMatchObject({ endReason: 'done', saved: 30 });
  });

  test('the password of Redis is not stored, and resume asks for it', async () => {
    const password = 'p@ss/w0rd-of-redis';
    const [redis, site, dir] = [await startRedis({ password }), await startSite(tree(4)), join(tempDir(), 'crawl')];
    const first = await cli(
      'crawl',
      `${site.origin}/0`,
      '--out',
      dir,
      '--redis',
      redis.url,
      '--preset',
      'own-site',
      '--max-pages',
      '2',
    );
    expect(first.code).toBe(0);
    const files = readdirSync(dir).map((name) =>
      (name.endsWith('.gz') ? gunzipSync : Buffer.from)(readFileSync(join(dir, name))),
    );
    expect(`${Buffer.concat(files)}${first.stderr}${first.stdout}`).not.toContain('w0rd-of-redis');
    expect(await cli('resume', dir, '--max-pages', '9')).toMatchObject({
      code: 2,
      stderr: expect.stringContaining('ANDANTE_REDIS'),
    });
    expect(site.paths()).toHaveLength(2);
    expect((await cli('resume', dir, '--max-pages', '9', '--redis', redis.url)).code).toBe(0);
    expect(site.paths()).toHaveLength(4);
    const wrong = await cli('resume', dir, '--redis', redis.url.replace('w0rd', 'word'));
    expect(wrong).toMatchObject({ code: 2, stderr: expect.stringContaining('refused the password') });
    const inQuery = `redis://${new URL(redis.url).host}?password=${encodeURIComponent(password)}`;
    expect(await cli('resume', dir, '--redis', inQuery)).toMatchObject({
      code: 2,
      stderr: expect.stringContaining('kept secret'),
    });
  });

  test('nothing is sent if Redis cannot be reached at the start', async () => {
    const [redis, site] = [await startRedis(), await startSite(tree(4))];
    await redis.kill();
    const result = await cli('crawl', site.origin, '--out', join(tempDir(), 'crawl'), '--redis', redis.url);
    expect(result).toMatchObject({ code: 1, stderr: expect.stringContaining('Cannot reach Redis') });
    expect(site.hits).toEqual([]);
  });
});
