import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { shapeOf } from '../../src/frontier/families/pattern.ts';
import { crawl, reasons, startCrawl, tempDir } from '../support/crawl.ts';
import { page, redirect, startSite, toLoopback, typed } from '../support/site.ts';

const range = (count: number, from = 1) => Array.from({ length: count }, (_, index) => index + from);
const NOINDEX = '<meta name="robots" content="noindex">';
const familiesOf = async ({ engine }) =>
  Object.fromEntries(
    (await engine.request('families', { target: null, limit: 100 })).map((row) => [
      row.pattern.replace(/^[^/]+/, ''),
      row,
    ]),
  );

/** Thirty articles, each with a side view that no word in its address gives away, except to its link. */
function startWiki(
  sideView: (title: string) => unknown,
  link = (title) => `<a rel="nofollow" href="/w?t=${title}&x=1">More</a>`,
) {
  const titles = range(30).map((number) => `T${number}`);
  return startSite((path) => {
    if (path === '/') return page('Home', ...titles.map((title) => `/a/${title}`));
    const [, article] = /^\/a\/(\w+)$/.exec(path) ?? [];
    if (article) return page(article) + link(article);
    const [, title] = /t=(\w+)/.exec(path) ?? [];
    return title ? sideView(title) : path.startsWith('/icon') ? typed('image/png') : undefined;
  });
}
const sideViewsOf = (site) => site.paths().filter((path) => path.startsWith('/w?'));
const noindexView = (title) => `${NOINDEX}<title>About ${title}</title><p>Made today.<img src="/icon.png?${title}">`;

test.each([
  ['/index.php?title=A&action=edit', '/index.php?action=edit&title=*', 'strong'],
  ['/index.php?oldid=5&title=B', '/index.php?oldid=*&title=*', 'strong'],
  ['/index.php/Special:Log/A', '/index.php/Special:*/*', 'weak'],
  ['/index.php?title=Spezial:Suche', '/index.php?title=Spezial:*', 'weak'],
  ['/doku.php?id=team:notes', '/doku.php?id=team:*', 'none'],
  ['/shop/red-shoes-42', '/shop/*', 'none'],
  ['/2024/05/a-post/feed/', '/*/*/*/feed/', 'weak'],
  ['/blog/page/7/', '/blog/page/*/', 'none'],
  ['/git?p=x.git;a=blobdiff;h=1', '/git?a=blobdiff&h=*&p=*', 'strong'],
])('%s is of the family %s', (path, pattern, sideView) => {
  expect(shapeOf(new URL(path, 'http://a.test'))).toMatchObject({ pattern: `a.test${pattern}`, sideView });
});

