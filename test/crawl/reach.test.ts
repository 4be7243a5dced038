import { describe, expect, test } from 'vitest';
import type { Config } from '../../src/protocol/settings.ts';
import { crawl, reasons, stored, until } from '../support/crawl.ts';
import { page, redirect, startSite, toLoopback, tree, typed } from '../support/site.ts';

describe('order and limits', () => {
  test.each([
    ['bfs', ['/0', '/1', '/2', '/3', '/4', '/5', '/6']],
    ['dfs', ['/0', '/1', '/3', '/4', '/2', '/5', '/6']],
  ] as const)('%s', async (order, expected) => {
    const site = await startSite(tree(7));
    await crawl({ seeds: [`${site.origin}/0`], order, concurrency: 1 });
    expect(site.paths()).toEqual(expected);
  });

  test('the page limit is exact, and the run goes on when it is raised', async () => {
    const site = await startSite(tree(100));
    const run = await crawl({ seeds: [`${site.origin}/0`], maxPages: 37 });
    expect(run.summary).toMatchObject({ saved: 37, endReason: 'max-pages', resumable: true });
    expect(site.paths()).toHaveLength(37);
    await run.engine.request('resume', { config: { maxPages: null } });
    expect(await run.ended()).toMatchObject({ saved: 100, endReason: 'done' });
    expect(site.paths()).toHaveLength(100);
  });

  test('a failed attempt counts as a page, but requisites and redirect hops do not', async () => {
    const site = await startSite({
      '/': page('Home', '/gone', '/moved', '/last'),
      '/moved': redirect('/new'),
      '/new': `${page('New')}<img src="/i.png">`,
      '/i.png': typed('image/png'),
    });
    await crawl({ seeds: [site.origin], maxPages: 3 });
    expect(site.paths().sort()).toEqual(['/', '/gone', '/i.png', '/moved', '/new']);
  });

  test('the depth limit names itself, and can be raised without fetching anything twice', async () => {
    const site = await startSite(tree(15));
    const run = await crawl({ seeds: [`${site.origin}/0`], maxDepth: 1 });
    expect((await run.urls('skipped'))[0]).toMatchObject({
      depth: 2,
      referrer: expect.stringMatching(/\/[12]$/),
      reason: expect.stringContaining('maxDepth'),
    });
    expect(site.paths()).toHaveLength(3);
    await run.engine.request('resume', { config: { maxDepth: 2 } });
    await run.ended();
    expect(site.paths()).toHaveLength(7);
  });

  test('a page that is later found nearer a seed has its links followed after all', async () => {
    const site = await startSite({
      '/': page('Home', '/long', '/short'),
      '/long': page('Long', '/longer'),
      '/longer': page('Longer', '/hub'),
      '/short': page('Short', '/hub'),
      '/hub': page('Hub', '/leaf'),
      '/leaf': page('Leaf', '/too-deep'),
    });
    await crawl({ seeds: [site.origin], order: 'dfs', concurrency: 1, maxDepth: 3 });
    expect(site.paths()).toEqual(['/', '/long', '/longer', '/hub', '/short', '/leaf']);
  });

  test('the time limit ends a run that can be resumed', async () => {
    const site = await startSite(tree(1000));
    const { summary } = await crawl({ seeds: [`${site.origin}/0`], duration: 0.5, maxRate: 20 });
    expect(summary).toMatchObject({ endReason: 'duration', resumable: true });
  });

  test('page and byte caps bind only their own target', async () => {
    const site = await startSite(tree(20));
    const { summary } = await crawl({
      seeds: ['pages', 'bytes', 'free'].map((name) => `http://${name}.localhost:${site.port}/0`),
      targets: { 'pages.localhost': { maxTargetPages: 4 }, 'bytes.localhost': { maxTargetBytes: 500 } },
    });
    const count = (name: string) => site.hits.filter((hit) => hit.host.startsWith(name) && /\d/.test(hit.path)).length;
    expect([count('pages'), count('bytes'), count('free')]).toEqual([4, 1, 20]);
    expect(summary.endReason).toBe('capped');
  });
});

