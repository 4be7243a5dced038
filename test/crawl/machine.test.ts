import { setTimeout as sleep } from 'node:timers/promises';
import { expect, test, vi } from 'vitest';
import { verifyPath } from '../../src/analysis/verify-path.ts';
import { OutageDetector } from '../../src/capture/outage-detector.ts';
import { FetchError } from '../../src/transport/fetch-error.ts';
import { crawl, startCrawl, until } from '../support/crawl.ts';
import { page, startSite, toLoopback, tree } from '../support/site.ts';

const disk = vi.hoisted(() => ({ roomBytes: Infinity, code: 'ENOSPC' }));

vi.mock('node:fs', async (original) => {
  const fs = await original<typeof import('node:fs')>();
  const writevSync = (file: number, buffers: Buffer[], position: number) => {
    const bytes = Buffer.concat(buffers);
    if (disk.roomBytes === 0) throw Object.assign(new Error(disk.code), { code: disk.code });
    const written = fs.writeSync(file, bytes, 0, Math.min(bytes.length, disk.roomBytes), position);
    disk.roomBytes -= written;
    return written;
  };
  return { ...fs, writevSync };
});

const pauseReason = ({ engine }: Awaited<ReturnType<typeof startCrawl>>) =>
  until(async () => (await engine.request('snapshot', {})).run?.pauseReason);

test('low disk pauses the crawl until there is room', async () => {
  const site = await startSite(tree(5));
  let freeBytes = 1000;
  const run = await startCrawl({ seeds: [`${site.origin}/0`] }, { freeBytes: () => freeBytes });
  expect(await pauseReason(run)).toMatch(/^Low disk/);
  expect(site.hits).toEqual([]);
  freeBytes = Infinity;
  expect((await run.ended()).saved).toBe(5);
});

test.each([100, 9000])('a disk that fills after %i bytes pauses the crawl and tears nothing', async (roomBytes) => {
  const site = await startSite(tree(30));
  Object.assign(disk, { roomBytes, code: 'ENOSPC' });
  const run = await startCrawl({ seeds: [`${site.origin}/0`] });
  expect(await pauseReason(run)).toMatch(/disk is full/);
  // Writes that were already under way would pause it again.
  await sleep(500);
  disk.roomBytes = Infinity;
  await run.engine.request('resume', {});
  expect(await run.ended()).toMatchObject({ saved: 30, failed: 0 });
  expect((await verifyPath(run.dir)).problems).toEqual([]);
});

test('any other write failure ends the run, which can be resumed', async () => {
  const site = await startSite(tree(30));
  Object.assign(disk, { roomBytes: 9000, code: 'EIO' });
  const run = await startCrawl({ seeds: [`${site.origin}/0`] });
  await expect(run.ended()).rejects.toThrow(/Writing to the collection failed: EIO/);
  disk.roomBytes = Infinity;
  run.events.length = 0;
  await run.engine.request('resume', {});
  expect(await run.ended()).toMatchObject({ saved: 30, failed: 0 });
  expect((await verifyPath(run.dir)).problems).toEqual([]);
});

test('losing the network pauses the work and fails nothing', async () => {
  let isOnline = true;
  const site = await startSite((path): string | undefined => {
    if (path === '/') isOnline = false;
    return path === '/robots.txt' ? undefined : page(path, `http://b.a.test:${site.port}/b`);
  });
  const lookup = () => (isOnline ? toLoopback() : Promise.reject(Object.assign(new Error(), { code: 'EAI_AGAIN' })));
  const run = await startCrawl(
    { seeds: [`http://a.test:${site.port}`], scope: 'domain', allowPrivate: true },
    { lookup, hasNetwork: () => isOnline },
  );
  expect(await pauseReason(run)).toMatch(/network/);
  isOnline = true;
  expect(await run.ended()).toMatchObject({ saved: 2, failed: 0, verdicts: { 'network-error': 0 } });
});

test('a broken page of a local site is not taken for an outage on a machine with no network', async () => {
  const site = await startSite((path, { socket }) => {
    if (path === '/broken') return socket.destroy() && null;
    return page(path, '/broken');
  });
  const config = { seeds: [`http://a.test:${site.port}`], maxAttempts: 1 };
  expect((await crawl(config, { lookup: toLoopback, hasNetwork: () => false })).summary.failed).toBe(1);
});

test.each([
  [false, true],
  [true, false],
])('when several sites fail at once and were reached: %s, it is an outage: %s', (wasReached, isOutage) => {
  const watch = new OutageDetector({ hasNetwork: () => true, hasWorked: () => true, wait: () => {} });
  const fetched = { failure: new FetchError('timeout', 'Timed out'), address: null, wasReached };
  const blamed = ['a.test', 'b.test', 'c.test'].map((target) =>
    watch.isOurFault({ url: `http://${target}/`, target }, fetched, 0),
  );
  expect(blamed).toEqual([false, false, isOutage]);
});
