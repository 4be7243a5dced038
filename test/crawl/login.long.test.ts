import { expect, onTestFinished, test } from 'vitest';
import { readDecoded } from '../../src/collection/read-capture.ts';
import { capturesIn, crawl, startCrawl, until } from '../support/crawl.ts';
import { leaksIn } from '../support/members.ts';
import { markersIn } from '../support/software/content.ts';
import { startDokuWiki } from '../support/software/dokuwiki.ts';
import { startMediaWiki } from '../support/software/mediawiki.ts';
import type { RunningSite } from '../support/software/site.ts';
import { startWordPressAsEditor } from '../support/software/wordpress.ts';

const PASSWORD = 'only-on-loopback';

const configFor = (site: RunningSite, path: string, loginUser: string, loginPassword: string) => ({
  seeds: [site.url],
  exclude: [site.otherHosts],
  concurrency: 2,
  maxPages: 500,
  targets: { '127.0.0.1': { loginUrl: new URL(path, site.url).href, loginUser, loginPassword } },
});
const posts = ({ requests }: RunningSite) => requests.filter(({ method }) => method === 'POST').length;

/** In each page's newest capture. */
async function savedMarkers(dir: string, urlPattern = /./) {
  const pages = capturesIn(dir).filter(({ url, kind }) => kind === 'page' && urlPattern.test(url));
  const newest = [...new Map(pages.map((capture) => [capture.url, capture])).values()];
  const bodies = await Promise.all(newest.map((capture) => readDecoded(dir, capture, 1e7)));
  return bodies.flatMap(({ bytes }) => markersIn(bytes.toString()));
}

async function expectOneRefusal(site: RunningSite, path: string, user: string) {
  const { summary } = await crawl(configFor(site, path, user, 'not-it-123'));
  expect([posts(site), summary.parked[0]?.reason]).toEqual([1, expect.stringMatching(/did not accept.*It says/)]);
  site.requests.length = 0;
}

test("DokuWiki's private pages are all saved through its form, across a lapse", { timeout: 180_000 }, async () => {
  const wiki = await startDokuWiki();
  onTestFinished(wiki.stop);
  const path = '/doku.php?id=start&do=login';
  await expectOneRefusal(wiki, path, 'member');
  const { dir, ended } = await startCrawl(configFor(wiki, path, 'member', wiki.password()));
  await until(() => wiki.requests.filter(({ path }) => /\?id=private:\w+$/.test(path)).length >= 5);
  wiki.expire();
  const { endReason, findings } = await ended();
  // The wiki gives one index under every page's address. How many of those are sampled depends on when the lapse falls.
  const isAboutIndex = ({ kind, examples }) =>
    kind === 'same-content' && examples.every((url) => url.includes('&idx='));
  expect([endReason, findings.filter((finding) => !isAboutIndex(finding))]).toEqual(['done', []]);
  expect([posts(wiki), await wiki.harm()]).toEqual([2, []]);
  expect(await savedMarkers(dir, /\?id=[\w:]+$/)).toEqual(expect.arrayContaining(wiki.markers));
  expect(await leaksIn(dir, [wiki.password()])).toEqual([]);
  expect(capturesIn(dir)).toHaveLength(wiki.requests.length);
});

test('WordPress shows an editor the private posts, and nothing is harmed', { timeout: 180_000 }, async () => {
  const blog = await startWordPressAsEditor();
  onTestFinished(blog.stop);
  await expectOneRefusal(blog, '/wp-login.php', 'editor');
  const { dir, summary } = await crawl(configFor(blog, '/wp-login.php', 'editor', PASSWORD));
  expect([summary.endReason, posts(blog), await blog.harm?.()]).toEqual(['done', 1, []]);
  expect(await savedMarkers(dir)).toEqual(expect.arrayContaining(blog.markers));
  expect(await leaksIn(dir, [PASSWORD])).toEqual([]);
});

test('MediaWiki is read as its administrator', { timeout: 180_000 }, async () => {
  const wiki = await startMediaWiki();
  onTestFinished(wiki.stop);
  const path = '/index.php?title=Special:UserLogin';
  await expectOneRefusal(wiki, path, 'Admin');
  const { dir, captures } = await crawl({ ...configFor(wiki, path, 'Admin', PASSWORD), maxPages: 25 });
  const last = captures.findLast(
    ({ kind, verdict, mime }) => kind === 'page' && verdict === 'ok' && mime === 'text/html',
  );
  expect((await readDecoded(dir, last, 1e7)).bytes.toString()).toContain('"wgUserName":"Admin"');
  expect([posts(wiki), await leaksIn(dir, [PASSWORD])]).toEqual([1, []]);
});
