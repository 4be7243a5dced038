import { cpSync, existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { freePort } from '../../scripts/support.ts';
import { Collection } from '../../src/collection/collection.ts';
import { listPeriods } from '../../src/collection/periods.ts';
import { openCollection } from '../../src/index.ts';
import { linkQuerySchemas } from '../../src/protocol/links.ts';
import { startWorker } from '../backend/support.ts';
import { capturesIn, cli, crawl, startCrawl, tempDir, until } from '../support/crawl.ts';
import { hasRedis, startRedis } from '../support/redis.ts';
import { addRendered } from '../support/rendered.ts';
import { page, redirect, startSite, toLoopback, typed } from '../support/site.ts';
import { skipWaits } from '../support/skipping-clock.ts';

const pathOf = (url) => url?.replace(/^\w+:\/\/[^/]+/, '');

async function links(dir, ...flags) {
  const { code, stdout } = await cli('links', dir, '--json', ...flags);
  expect(code).toBe(0);
  return stdout
    .split('\n')
    .filter(Boolean)
    .map((line) => JSON.parse(line));
}

const brief = (found) =>
  found.map(({ from, url, text, status }) => `${pathOf(from)} ${pathOf(url)} ${status} ${text}`.trim()).sort();

async function smallSite() {
  const pages = {
    '/start': redirect('/', 301),
    '/': `${page('Home', '/a', '/b', '/closed')}<a href="/gone#top"> The <b>old</b>\n shop &amp; café </a><link rel="stylesheet" href="/s.css">`,
    '/a': `${page('A')}<a href="gone">=1+1\x1b[2J</a><a href="/gone"><img src="/lost.png" alt="Logo"></a><a href="/old">Moved</a><a href="/round">Loop</a>`,
    '/b': {
      headers: { 'Content-Type': 'text/html; charset=shift_jis' },
      body: Buffer.from(
        `${page('B')}<base href="/x/"><a href="../gone?utm_source=b">\x92\x83</a><a href="/was-a">Was A</a>`,
        'latin1',
      ),
    },
    '/s.css': typed('text/css', 'body { background: url(bg.png) }'),
    '/old': redirect('/older', 301),
    '/older': redirect('/gone'),
    '/was-a': '<meta http-equiv="refresh" content="0; url=/a">',
    '/round': redirect('/about'),
    '/about': redirect('/round'),
    '/closed': { status: 401 },
  };
  const site = await startSite(pages);
  return { pages, site, ...(await crawl({ seeds: [`${site.origin}/start`] })) };
}

test('every link to a broken URL is listed with its page and text, and so are redirects and links in and out', async () => {
  const { dir, site, engine } = await smallSite();
  expect(existsSync(join(dir, 'links.sqlite'))).toBe(false);
  const broken = await links(dir, '--broken');
  expect(brief(broken)).toEqual([
    '/ /gone 404 The old shop & café',
    '/a /gone 404 =1+1\x1b[2J',
    '/a /gone 404 Logo',
    '/a /lost.png 404 Logo',
    '/a /old 404 Moved',
    '/a /round 302 Loop',
    '/b /gone?utm_source=b 404 茶',
    '/s.css /bg.png 404',
  ]);
  const chains = (await links(dir, '--redirects')).map(({ from, url, redirects, state }) =>
    [pathOf(from) ?? 'none', pathOf(url), ...redirects.map((hop) => `${hop.status} ${pathOf(hop.url)}`), state].join(
      ' ',
    ),
  );
  expect(chains.sort()).toEqual([
    '/a /old 301 /older 302 /gone broken',
    '/a /round 302 /about 302 /round broken',
    '/b /was-a 200 /a ok',
    'none /start 301 / ok',
  ]);
  expect(brief(await links(dir, '--unknown'))).toEqual(['/ /closed 401 /closed']);
  expect(brief(await links(dir, '--to', `${site.origin}/a#part`))).toEqual(['/ /a 200 /a', '/b /was-a 200 Was A']);
  expect(await links(dir, '--to', `${site.origin}/gone`)).toHaveLength(5);
  expect(brief(await links(dir, '--from', `${site.origin}/start`, '--broken'))).toEqual([
    '/ /gone 404 The old shop & café',
  ]);
  expect(await links(dir)).toHaveLength(13);

  const [plain, csv] = [
    await cli('links', dir, '--broken', '--exit-code'),
    await cli('links', dir, '--broken', '--csv'),
  ];
  expect([plain.code, plain.stdout.includes('\x1b'), csv.stdout.includes(",'=1+1")]).toEqual([1, false, true]);
  for (const flags of [
    ['--from', `${site.origin}/gone`],
    ['--to', 'mailto:a'],
    ['--run', '2'],
    ['--broken', '--unknown'],
  ])
    expect(await cli('links', dir, ...flags), String(flags)).toMatchObject({ code: 2, stdout: '' });

  const collection = openCollection(dir);
  const read = [];
  for await (const link of collection.links({ list: 'broken' })) read.push(link);
  collection.close();
  expect(read).toEqual(broken);

  const ask = () => engine.request('linkedUrls', { list: 'broken', search: 'GONE', offset: 0, limit: 1 });
  await until(async () => (await ask()).reading === null);
  expect(linkQuerySchemas.linkedUrls.output.parse(await ask())).toMatchObject({
    total: 2,
    counts: { broken: 6, redirects: 4, unknown: 1 },
    rows: [{ url: `${site.origin}/gone`, links: 3, status: 404 }],
  });
  const path = join(tempDir(), 'links.csv');
  await engine.request('runJob', { job: { type: 'exportLinks', filter: { list: 'broken' }, path } });
  expect(readFileSync(path, 'utf8')).toBe(csv.stdout);
});

test('links follow later runs and deletions', async () => {
  const { dir, site, pages, engine, ended } = await smallSite();
  const inWindow = async () => {
    const ask = () => engine.request('links', { url: `${site.origin}/gone`, direction: 'in', offset: 0, limit: 10 });
    await until(async () => (await ask()).reading === null);
    return (await ask()).total;
  };
  expect(await inWindow()).toBe(5);
  Object.assign(pages, {
    '/b': undefined,
    '/bg.png': typed('image/png'),
    '/': `${page('Home', '/a', '/b')}<link rel="stylesheet" href="/s.css">`,
  });
  await engine.request('crawlAgain', {});
  await ended();
  expect(brief(await links(dir, '--broken')).filter((link) => !link.startsWith('/a '))).toEqual(['/ /b 404 /b']);
  expect(await links(dir, '--broken', '--run', '1')).toHaveLength(8);
  expect(await inWindow()).toBe(3);

  await engine.request('runJob', { job: { type: 'prune', pruning: { olderThanDays: null, match: '/a$' } } });
  expect(existsSync(join(dir, 'links.sqlite'))).toBe(false);
  expect(brief(await links(dir, '--broken'))).toEqual(['/ /b 404 /b']);
  expect(readFileSync(join(dir, 'links.sqlite'), 'latin1')).not.toContain('Moved');
  expect(await inWindow()).toBe(0);
});

test('a rendered page has the links of its DOM', async () => {
  const site = await startSite({ '/': page('Loading', '/gone') });
  const { dir, engine } = await crawl({ seeds: [site.origin] });
  await engine.request('close', {});
  expect(brief(await links(dir))).toEqual(['/ /gone 404 /gone']);
  await addRendered(dir, [{ url: `${site.origin}/`, html: `${page('Home')}<a href="/gone">By script</a>` }]);
  expect(brief(await links(dir))).toEqual(['/ /gone 404 By script']);
});

test('a collection of the release has its links', async () => {
  const dir = join(tempDir(), 'released');
  cpSync(join(import.meta.dirname, '../collection/released/format-1/collection'), dir, { recursive: true });
  const found = await links(dir, '--from', 'http://site.localhost:8641/');
  expect(found.map(({ text, state, redirects }) => [text, state, redirects.length])).toEqual([
    ['/old', 'ok', 1],
    ['/private', 'unknown', 0],
    ['/closed', 'unknown', 0],
    ['/later', 'ok', 0],
  ]);
});

test('off-site links are checked once, by robots.txt and the address guard, and their sites are not crawled', async () => {
  skipWaits();
  const other = await startSite({
    '/robots.txt': typed('text/plain', 'User-agent: *\nDisallow: /no\nSitemap: /sitemap.xml'),
    '/fine': `${page('Fine', '/deeper')}<img src="/picture.png">`,
    '/moved': redirect('/missing'),
    '/large': typed('application/zip', Buffer.alloc(2_000_000)),
  });
  const inner = await startSite({});
  const offSite = ['/fine', '/moved', '/large', '/no', '/logout'].map((path) => other.origin + path);
  const [dead, guarded] = [`http://127.0.0.1:${await freePort()}/dead`, `http://inner.test:${inner.port}/admin`];
  const site = await startSite({ '/': page('Home', '/a', ...offSite, dead, guarded), '/a': page('A', offSite[0]) });
  const { dir, engine, ended } = await crawl({ seeds: [site.origin], maxPages: 2 }, { lookup: toLoopback });
  expect([other.hits, await links(dir, '--broken')]).toEqual([[], []]);

  await engine.request('resume', { config: { checkLinks: true } });
  expect(await ended()).toMatchObject({ saved: 2, endReason: 'done' });
  expect(other.hits.map(({ path }) => path).sort()).toEqual(['/fine', '/large', '/missing', '/moved', '/robots.txt']);
  expect(inner.hits).toEqual([]);
  expect(brief(await links(dir, '--broken'))).toEqual([`/ /dead null ${dead}`, `/ /moved 404 ${offSite[1]}`]);
  expect((await links(dir, '--unknown')).map(({ url }) => pathOf(url)).sort()).toEqual(['/admin', '/logout', '/no']);
  expect(capturesIn(dir).find(({ url }) => url.endsWith('/large'))).toMatchObject({
    kind: 'link',
    verdict: 'ok',
    bytes: 131_072,
  });
  expect((await links(dir)).filter(({ from }) => from.startsWith(other.origin))).toEqual([]);

  // What was only checked is fetched as a page once it comes into scope.
  await engine.request('resume', { config: { seeds: [`${other.origin}/`], maxPages: null } });
  await ended();
  expect(other.paths()).toEqual(expect.arrayContaining(['/deeper', '/picture.png']));
});

test('off-site links keep to the pace', async () => {
  skipWaits();
  const other = await startSite((path) => page(path));
  const site = await startSite({
    '/': page('Home', ...[1, 2, 3].map((number) => `http://other.test:${other.port}/${number}`)),
  });
  const targets = { 'other.test': { mode: 'fixed', maxRate: 0.5, burst: 1 } };
  await crawl({ seeds: [site.origin], checkLinks: true, allowPrivate: true, targets }, { lookup: toLoopback });
  expect(other.hits).toHaveLength(4);
  expect(other.hits[3].atMs - site.hits[0].atMs).toBeGreaterThan(5700);
});

test.each([
  [{}, 10],
  [{ mode: 'fixed', maxRate: 50 }, 10],
  [{ maxRate: 0.5 }, 0.5],
])('under own-site with %j, off-site links are paced, up to %d a second', async (config, maxRate) => {
  skipWaits();
  const other = await startSite((path) => page(path));
  const site = await startSite({
    '/': page('Home', ...[1, 2, 3, 4].map((number) => `http://other.test:${other.port}/${number}`)),
  });
  const { dir, engine, ended } = await crawl(
    { seeds: [site.origin], checkLinks: true, allowPrivate: true, preset: 'own-site', ...config },
    { lookup: toLoopback },
  );
  const conduct = (target) => {
    using collection = Collection.openForReading(dir);
    return listPeriods(collection.db, 1, target, 1)[0].conduct;
  };
  expect(other.hits[4].atMs - site.hits[0].atMs).toBeGreaterThan(1000);
  expect(conduct('other.test')).toMatchObject({ maxRate, mode: 'adaptive', concurrency: 4, refusalBudget: 4 });
  const own = { maxRate: config.maxRate ?? null, concurrency: 16, refusalBudget: null };
  expect(conduct('127.0.0.1')).toMatchObject(own);

  await engine.request('resume', { config: { seeds: [`http://other.test:${other.port}/`] } });
  await ended();
  expect(conduct('other.test')).toMatchObject(own);
});

test.each(['during', 'after'])(
  'a file that a page comes to need %s its check is fetched again, whole',
  async (when) => {
    let [asked, mayAnswer, isChecked] = [0, when === 'after', false];
    const other = await startSite(async (path) => {
      if (path !== '/big.png') return undefined;
      asked++;
      await until(() => mayAnswer);
      return typed('image/png', Buffer.alloc(200_000));
    });
    const site = await startSite(async (path) => {
      if (path === '/') return page('Home', `${other.origin}/big.png`, '/a');
      if (path !== '/a') return undefined;
      await until(() => (when === 'after' ? isChecked : asked > 0));
      return `${page('A')}<img src="${other.origin}/big.png">`;
    });
    const { dir, urls, ended } = await startCrawl({ seeds: [site.origin], checkLinks: true });
    await until(async () => (await urls('done')).some(({ url }) => url.endsWith(when === 'after' ? '.png' : '/a')));
    [mayAnswer, isChecked] = [true, true];
    await ended();
    expect(
      capturesIn(dir)
        .filter(({ url }) => url.endsWith('.png'))
        .map(({ bytes }) => bytes),
    ).toEqual([131_072, 200_000]);
  },
);

test('a site that refuses to have links checked is given up on, and its links are not called broken', async () => {
  skipWaits();
  const other = await startSite((path) => (path === '/robots.txt' ? undefined : { status: 429 }));
  const offSite = [1, 2, 3].map((number) => `http://other.test:${other.port}/${number}`);
  const site = await startSite({ '/': page('Home', ...offSite) });
  const config = { seeds: [site.origin], checkLinks: true, allowPrivate: true, preset: 'standard' };
  const { dir, summary } = await crawl(config, { lookup: toLoopback });
  expect(summary).toMatchObject({ endReason: 'done', queued: 0 });
  expect((await links(dir)).map(({ state }) => state)).toEqual(['unknown', 'unknown', 'unknown']);
  expect(other.paths().length).toBeLessThanOrEqual(4);
});

test.runIf(hasRedis())('a fleet checks off-site links too', async () => {
  const other = await startSite({ '/fine': page('Fine', '/deeper') });
  const site = await startSite({ '/': page('Home', `${other.origin}/fine`, `${other.origin}/lost`) });
  const { dir, ended } = await startWorker((await startRedis()).url, { seeds: [site.origin], checkLinks: true });
  await ended();
  expect(other.paths().sort()).toEqual(['/fine', '/lost']);
  expect((await links(dir, '--broken')).map(({ url }) => pathOf(url))).toEqual(['/lost']);
});
