import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { gunzipSync } from 'node:zlib';
import { describe, expect, test } from 'vitest';
import { openFleet } from '../../src/backend/redis/fleet-store.ts';
import { withTargetFlags } from '../../src/cli/crawl-flags.ts';
import { Collection } from '../../src/collection/collection.ts';
import { lastRun, saveConfig } from '../../src/collection/runs.ts';
import { diff } from '../../src/protocol/patch.ts';
import { checkConfig } from '../../src/settings/check-config.ts';
import { Secrets } from '../../src/settings/secrets.ts';
import { startWorker } from '../backend/support.ts';
import { connectTo, endlessSite, startServer } from '../remote/support.ts';
import { crawl, startCrawl, tempDir, testEngine, until, warcsIn } from '../support/crawl.ts';
import { hasProxies, startMicrosocks } from '../support/proxies.ts';
import { hasRedis, startRedis } from '../support/redis.ts';

const HOST = '127.0.0.1';
const COOKIE_NAME = 'ANDANTE_HEADER_127_0_0_1_COOKIE';
const sending = (headers: Record<string, string>) => ({ targets: { [HOST]: { headers } } });
const setCookie = (value: string) => diff('', value, ['targets', HOST, 'headers', 'Cookie']);
const warcText = (paths: string[]) => paths.map((path) => gunzipSync(readFileSync(path)).toString()).join('');

/** The site has one page in flight at a time, so the second from now was asked for after this moment. */
async function nextHeaders(site: Awaited<ReturnType<typeof endlessSite>>) {
  const count = site.hits.length;
  await until(() => site.hits.length > count + 1);
  return site.hits.at(-1).headers;
}

async function reportOf({ engine }: ReturnType<typeof testEngine>) {
  const path = join(tempDir(), 'report.html');
  await engine.request('runJob', { job: { type: 'report', path } });
  return readFileSync(path, 'utf8');
}

test('under one server, each collection resumes with its own cookie, or asks for it', async () => {
  const [site, { base, root, ended }] = [await endlessSite(), await startServer()];
  const config = { seeds: [`${site.origin}/0`], preset: 'own-site' as const, maxPages: 1 };
  await crawl({ ...config, ...sending({ Cookie: 'member=c' }) }, { dir: join(root, 'c') });
  const client = await connectTo(base);
  for (const dir of ['a', 'b']) {
    await client.request('start', { dir, config: { ...config, ...sending({ Cookie: `member=${dir}` }) } });
    await ended();
  }
  await client.request('open', { dir: 'c' });
  await expect(client.request('resume', {})).rejects.toThrow('needs secrets');
  await client.request('provideSecrets', { values: { [COOKIE_NAME]: 'member=c' } });
  for (const dir of ['a', 'b', 'c']) {
    await client.request('open', { dir });
    const refused = { redis: `redis://:\${ABSENT}@127.0.0.1:1`, ...sending({ Cookie: 'member=refused' }) };
    await expect(client.request('resume', { config: refused })).rejects.toThrow('ABSENT');
    const count = site.hits.length;
    await client.request('resume', { config: { maxPages: 2 } });
    await ended();
    expect(site.hits.slice(count).map(({ headers }) => headers.cookie)).toEqual([`member=${dir}`]);
  }
});

test('a value that is provided first serves the crawl that names it, which then keeps it', async () => {
  const [site, { engine, ended }, dir] = [await endlessSite(), testEngine(), tempDir()];
  await engine.request('provideSecrets', { values: { MEMBER: 'member=a' } });
  const config = { seeds: [`${site.origin}/0`], preset: 'own-site', maxPages: 1, ...sending({ Cookie: `\${MEMBER}` }) };
  await engine.request('start', { dir, config });
  await ended();
  await engine.request('close', {});
  await engine.request('provideSecrets', { values: { MEMBER: 'member=b' } });
  await engine.request('open', { dir });
  await engine.request('resume', { config: { maxPages: 2 } });
  await ended();
  expect(site.hits.map(({ headers }) => headers.cookie)).toEqual(['member=a', 'member=a', 'member=a']);
});

test.each([
  ['typed', 'member=old'],
  ['from the environment', `\${${COOKIE_NAME}}`],
])('a cookie that was %s stays in force after a check, a refused edit and an Undo', async (_how, Cookie) => {
  const site = await endlessSite();
  const secrets = new Secrets(Cookie.startsWith('$') ? { [COOKIE_NAME]: 'member=old' } : {});
  const { engine, dir } = await startCrawl(
    { seeds: [`${site.origin}/0`], maxRate: 50, ...sending({ Cookie }) },
    { secrets },
  );
  const refused = { redis: 'redis://127.0.0.1:1', ...sending({ Cookie: 'member=refused' }) };
  await engine.request('checkConfig', { config: refused });
  await expect(engine.request('configure', { config: refused })).rejects.toThrow('Redis cannot be changed');
  await expect(engine.request('start', { dir, config: { ...refused, seeds: [site.origin] } })).rejects.toThrow(
    'running',
  );
  expect((await nextHeaders(site)).cookie).toBe('member=old');

  const { undo } = await engine.request('edit', { patch: setCookie('member=new') });
  expect(JSON.stringify(undo)).not.toContain('member=');
  expect((await nextHeaders(site)).cookie).toBe('member=new');
  await engine.request('edit', { patch: undo });
  expect((await nextHeaders(site)).cookie).toBe('member=old');
});