describe('a barren family', () => {
  test.each([
    ['ask not to be indexed', noindexView],
    [
      'name another URL as canonical',
      (title) => `<link rel="canonical" href="/a/${title}"><title>Copy of ${title}</title>`,
    ],
    ['repeat other pages', (title) => page(title)],
    ['are forms', (title) => `<title>Edit ${title}</title><form><textarea>${page(title)}</textarea></form>`],
    ['redirect to known or outside pages', (title) => redirect(`/a/${title}`)],
  ])('is held after a few samples that %s, and content goes first', async (why, view) => {
    const site = await startWiki(view);
    const crawled = await crawl({ seeds: [site.origin] });
    const pages = site.paths().filter((path) => /^\/[aw]/.test(path));
    expect(pages.map((path) => path[1]).join('')).toBe('a'.repeat(30) + 'w'.repeat(5));
    expect(site.paths().filter((path) => path.startsWith('/icon'))).toEqual([]);
    expect(crawled.summary).toMatchObject({ endReason: 'done', queued: 0 });
    expect(await familiesOf(crawled)).toMatchObject({
      '/a/*': { fetched: 30, new: 30, queued: 0, held: 0, reason: null },
      '/w?t=*&x=*': { fetched: 5, new: 0, queued: 0, reason: `none of 5 fetched brought anything new: they ${why}` },
    });
    expect((await reasons(crawled, 'skipped'))['/w?t=T30&x=1']).toMatch(/^Held: in the family .*, none of 5/);
  });

  test('stays held over a resume, and a release fetches it whole, with its requisites', async () => {
    const site = await startWiki(noindexView);
    const { engine, ended } = await crawl({ seeds: [site.origin], maxPages: 34 });
    await engine.request('resume', { config: { maxPages: null } });
    await ended();
    expect(sideViewsOf(site)).toHaveLength(5);
    const families = { [`127.0.0.1:${site.port}/w?t=*&x=*`]: 'release' };
    await engine.request('resume', { config: { families } });
    await ended();
    expect(new Set(sideViewsOf(site)).size).toBe(30);
    expect(site.paths().filter((path) => path.startsWith('/icon'))).toHaveLength(30);
  });

  test('is fetched under `everything`, while one that the user holds is not', async () => {
    const site = await startWiki(noindexView);
    await crawl({ seeds: [site.origin], everything: true });
    expect(sideViewsOf(site)).toHaveLength(30);
    const held = await crawl({
      seeds: [site.origin],
      everything: true,
      families: { [`127.0.0.1:${site.port}/a/*`]: 'hold' },
    });
    expect(held.summary.saved).toBe(1);
    expect((await reasons(held, 'skipped'))['/a/T1']).toMatch(/^Held: you hold the family/);
  });

  test('whose samples have text of their own is a finding', async () => {
    const site = await startWiki((title) => NOINDEX + page(`About ${title}`));
    const { summary } = await crawl({ seeds: [site.origin] });
    expect(summary.findings).toMatchObject([{ kind: 'held-content', count: 25, action: { type: 'edit' } }]);
  });

  test('does not take every mix of a list’s filters', async () => {
    const options = ['a', 'b', 'c', 'd', 'e', 'f'];
    const site = await startSite((path) => {
      if (!path.startsWith('/shoes')) return undefined;
      const more = options.filter((name) => !path.includes(`${name}=`));
      const join = path.includes('?') ? '&' : '?';
      return page('Shoes') + more.map((name) => `<a href="${path}${join}${name}=1">Only ${name}</a>`).join('');
    });
    await crawl({ seeds: [`${site.origin}/shoes`] });
    expect(site.paths().filter((path) => path.includes('?'))).toHaveLength(options.length);
  });
});

describe('content is never held', () => {
  const catalogue = (item: (id: number) => unknown, href = (id) => `/item?id=${id}`) =>
    startSite((path) => {
      if (path === '/')
        return (
          page('Shop') +
          range(70)
            .map((id) => `<a href="${href(id)}">Item ${id}</a>`)
            .join('')
        );
      const id = Number(/\d+/.exec(path)?.[0]);
      return id ? item(id) : undefined;
    });
  const boilerplate = page('Our shop');

  test.each([
    ['that differs only by a number', (id) => `${boilerplate}<p>Item ${id}</p>`],
    ['that differs only by a picture', (id) => `${boilerplate}<img src="data:,${id}">`],
    ['that is data for a script', (id) => `${boilerplate}<script type="application/json">{"id":${id}}</script>`],
    ['of one line each', (id) => `Item ${id} ${'is for sale. '.repeat(60)}`],
    ['that differs only by its address', (id) => `${boilerplate}<p>/item?id=${id}</p>`],
    ['that says noindex', (id) => `${NOINDEX}${boilerplate}<p>Item ${id}</p>`],
    ['that names the home page as canonical', (id) => `<link rel="canonical" href="/">${boilerplate}<p>Item ${id}</p>`],
    ['whose first 25 are missing', (id) => (id > 25 ? page(`Item ${id}`) : undefined)],
    ['whose first 25 are all one page', (id) => page(id > 25 ? `Item ${id}` : 'Sold out')],
  ])('a catalogue %s', async (_, item) => {
    const site = await catalogue(item);
    await crawl({ seeds: [site.origin] });
    expect(new Set(site.paths().filter((path) => path.startsWith('/item'))).size).toBe(70);
  });

  test.each(['page=', 'limit=10&offset=', 'PAGEN_1='])(
    'a list by %s, whose later pages say nofollow and noindex and name the first as canonical',
    async (paging) => {
      const site = await startSite((path) => {
        const number = Number(/=(\d+)$/.exec(path)?.[1] ?? 1);
        const marks = number > 1 ? `${NOINDEX}<link rel="canonical" href="/list">` : '';
        const next = number < 30 ? `<a rel="nofollow" href="/list?${paging}${number + 1}">Next</a>` : '';
        return path === '/' ? page('Home', '/list') : `${marks}${boilerplate}<li>Entry ${number}</li>${next}`;
      });
      expect((await crawl({ seeds: [site.origin] })).summary.saved).toBe(31);
    },
  );

  test('pages that are fetched again', async () => {
    const site = await catalogue((id) => page(`Item ${id}`));
    const crawled = await crawl({ seeds: [site.origin] });
    await crawled.engine.request('fetchAgain', { urls: range(20).map((id) => `${site.origin}/item?id=${id}`) });
    await crawled.engine.request('resume', {});
    expect((await crawled.ended()).findings).toEqual([]);
    expect(site.paths()).toHaveLength(91);
  });

  test('downloads that say nofollow and noindex', async () => {
    const links = range(20).map((id) => `<a rel="nofollow" href="/files/${id}.json">Data</a>`);
    const headers = { 'Content-Type': 'application/json', 'X-Robots-Tag': 'noindex' };
    const site = await startSite((path) =>
      path === '/' ? page('Home') + links.join('') : { headers, body: `"${path}"` },
    );
    expect((await crawl({ seeds: [site.origin] })).summary.saved).toBe(21);
  });

  test('pages that only a list of all pages leads to', async () => {
    const site = await startSite((path) => {
      if (path === '/')
        return `${page('Home', ...range(20).map((id) => `/w/Tool:${id}`))}<a href="/w/Tool:all">All pages</a>`;
      if (path === '/w/Tool:all') return NOINDEX + page('All', '/w/Orphan');
      return path.startsWith('/w/') ? (path.includes(':') ? NOINDEX : '') + page(path) : undefined;
    });
    await crawl({ seeds: [site.origin] });
    expect(site.paths()).toContain('/w/Orphan');
    expect(site.paths().filter((path) => /Tool:\d/.test(path)).length).toBeLessThan(20);
  });
});

