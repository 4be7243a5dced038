import { setTimeout as sleep } from 'node:timers/promises';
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

  test('tracking parameters go only on request', async () => {
    const links = ['/p?id=1&utm_source=x', '/p?fbclid=y&id=1', '/p;jsessionid=AB?id=1'];
    expect((await followed({}, ...links)).paths).toHaveLength(3);
    expect((await followed({ stripTracking: true }, ...links)).paths).toEqual(['/p?id=1']);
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

describe('links and requisites', () => {
  test('are requested as a browser would request them, each once', async () => {
    const css = (text: string) => typed('text/css', text);
    const site = await startSite({
      '/a/b/page': `${page('Shop')}<base href="/shop/"><a href="item"></a><img src="p.png">
        <img srcset="/i/w_1,h_2/a.png 1x,/i/fit(3,4)/b.png 2x, data:image/gif;base64,AAAA 3x">
        <style>@import "/c/one.css";.a{background:url();top:0}.b{background:url("ok.png")}</style>
        <a href="/q?a=1&amp;b=2&copy=3"></a><script type="module" src="/m.js"></script>`,
      '/c/one.css': css('@import url( sub/two.css );'),
      '/c/sub/two.css': css(`@import '../one.css'; @font-face{src:url(f.woff)}`),
      '/m.js': typed('text/javascript', 'import "./n.js";'),
    });
    await crawl({ seeds: [`${site.origin}/a/b/page`] });
    expect(site.paths().sort()).toEqual([
      ...['/a/b/page', '/c/one.css', '/c/sub/f.woff', '/c/sub/two.css', '/i/fit(3,4)/b.png', '/i/w_1,h_2/a.png'],
      ...['/m.js', '/n.js', '/q?a=1&b=2&copy=3', '/shop/item', '/shop/ok.png', '/shop/p.png'],
    ]);
  });

  test("a query is written in the page's charset, and the page is stored unchanged", async () => {
    const body = Buffer.from('<meta charset="Shift_JIS"><a href="/\x82\xA0?q=\x82\xA0">x</a>', 'latin1');
    const site = await startSite({ '/': typed('text/html', body) });
    const { dir } = await crawl({ seeds: [site.origin] });
    expect(site.paths()).toEqual(['/', '/%E3%81%82?q=%82%A0']);
    expect((await stored(dir, `${site.port}/`)).body).toEqual(body);
  });

  test("requisites come from any host, under that host's robots.txt, unless switched off", async () => {
    const cdn = await startSite({ '/robots.txt': typed('text/plain', 'User-agent: *\nDisallow: /no') });
    const site = await startSite({ '/': `${page('Home')}<img src="${cdn.origin}/yes"><img src="${cdn.origin}/no">` });
    await crawl({ seeds: [site.origin], requisites: false });
    expect(cdn.hits).toEqual([]);
    await crawl({ seeds: [site.origin], scope: 'page' });
    expect(cdn.paths()).toEqual(['/yes']);
  });

  test('a seed that another seed embeds is still saved as a page', async () => {
    const site = await startSite({ '/a': `${page('A')}<iframe src="/b"></iframe>`, '/b': page('B') });
    const seeds = [`${site.origin}/a`, `${site.origin}/b`];
    expect((await crawl({ seeds, scope: 'page', order: 'dfs', concurrency: 1 })).summary.saved).toBe(2);
  });
});

describe('redirects', () => {
  test('chains, loops and a missing Location end with a reason, and every answer is archived', async () => {
    const site = await startSite((path) => {
      if (path.startsWith('/r/')) return redirect(`/r/${Number(path.slice(3)) + 1}`);
      const home = page('Home', '/r/0', '/x', '/nowhere');
      return { '/': home, '/x': redirect('/y'), '/y': redirect('/x'), '/nowhere': { status: 302 } }[path];
    });
    const run = await crawl({ seeds: [site.origin], maxRedirects: 5 });
    expect(await reasons(run, 'failed')).toEqual({
      '/r/5': expect.stringContaining('maxRedirects'),
      '/y': expect.stringContaining('loop'),
      '/nowhere': expect.stringContaining('without a Location'),
    });
    expect(run.captures).toHaveLength(site.hits.length);
  });

  test.each([true, false])('a round trip that sets a cookie, with cookies %s', async (cookies) => {
    const site = await startSite((path, { headers }) => {
      if (path === '/set') return { status: 302, headers: { Location: '/', 'Set-Cookie': 'seen=1' } };
      if (path === '/') return headers.cookie === 'seen=1' ? page('Home') : redirect('/set');
      return undefined;
    });
    expect((await crawl({ seeds: [site.origin], cookies })).summary.saved).toBe(Number(cookies));
  });

  test('a destination that is also linked is fetched once', async () => {
    const site = await startSite(async (path) => {
      if (path === '/new') await sleep(100);
      return { '/': page('Home', '/a', '/b', '/new'), '/a': redirect('/new'), '/b': redirect('/new#x') }[path];
    });
    await crawl({ seeds: [site.origin] });
    expect(site.paths().sort()).toEqual(['/', '/a', '/b', '/new']);
  });
});
