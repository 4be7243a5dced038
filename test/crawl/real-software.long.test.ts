import { expect, onTestFinished, test } from 'vitest';
import { readDecoded } from '../../src/collection/read-capture.ts';
import { capturesIn, cli, crawl } from '../support/crawl.ts';
import { markersIn } from '../support/software/content.ts';
import { startDokuWiki } from '../support/software/dokuwiki.ts';
import { MEDIAWIKI_TITLES, startMediaWiki } from '../support/software/mediawiki.ts';

async function savedMarkers(dir: string, urlPattern: RegExp) {
  const found = new Set<string>();
  for (const capture of capturesIn(dir).filter(({ url, verdict }) => verdict === 'ok' && urlPattern.test(url))) {
    for (const marker of markersIn((await readDecoded(dir, capture, 1e7)).bytes.toString())) found.add(marker);
  }
  return found;
}

test('MediaWiki ends by itself, with every article, in at most 150 requests, and shows just the one that is edited', {
  timeout: 180_000,
}, async () => {
  const wiki = await startMediaWiki();
  onTestFinished(wiki.stop);
  const { dir, engine, ended, summary } = await crawl({
    seeds: [wiki.url],
    exclude: [wiki.otherHosts],
    concurrency: 4,
    maxPages: 300,
  });
  expect(summary).toMatchObject({ endReason: 'done', findings: [] });
  expect(wiki.requests.length).toBeLessThanOrEqual(150);
  expect([...(await savedMarkers(dir, /index\.php\/\w+$/))]).toEqual(expect.arrayContaining(wiki.markers));

  const title = MEDIAWIKI_TITLES[4];
  await wiki.prepend(title, 'A new first sentence.');
  await engine.request('crawlAgain', {});
  await ended();
  expect((await cli('diff', dir, '--content')).stdout).toBe(
    `changed\t${wiki.url}index.php/${title}\n  text: (none) → A new first sentence.\n`,
  );
});

test('DokuWiki keeps its member signed in, and a lapsed cookie loses nothing', { timeout: 180_000 }, async () => {
  const wiki = await startDokuWiki();
  onTestFinished(wiki.stop);
  const targets = { '127.0.0.1': { cookiesFile: wiki.cookiesFile } };
  const config = { seeds: [wiki.url], exclude: [wiki.otherHosts], concurrency: 4, maxPages: 500, targets };
  const { dir, engine, ended, summary } = await crawl(config);
  expect([summary.endReason, await wiki.harm()]).toEqual(['done', []]);
  expect([...(await savedMarkers(dir, /\?id=[\w:]+$/))]).toEqual(expect.arrayContaining(wiki.markers));

  wiki.lapse();
  await engine.request('crawlAgain', {});
  expect(await ended()).toMatchObject({
    endReason: 'parked',
    parked: [{ reason: expect.stringMatching(/session is lost/) }],
  });
  expect((await cli('diff', dir)).stdout).not.toMatch(/gone.*private:\w+$/m);
});
