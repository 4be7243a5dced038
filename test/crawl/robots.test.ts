import { readFileSync } from 'node:fs';
import { gunzipSync, gzipSync } from 'node:zlib';
import { describe, expect, test } from 'vitest';
import { crawl, reasons, warcsIn } from '../support/crawl.ts';
import { page, type Reply, redirect, startSite, typed } from '../support/site.ts';
import { skipWaits } from '../support/skipping-clock.ts';

const RULES = typed('text/plain', 'User-agent: *\nDisallow: /no\n');

/** The last answer repeats. */
function siteWithRobots(...answers: Reply[]) {
  return startSite((path) => {
    if (path === '/robots.txt') return answers.length > 1 ? answers.shift() : answers[0];
    return path === '/go' ? redirect('/no/2') : page(path, '/no', '/go');
  });
}

describe('robots.txt', () => {
  test('is read first and once, despite a byte-order mark and bad bytes, and binds redirects too', async () => {
    const body = Buffer.from('\xEF\xBB\xBFUser-agent: *\n# \xDF\nDisallow: /no\n', 'latin1');
    const site = await siteWithRobots(typed('text/plain', body));
    const run = await crawl({ seeds: [site.origin] });
    expect(site.hits.map(({ path }) => path)).toEqual(['/robots.txt', '/', '/go']);
    expect((await reasons(run, 'skipped'))['/no']).toContain('Disallow: /no');
  });

  test.each([401, 403, 404])('a %i allows everything', async (status) => {
    const site = await siteWithRobots({ ...RULES, status });
    await crawl({ seeds: [site.origin] });
    expect(site.paths()).toContain('/no');
  });

  test.each([503, 429])('a %i holds the queue until the file can be read', async (status) => {
    skipWaits();
    const site = await siteWithRobots({ status, body: '<h1>Later</h1>' }, { status }, RULES);
    const run = await crawl({ seeds: [site.origin] });
    expect(site.hits.map(({ path }) => path)).toEqual([...Array(3).fill('/robots.txt'), '/', '/go']);
    expect((await run.decisions()).map(({ text }) => text).join()).toContain('robots.txt could not be read');
  });

  test('is followed to another host, and binds the first', async () => {
    const other = await startSite({ '/a': redirect('/b'), '/b': RULES });
    const site = await siteWithRobots(redirect(`${other.origin}/a`));
    await crawl({ seeds: [site.origin] });
    expect(site.paths()).toEqual(['/', '/go']);
  });

  test('counts as absent, with a warning, when it redirects to a private host that is no seed', async () => {
    const other = await startSite({ '/a': RULES });
    const site = await siteWithRobots(redirect(`${other.origin.replace('127.0.0.1', 'other.localhost')}/a`));
    const run = await crawl({ seeds: [site.origin] });
    expect(other.hits).toEqual([]);
    expect((await run.decisions()).map(({ text }) => text).join()).toMatch(/so no rules apply\. .*private/);
  });

  test('counts as absent when its redirects never end', async () => {
    const other = await startSite({ '/a': redirect('/b'), '/b': redirect('/a') });
    const site = await siteWithRobots(redirect(`${other.origin}/a`));
    await crawl({ seeds: [site.origin] });
    expect(site.paths()).toContain('/no');
  });

  test('can be ignored for a named target, which warcinfo records', async () => {
    const site = await siteWithRobots(RULES);
    const { dir } = await crawl({ seeds: [site.origin], targets: { '127.0.0.1': { ignoreRobots: true } } });
    expect(site.paths()).toContain('/no');
    expect(gunzipSync(readFileSync(warcsIn(dir)[0] ?? '')).toString()).toMatch(/robots: .*ignore for 127\.0\.0\.1/);
  });
});

describe('sitemaps', () => {
  const urlset = (url: string) => `<urlset><url><loc>${url}</loc></url></urlset>`;
  const index = (...urls: string[]) =>
    `<sitemapindex>${urls.map((url) => `<sitemap><loc>${url}</loc></sitemap>`).join('')}</sitemapindex>`;

  async function mappedSite() {
    const site = await startSite((path, { headers }) => {
      const at = `http://${headers.host}`;
      const files: Record<string, Reply> = {
        '/robots.txt': typed('text/plain', `Sitemap: ${at}/index.xml`),
        '/index.xml': typed('text/xml', index(`${at}/file.xml.gz`, `${at}/coded.xml.gz`, `${at}/list.txt`)),
        '/file.xml.gz': typed('application/gzip', gzipSync(urlset(`${at}/p1`))),
        '/coded.xml.gz': { headers: { 'Content-Encoding': 'gzip' }, body: gzipSync(urlset(`${at}/p2`)) },
        '/list.txt': typed('text/plain', `${at}/p3\r\n`),
      };
      return files[path] ?? page(path);
    });
    return { origin: site.origin, found: () => site.paths().filter((path) => path.startsWith('/p')) };
  }

  test('are read only on request, which may come when the run is resumed', async () => {
    const { origin, found } = await mappedSite();
    const run = await crawl({ seeds: [origin] });
    expect(found()).toEqual([]);
    await run.engine.request('resume', { config: { sitemaps: true } });
    await run.ended();
    expect(found().sort()).toEqual(['/p1', '/p2', '/p3']);
  });

  test.each([
    ['from robots.txt', '/', { sitemaps: true }],
    ['from a robots.txt that is not obeyed', '/', { sitemaps: true, targets: { '127.0.0.1': { ignoreRobots: true } } }],
    ['as a seed', '/index.xml', {}],
  ])('%s', async (_name, path, config) => {
    const { origin, found } = await mappedSite();
    await crawl({ seeds: [origin + path], ...config });
    expect(found().sort()).toEqual(['/p1', '/p2', '/p3']);
  });

  test('a bomb and an endless index each meet a named limit', async () => {
    const bomb = Buffer.concat(Array(200).fill(gzipSync(Buffer.alloc(2 ** 20, ' '))));
    const site = await startSite((path, { headers }) => {
      const at = `http://${headers.host}`;
      if (path === '/sitemap.xml') return typed('text/xml', index(`${at}/bomb.xml.gz`, `${at}/i/1`));
      if (path === '/bomb.xml.gz') return typed('application/gzip', bomb);
      if (path.startsWith('/i/')) return typed('text/xml', index(`${at}/i/${Number(path.slice(3)) + 1}`));
      return path === '/' ? page('Home') : undefined;
    });
    const run = await crawl({ seeds: [site.origin], sitemaps: true });
    expect((await reasons(run, 'done'))['/bomb.xml.gz']).toMatch(/larger than the limit/);
    expect(await reasons(run, 'skipped')).toEqual({ '/i/6': expect.stringContaining('maxSitemapDepth') });
  });
});
