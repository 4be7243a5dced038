import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { Collection } from '../../src/collection/collection.ts';
import { lastRun } from '../../src/collection/runs.ts';
import type { Finding } from '../../src/protocol/findings.ts';
import type { Config } from '../../src/protocol/settings.ts';
import { cli, crawl, tempDir } from '../support/crawl.ts';
import { page, redirect, startSite, toLoopback, tree, typed } from '../support/site.ts';

type Crawled = Awaited<ReturnType<typeof crawl>>;

const LOGIN =
  '<title>Sign in</title><h1>Please sign in</h1><form method=post><input name=user><input type=password></form>';

const many = (count: number, make: (index: number) => string) => Array.from({ length: count }, (_, at) => make(at));
const kinds = ({ findings }: { findings: Finding[] }) => findings.map(({ kind }) => kind);
const byName = (config: Config) => crawl({ allowPrivate: true, ...config }, { lookup: toLoopback });

/** Does what the only finding's action says, and returns the summary of the resumed run. */
async function afterFix({ engine, ended, summary }: Crawled) {
  expect(summary.findings).toHaveLength(1);
  const { action } = summary.findings[0] as Finding;
  if (action.type === 'retry') await engine.request('editUrls', { action: 'retry', ids: null });
  if (action.type === 'add-seed') await engine.request('addUrls', { text: action.url });
  await engine.request('resume', { config: action.type === 'edit' ? action.config : {} });
  return ended();
}

describe('no false alarm', () => {
  test('for a small site with broken links, one broken image and many links to others', async () => {
    const elsewhere = [...many(30, (n) => `https://github.com/me/${n}`), ...many(9, (n) => `https://friend${n}.test/`)];
    const site = await startSite({
      '/': `${page('Home', '/about', '/gone', '/lost', '/old', ...elsewhere)}<img src=/a.png><img src=/b.png>`,
      '/about': page('About', '/'),
      '/a.png': typed('image/png'),
    });
    expect((await crawl({ seeds: [site.origin] })).summary).toMatchObject({ saved: 2, findings: [] });
  });

  test.each<Config>([{ scope: 'page' }, { maxDepth: 0 }, { maxPages: 1 }, { maxPages: 150 }, { exclude: ['\\d'] }])(
    'for a run cut by %j, also after a whole one',
    async (limit) => {
      const site = await startSite(tree(400));
      const whole = await crawl({ seeds: [`${site.origin}/0`], maxPages: 20 });
      await whole.engine.request('close', {});
      const { summary } = await crawl({ seeds: [`${site.origin}/0`], ...limit }, { dir: whole.dir });
      expect(summary.findings).toEqual([]);
    },
  );
});