describe('scope', () => {
  test.each([
    ['page', []],
    ['prefix', ['www.a.test/docs/in']],
    ['host', ['www.a.test/docs-old', 'www.a.test/docs/in']],
    [
      'domain',
      ['sub.a.test/', 'sub.a.test/docs-old', 'sub.a.test/docs/in', 'www.a.test/docs-old', 'www.a.test/docs/in'],
    ],
  ] as const)('%s', async (scope, followed) => {
    const site = await startSite((path): string | undefined => {
      const hosts = ['sub.a.test', 'www.a.test.b.test', 'b.test'].map((host) => `//${host}:${site.port}/`);
      return path === '/robots.txt' ? undefined : page(path, '/docs/in#x', '/docs/in#y', '/docs-old', '#top', ...hosts);
    });
    const seeds = [`http://www.a.test:${site.port}/docs/`];
    const { captures } = await crawl({ seeds, scope, allowPrivate: true }, { lookup: toLoopback });
    const pages = captures.filter(({ kind }) => kind === 'page').map(({ url }) => url.slice(7).replace(/:\d+/, ''));
    expect(pages.slice(1).sort()).toEqual(followed);
  });

  test('another port is another site, by link or by redirect', async () => {
    const other = await startSite({});
    const site = await startSite({ '/': page('Home', '/go', other.origin), '/go': redirect(`${other.origin}/page`) });
    const run = await crawl({ seeds: [site.origin] });
    expect(other.connections).toBe(0);
    expect((await stored(run.dir, '/go')).capture.status).toBe(302);
    expect((await reasons(run, 'skipped'))['/page']).toMatch(/Out of scope/);
  });

  test("a seed's redirect brings its destination into scope, even for links that were seen before it", async () => {
    const moved = await startSite({ '/': page('Moved', '/about'), '/about': page('About') });
    const site = await startSite(async (path) => {
      if (path === '/') return page('Home', `${moved.origin}/about`, '/next');
      if (path === '/next') return page('Next');
      if (path !== '/old') return undefined;
      await until(() => site.paths().includes('/next'));
      return redirect(moved.origin, 301);
    });
    await crawl({ seeds: [site.origin, `${site.origin}/old`] });
    expect(moved.paths()).toEqual(['/', '/about']);
  });

  test("URLs that wait for robots.txt are not stranded when a seed's redirect regroups their host", async () => {
    const site = await startSite(async (path, { headers: { host = '' } }) => {
      const at = (name: string) => `http://${name}:${site.port}`;
      const hasSeen = (name: string): boolean => site.hits.some((hit) => hit.host.startsWith(name));
      if (path === '/robots.txt' && host.startsWith('cdn.')) await until(() => hasSeen('b.test'));
      if (path === '/old') return until(() => hasSeen('cdn.')).then(() => redirect(at('b.test')));
      if (path === '/i.png') return typed('image/png');
      return path === '/' ? `${page(host)}<img src="${at('cdn.b.test')}/i.png">` : undefined;
    });
    const seeds = ['/', '/old'].map((path) => `http://a.test:${site.port}${path}`);
    const { summary } = await crawl({ seeds, scope: 'domain', allowPrivate: true }, { lookup: toLoopback });
    expect(summary).toMatchObject({ endReason: 'done', queued: 0 });
    expect(site.paths()).toContain('/i.png');
  });

  const followed = async (config: Config, ...links: string[]) => {
    const site = await startSite((path) => (path === '/' ? page('Home', ...links) : typed('text/plain')));
    const run = await crawl({ seeds: [site.origin], ...config });
    return { paths: site.paths().slice(1).sort(), skipped: await reasons(run, 'skipped') };
  };

  test('exclude wins over include, and neither applies to the seed', async () => {
    expect(await followed({ include: ['/a'], exclude: ['2$', '/$'] }, '/a1', '/a2', '/b')).toEqual({
      paths: ['/a1'],
      skipped: { '/a2': 'Excluded by 2$', '/b': 'Matches no include pattern' },
    });
  });

  test.each(['(a+)+$', '(?=a)(a+)+$'])('the pattern %s cannot hang the crawl', async (pattern) => {
    const hard = Array.from({ length: 50 }, (_, index) => `/${'a'.repeat(60)}!${index}`);
    expect((await followed({ exclude: [pattern] }, ...hard, '/b')).paths).toContain('/b');
  });

  test('tracking parameters go unless they are asked for', async () => {
    const links = ['/p?id=1&utm_source=x', '/p?fbclid=y&id=1', '/p;jsessionid=AB?id=1'];
    expect((await followed({ stripTracking: false }, ...links)).paths).toHaveLength(3);
    expect((await followed({}, ...links)).paths).toEqual(['/p?id=1']);
  });

  test('URL length and links on a page are bounded', async () => {
    const { paths, skipped } = await followed({ maxLinksPerPage: 3 }, `/${'x'.repeat(9000)}`, '/a', '/b', '/c');
    expect(paths).toEqual(['/a', '/b']);
    expect(Object.values(skipped)).toEqual([expect.stringContaining('maxUrlLength')]);
  });

  test('an ever-growing URL is held back, and the summary offers an exclusion', async () => {
    const site = await startSite((path) => page(path, 'other.test/terms/'));
    const run = await crawl({ seeds: [site.origin] });
    expect(site.paths().length).toBeLessThan(8);
    const [held] = await run.urls('skipped');
    expect(held?.reason).toMatch(/^Trap/);
    expect(held?.url).toMatch(new RegExp(run.summary.traps[0]?.pattern ?? '^$'));
  });

  test('long pagination is no trap', async () => {
    const site = await startSite((path) => {
      const number = Number(path.split('=')[1]);
      return number > 0 ? page(`List ${number}`, `/list?page=${Math.min(250, number + 1)}`) : undefined;
    });
    expect((await crawl({ seeds: [`${site.origin}/list?page=1`] })).summary).toMatchObject({ saved: 250, traps: [] });
  });
});