test.each([
  ['that is the same', (_: number) => ''],
  [
    'that shows its own number and the time',
    (number) =>
      `<h2>Results, page ${number}</h2><p>Page ${number} of 3</p><p>Visitors: ${1000 + number}</p><p>Results ${'1'.repeat(60)}x</p><p>At 10:00:${10 + number}</p>`,
  ],
])('an endless "Next" ends a few pages past the last, with a page %s', async (_, pager) => {
  const site = await startSite((path) => {
    const number = Number(/page=(\d+)/.exec(path)?.[1]);
    return number
      ? `${page(`List ${Math.min(number, 3)}`)}${pager(number)}<a href="?page=${number + 1}">Next</a>`
      : undefined;
  });
  const crawled = await crawl({ seeds: [`${site.origin}/list?page=1`], maxPages: 40 });
  expect(crawled.summary).toMatchObject({ endReason: 'done', saved: 6 });
  expect((await reasons(crawled, 'skipped'))['/list?page=7']).toMatch(/its pages no longer change/);
});

test('session ids in links go by default, and a talk’s session_id stays', async () => {
  let views = 0;
  const site = await startSite((path) => {
    const token = String(++views).padStart(26, 'a');
    const links = [...range(5).map((id) => `/topic?id=${id}&PHPSESSID=${token}`), `/talk?session_id=12&sess=${token}`];
    return /^\/($|t)/.test(path) ? page(path.slice(0, 11), ...links) : undefined;
  });
  const { summary } = await crawl({ seeds: [site.origin], requisites: false });
  expect(summary.endReason).toBe('done');
  expect(site.paths().sort()).toEqual(['/', '/talk?session_id=12', ...range(5).map((id) => `/topic?id=${id}`)]);
});

test.each([
  ['a meta tag', '<meta name="ROBOTS" content="index, NoFollow">', {}],
  ['a header', '', { 'X-Robots-Tag': 'nofollow' }],
])('nofollow in %s is obeyed only when that is set', async (_, meta, headers) => {
  const site = await startSite({ '/': { headers, body: meta + page('Home', '/a') }, '/a': page('A') });
  expect((await crawl({ seeds: [site.origin] })).summary.saved).toBe(2);
  const obeying = await crawl({ seeds: [site.origin], obeyNofollow: true });
  expect(obeying.summary.saved).toBe(1);
  expect((await reasons(obeying, 'done'))['/']).toMatch(/obeyNofollow/);
});