describe('a finding, and its fix', () => {
  test('a seed that robots.txt forbids', async () => {
    const site = await startSite((path) =>
      path === '/robots.txt' ? typed('text/plain', 'User-agent: *\nDisallow: /') : tree(3)(path),
    );
    const crawled = await crawl({ seeds: [`${site.origin}/0`] });
    expect(crawled.summary.findings).toMatchObject([{ kind: 'seed-forbidden', examples: [`${site.origin}/0`] }]);
    expect(await afterFix(crawled)).toMatchObject({ saved: 3, findings: [] });
  });

  test.each([
    ['seed-failed', /^\/$/],
    ['seed-led-nowhere', /^\/p\d$/],
    ['failed-pages', /^\/p[1-6]$/],
    ['missing-requisites', /png$/],
  ])('%s', async (kind, refused) => {
    let isMended = false;
    const home = page('Home', ...many(8, (n) => `/p${n}`)) + many(4, (n) => `<img src=/${n}.png>`).join('');
    const site = await startSite((path) => {
      if (!isMended && refused.test(path)) return { status: 400 };
      return path === '/'
        ? home
        : path.endsWith('png')
          ? typed('image/png')
          : /^\/p/.test(path)
            ? page(path)
            : undefined;
    });
    const crawled = await crawl({ seeds: [site.origin] });
    expect(kinds(crawled.summary)).toContain(kind);
    isMended = true;
    crawled.summary.findings = crawled.summary.findings.filter((finding) => finding.kind === kind);
    expect(await afterFix(crawled)).toMatchObject({ saved: 9, findings: [] });
  });

  test.each([
    ['its own domain', 'shop.bakery.test', 'edit'],
    ['one other host', 'cakes.test', 'add-seed'],
  ])('most links lead to %s', async (_name, host, type) => {
    const site = await startSite((path, { headers, socket }) => {
      const links = many(12, (n) => `http://${host}:${socket.localPort}/${n}`);
      return headers.host?.startsWith('bakery') ? page('Home', ...links) : page(`Shop ${path}`);
    });
    const crawled = await byName({ seeds: [`http://bakery.test:${site.port}/`] });
    expect(crawled.summary.findings).toMatchObject([{ kind: 'out-of-scope', count: 12, action: { type } }]);
    const { saved, findings } = await afterFix(crawled);
    expect(saved).toBeGreaterThan(12);
    expect(kinds({ findings })).not.toContain('out-of-scope');
  });

  test('a seed that redirects to another site, but not one that redirects to www', async () => {
    const site = await startSite((path, { headers, socket }) =>
      /^www/.test(headers.host ?? '')
        ? page(path, '/more')
        : redirect(`http://www.new.test:${socket.localPort}${path}`),
    );
    expect(kinds((await byName({ seeds: [`http://old.test:${site.port}/`] })).summary)).toEqual(['seed-redirected']);
    expect(kinds((await byName({ seeds: [`http://new.test:${site.port}/`] })).summary)).toEqual([]);
  });

  test('a seed that forwards to a folder of a platform', async () => {
    const site = await startSite((path, { headers, socket }) => {
      if (headers.host?.startsWith('bakery')) return redirect(`http://platform.test:${socket.localPort}/bakery`);
      return page(`At ${path}`, '/bakery/menu', ...many(6, (n) => `/person${n}`));
    });
    const crawled = await byName({ seeds: [`http://bakery.test:${site.port}/`] });
    expect(crawled.summary).toMatchObject({ saved: 2, findings: [{ kind: 'seed-redirected', count: 6 }] });
    expect(await afterFix(crawled)).toMatchObject({ saved: 9, findings: [] });
  });

  test.each([null, 500])('entries of the sitemap that no link reaches, with a page limit of %s', async (maxPages) => {
    const site = await startSite((path, { headers: { host } }) => {
      const entries = ['', 'linked', 'orphan'].map((name) => `<url><loc>http://${host}/${name}</loc></url>`);
      if (path === '/robots.txt') return typed('text/plain', `Sitemap: http://${host}/map.xml`);
      if (path === '/favicon.ico') return undefined;
      return path === '/map.xml' ? typed('text/xml', `<urlset>${entries.join('')}</urlset>`) : page(path, '/linked');
    });
    const crawled = await crawl({ seeds: [site.origin], maxPages });
    expect(crawled.summary.findings).toMatchObject([
      { kind: 'sitemap-unreached', examples: [`${site.origin}/orphan`] },
    ]);
    expect(await afterFix(crawled)).toMatchObject({ saved: 3, findings: [] });
  });

  test.each([
    ['needs-scripts', '<!doctype html><title>App</title><div id="root"></div><script src="/app.js"></script>'],
    ['same-content', page('Choose your country')],
    ['soft-404', '<title>Page not found</title><h1>404 Not Found</h1><p>Sorry, this page does not exist.</p>'],
    ['login-wall', LOGIN],
  ])('%s on most pages', async (kind, body) => {
    const names = ['oak', 'ash', 'elm', 'fir', 'yew', 'box'].map((name) => `/${name}`);
    const site = await startSite((path) =>
      path === '/' ? page('Home', ...names) : names.includes(path) ? body : undefined,
    );
    const { summary } = await crawl({ seeds: [site.origin] });
    expect(kinds(summary)).toEqual([kind]);
    expect(summary.findings[0]?.count).toBeGreaterThanOrEqual(5);
  });

  test('a front page whose only link is behind a login', async () => {
    const site = await startSite({ '/': page('Home', '/members'), '/members': redirect('/login'), '/login': LOGIN });
    const { summary } = await crawl({ seeds: [site.origin] });
    expect(summary.findings).toMatchObject([{ kind: 'login-wall', action: { type: 'new-session' } }]);
  });

  test('a lost session', async () => {
    const site = await startSite((path, { headers }) => {
      if (path.startsWith('/login')) return LOGIN;
      return path === '/0' || headers.cookie === 'id=new' ? tree(7)(path) : tree(7)(path) && redirect('/login');
    });
    const session = (Cookie: string) => ({ targets: { '127.0.0.1': { headers: { Cookie } } } });
    const { engine, ended, summary } = await crawl(
      { seeds: [`${site.origin}/0`, `${site.origin}/1`], ...session('id=old') },
      { unattended: true },
    );
    expect(summary.findings).toMatchObject([{ kind: 'session-lost', action: { target: '127.0.0.1' } }]);
    expect(summary.findings[0]?.examples).toContain(`${site.origin}/1`);
    await engine.request('resume', { config: session('id=new') });
    expect(await ended()).toMatchObject({ saved: 7, findings: [] });
  });

  test('a queue that outgrows the crawl', async () => {
    let next = 0;
    const site = await startSite(
      () => page('Results') + many(8, () => `<a href=/find?colour=${next++}>Narrow</a>`).join(''),
    );
    const crawled = await crawl({ seeds: [site.origin], everything: true, holdTraps: false, maxPages: 40 });
    expect(crawled.summary.findings).toMatchObject([
      { kind: 'same-content' },
      { kind: 'growing-queue', fix: expect.stringContaining('colour=*') },
    ]);
    const after = await afterFix({
      ...crawled,
      summary: { ...crawled.summary, findings: crawled.summary.findings.slice(1) },
    });
    expect(after.heldFamilies).toMatchObject([{ held: crawled.summary.queued }]);
    expect(kinds(after)).not.toContain('growing-queue');
  });

  test('far fewer pages than the last run', async () => {
    let size = 20;
    const site = await startSite((path) => tree(size)(path));
    const { engine, ended } = await crawl({ seeds: [`${site.origin}/0`] });
    size = 3;
    await engine.request('crawlAgain', {});
    const { findings } = await ended();
    expect(findings).toMatchObject([{ kind: 'fewer-pages', count: 17, action: { type: 'crawl-again' } }]);
    expect(findings[0]?.examples).toContain(`${site.origin}/3`);
    expect(await engine.request('findings', {})).toEqual(findings);
  });

  test('a count from a sample of a large run is near the truth, and says that it is one', async () => {
    const site = await startSite((path, { socket }) => {
      const [own, others] = [`http://shop.bakery.test:${socket.localPort}`, 'http://a.test'];
      return page(path, ...many(16_000, (n) => `${n < 4000 ? others : own}/${n}`));
    });
    const [finding] = (await byName({ seeds: [`http://bakery.test:${site.port}/`] })).summary.findings;
    expect(finding).toMatchObject({ kind: 'out-of-scope', isEstimate: true });
    expect((finding?.count ?? 0) / 12_000).toBeCloseTo(1, 1);
  });
});

