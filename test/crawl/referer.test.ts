import { expect, test } from 'vitest';
import { refererAlong } from '../../src/capture/referer.ts';
import { crawl } from '../support/crawl.ts';
import { page, redirect, startSite, toLoopback, typed } from '../support/site.ts';

test.each([
  [['https://me:pw@a.org/p?q=1#part', 'https://a.org/x'], 'https://a.org/p?q=1'],
  [['https://a.org/p?key=1', 'https://a.org.evil.org/x'], 'https://a.org/'],
  [['http://a.org/p', 'https://a.org/x'], 'http://a.org/'],
  [['https://a.org/p', 'http://a.org/x'], null],
  [['https://a.org/p', 'https://b.org/x', 'https://a.org/y'], 'https://a.org/'],
  [[`https://a.org/${'p'.repeat(5000)}`, 'https://a.org/x'], 'https://a.org/'],
])('Referer, case %#', (way, referer) => expect(refererAlong(way)).toBe(referer));

test('each request names the page behind it, and a protected image is saved even behind redirects', async () => {
  const site = await startSite((path, { headers }) => {
    const at = (host: string, to: string) => `http://${host}:${site.port}${to}`;
    if (path.endsWith('.png'))
      return headers.referer?.startsWith(at('a.test', '/')) ? typed('image/png') : { status: 403 };
    return {
      '/': redirect('/home?x=1'),
      '/home?x=1': `${page('Home', '/next')}<img src="/near.png"><img src="${at('b.test', '/hop')}">`,
      '/next': page('Next'),
      '/hop': redirect('/hop2'),
      '/hop2': redirect('/far.png'),
      '/sitemap.xml': typed('application/xml', `<urlset><url><loc>${at('a.test', '/listed')}</loc></url></urlset>`),
      '/listed': page('Listed'),
    }[path];
  });
  const origin = `http://a.test:${site.port}`;
  const config = { seeds: [origin], sitemaps: true, allowPrivate: true };
  expect((await crawl(config, { lookup: toLoopback })).summary.failed).toBe(0);
  const sent = site.hits.filter(({ headers }) => headers.referer).map(({ path, headers }) => [path, headers.referer]);
  const [whole, trimmed] = [`${origin}/home?x=1`, `${origin}/`];
  expect(site.paths()).toContain('/listed');
  expect(Object.fromEntries(sent)).toEqual({
    '/next': whole,
    '/near.png': whole,
    '/hop': trimmed,
    '/hop2': trimmed,
    '/far.png': trimmed,
  });

  site.hits.length = 0;
  await crawl({ ...config, targets: { 'a.test': { headers: { referer: 'http://mine/' } } } }, { lookup: toLoopback });
  const own = site.hits.filter(({ host }) => host.startsWith('a.')).map(({ headers }) => headers.referer);
  expect(new Set(own)).toEqual(new Set(['http://mine/']));
});