describe.runIf(hasProxies)('a proxy password', () => {
  test('that is changed takes effect on open tunnels, and Undo brings the old one back', async () => {
    const [site, proxy] = [await endlessSite(), await startMicrosocks({ user: 'me', password: 'right' })];
    const { engine } = await startCrawl({ seeds: [`${site.origin}/0`], maxRate: 50, proxies: [{ url: proxy.url }] });
    await nextHeaders(site);
    const { proxies } = (await engine.request('snapshot', {})).config;
    const patch = diff(proxies, [{ url: proxy.url.replace('right', 'wrong') }], ['proxies']);
    const { undo } = await engine.request('edit', { patch });
    await until(async () => (await engine.request('exits', {}))[0]?.state === 'resting');
    await engine.request('edit', { patch: undo });
    await nextHeaders(site);
    expect((await engine.request('snapshot', {})).config.proxies).toEqual(proxies);
  });
});

describe.runIf(hasRedis())('a Redis password', () => {
  test('is not replaced by one that is tried elsewhere, or that is refused', async () => {
    const [site, redis] = [await endlessSite(), await startRedis({ password: 'right' })];
    const { engine, ended } = await crawl({ seeds: [`${site.origin}/0`], maxPages: 1, redis: redis.url });
    const wrong = redis.url.replace('right', 'wrong');
    await expect(engine.request('listFleets', { redis: wrong })).rejects.toThrow(/password/i);
    await expect(engine.request('resume', { config: { redis: wrong } })).rejects.toThrow(/password/i);
    await engine.request('resume', { config: { maxPages: 2 } });
    expect((await ended()).saved).toBe(2);
  });
});

describe.runIf(hasRedis())('a fleet of release 1', () => {
  test('gives a worker the header that it holds in clear, and the worker stores none of it', async () => {
    const [site, redis] = [await endlessSite(), await startRedis()];
    const config = { preset: 'own-site' as const, maxPages: 1, ...sending({ 'X-Member': 'member-4711' }) };
    await openFleet(await redis.link(), 'test', { config });
    const { engine, ended, dir } = await startWorker(redis.url, { seeds: [`${site.origin}/0`] });
    await ended();
    expect(site.hits.at(-1)?.headers['x-member']).toBe('member-4711');
    const stored = JSON.stringify((await engine.request('snapshot', {})).config) + warcText(warcsIn(dir));
    expect(stored).not.toContain('member-4711');
  });
});

test('a header is stored only if it is known to be harmless or is marked as public', async () => {
  const site = await endlessSite();
  const flags = { header: ['X-Member: member-4711', 'Accept-Language: de-CH'], publicHeader: ['X-Edition: evening'] };
  const run = await crawl(withTargetFlags({ seeds: [`${site.origin}/0`], maxPages: 1 }, flags));
  expect(site.hits.at(-1)?.headers).toMatchObject({ 'x-member': 'member-4711', 'x-edition': 'evening' });
  const report = await reportOf(run);
  const { config } = await run.engine.request('snapshot', {});
  for (const text of [JSON.stringify(config), warcText(warcsIn(run.dir)), report])
    expect(['member-4711', 'de-CH', 'evening'].map((value) => text.includes(value))).toEqual([false, true, true]);

  const seeds = ['http://a.test/', 'http://b.test/'];
  expect(Object.keys(withTargetFlags({ seeds }, { header: ['X-Member: 1'] }).targets)).toEqual(['a.test', 'b.test']);
  expect(() => withTargetFlags({ seeds }, { publicHeader: ['Cookie: a=b'] })).toThrow('Give it with --header');
  expect(() => checkConfig({ targets: { [HOST]: { publicHeaders: ['cookie'] } } })).toThrow('always secret');
});

test('a header that release 1 stored in clear still serves each resume, and reaches no new file', async () => {
  const site = await endlessSite();
  const { dir } = await crawl({ seeds: [`${site.origin}/0`], maxPages: 1 });
  const collection = Collection.openForWriting(dir, { create: false });
  const { id, config } = lastRun(collection.db);
  saveConfig(collection.db, id, { ...config, ...sending({ 'X-Member': 'member-4711' }) });
  collection.close();
  const count = site.hits.length;
  for (const [name, maxPages] of [
    ['resume', 2],
    ['crawlAgain', 1],
    ['resume', 2],
  ] as const) {
    const harness = testEngine();
    await harness.engine.request('open', { dir });
    expect(await reportOf(harness)).not.toContain('member-4711');
    await harness.engine.request(name, { config: { maxPages } });
    await harness.ended();
  }
  expect(site.hits.slice(count).map(({ headers }) => headers['x-member'])).toEqual(Array(4).fill('member-4711'));
  expect(warcText(warcsIn(dir))).toContain('X-Member: [redacted]');
  expect(warcText(warcsIn(dir))).not.toContain('member-4711');
});