describe('the command line', () => {
  test('the summary, "audit" and the report name a finding, whose flag mends it', async () => {
    let isMended = false;
    const images = many(3, (n) => `<img src="/${n}.png?a&amp;b">`).join('');
    const site = await startSite((path) =>
      path.includes('png') ? (isMended ? typed('image/png') : undefined) : page(path, '/more') + images,
    );
    const dir = tempDir();
    const crawled = await cli('crawl', site.origin, '--out', join(dir, 'c'), '--preset', 'own-site');
    const audited = await cli('audit', join(dir, 'c'));
    for (const { code, stdout } of [crawled, audited]) {
      expect(code).toBe(0);
      expect(stdout).toMatch(/1 thing to check.*3 files that pages need are missing.*0\.png.*--retry-failed/s);
    }
    await cli('report', join(dir, 'c'), join(dir, 'report.html'));
    expect(readFileSync(join(dir, 'report.html'), 'utf8')).toMatch(/1 thing to check.*0\.png\?a&amp;b/s);
    isMended = true;
    await cli('resume', join(dir, 'c'), `${site.origin}/extra`, '--retry-failed');
    expect(site.paths()).toContain('/extra');
    expect(JSON.parse((await cli('audit', join(dir, 'c'), '--json')).stdout)).toMatchObject({ run: 1, findings: [] });
  });

  test('--refetch asks for one page again, and refuses one that is unknown', async () => {
    const [site, dir] = [await startSite(tree(3)), tempDir()];
    await cli('crawl', `${site.origin}/0`, '--out', dir, '--preset', 'own-site');
    site.hits.length = 0;
    expect((await cli('resume', dir, '--refetch', `${site.origin}/9`)).code).toBe(2);
    expect((await cli('resume', dir, '--refetch', `${site.origin}/1`)).stdout).toContain('3 pages saved');
    expect(site.paths()).toEqual(['/1']);
  });

  test('choices of families add up, and flags that are left out set nothing', async () => {
    const [site, dir] = [await startSite(tree(1)), tempDir()];
    const config = () => {
      using collection = Collection.openForReading(dir);
      return lastRun(collection.db)?.config;
    };
    const holds = ['--hold-family', 'a.test/a/*', '--hold-family', 'a.test/b/*'];
    await cli('crawl', `${site.origin}/0`, '--out', dir, '--preset', 'own-site', ...holds);
    expect(config()).not.toHaveProperty('stripTracking');
    await cli(
      'resume',
      dir,
      '--release-family',
      'a.test/b/*',
      '--no-strip-tracking',
      '--everything',
      '--obey-nofollow',
    );
    expect(config()).toMatchObject({
      families: { 'a.test/a/*': 'hold', 'a.test/b/*': 'release' },
      stripTracking: false,
      everything: true,
      obeyNofollow: true,
    });
    const refused = await cli('resume', dir, '--hold-family', 'https://a.test/a/1');
    expect(refused).toMatchObject({ code: 2, stderr: expect.stringContaining("no family's pattern") });
  });
});