describe('where a seed leads', () => {
  const byName = { lookup: toLoopback };

  test.each([
    ['bakery.test', 'www.bakery.test'],
    ['www.bakery.test', 'bakery.test'],
  ])('%s, whose links say %s, is saved whole under one budget', async (seed, linked) => {
    const site = await startSite((path) =>
      /^\/\w*$/.test(path)
        ? page(path, ...['menu', 'hours'].map((name) => `http://${linked}:${site.port}/${name}`))
        : undefined,
    );
    const { summary, captures } = await crawl({ seeds: [`http://${seed}:${site.port}/`], allowPrivate: true }, byName);
    expect(summary.saved).toBe(3);
    expect(new Set(captures.map(({ target }) => target))).toEqual(new Set([seed]));
  });

  test('a place on a platform is kept to, also after a resume, until the platform is added', async () => {
    const site = await startSite((path, { headers }) => {
      if (!/^\/[\w/]*$/.test(path)) return undefined;
      if (headers.host?.startsWith('bakery')) return redirect(`http://platform.test:${site.port}/bakery`);
      return page(
        path,
        '/bakery/menu',
        '/bakeryx',
        ...(path === '/bakery' ? [] : range(5).map((id) => `/person${id}`)),
      );
    });
    const config = { seeds: [`http://bakery.test:${site.port}/`], allowPrivate: true, requisites: false, maxPages: 1 };
    const crawled = await crawl(config, byName);
    await crawled.engine.request('resume', { config: { maxPages: null } });
    await crawled.ended();
    expect(site.paths()).toEqual(['/', '/bakery', '/bakery/menu']);
    expect((await reasons(crawled, 'skipped'))['/person1']).toMatch(
      /a seed forwards to http:\/\/platform.test:\d+\/bakery\//,
    );
    await crawled.engine.request('resume', { config: { seeds: [`http://platform.test:${site.port}/x`] } });
    expect((await crawled.ended()).saved).toBe(9);
  });

  test('a site that has moved with its paths is followed whole', async () => {
    const site = await startSite((path, { headers }) => {
      if (!/^\/\w+$/.test(path)) return undefined;
      return headers.host?.startsWith('old') ? redirect(`http://new.test:${site.port}${path}`) : page(path, '/b');
    });
    expect((await crawl({ seeds: [`http://old.test:${site.port}/a`], allowPrivate: true }, byName)).summary.saved).toBe(
      2,
    );
  });

  test.each([
    '<script>window.location.href = "/main/"</script>',
    "<script>location.replace('/main/');</script>",
    '<body onload="x()"><script>document.location="\\/main\\/"</script>One moment',
  ])('%s leads on without a browser', async (body) => {
    const site = await startSite({ '/': body, '/main/': page('Main', 'a'), '/main/a': page('A') });
    const { summary } = await crawl({ seeds: [site.origin] });
    expect(site.paths()).toEqual(expect.arrayContaining(['/main/', '/main/a']));
    expect(summary.findings).toEqual([]);
  });
});

test('a sitemap that robots.txt names shows what the links have missed, and `sitemaps` fetches that', async () => {
  const site = await startSite((path) => {
    if (path === '/robots.txt') return typed('text/plain', 'Sitemap: /map.xml');
    if (path === '/map.xml')
      return typed(
        'text/xml',
        `<urlset>${['/a', '/b', '/orphan'].map((url) => `<url><loc>${site.origin}${url}</loc></url>`).join('')}</urlset>`,
      );
    return { '/': page('Home', '/a'), '/a': page('A', '/b'), '/b': page('B'), '/orphan': page('Orphan') }[path];
  });
  const started = await startCrawl({ seeds: [site.origin] }, { dir: join(tempDir(), 'site') });
  expect((await started.ended()).saved).toBe(3);
  expect(await reasons(started, 'skipped')).toEqual({ '/orphan': 'Only in the sitemap (sitemaps is off)' });
  await started.engine.request('resume', { config: { sitemaps: true } });
  expect((await started.ended()).saved).toBe(4);
});

test('/favicon.ico is asked for when a seed names no icon, and its absence is no failure', async () => {
  const site = await startSite({
    '/': '<h1>Home</h1>',
    '/own': `<link rel="shortcut icon" href="data:,">${page('Own')}`,
  });
  const icons = ({ captures }) => captures.filter(({ url }) => url.endsWith('/favicon.ico'));
  expect(icons(await crawl({ seeds: [`${site.origin}/own`] }))).toEqual([]);
  const crawled = await crawl({ seeds: [site.origin] });
  expect(icons(crawled)).toMatchObject([{ status: 404 }]);
  expect(crawled.summary).toMatchObject({ failed: 0, validShare: 1 });
});
