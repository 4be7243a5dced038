import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { diff } from '../../src/protocol/patch.ts';
import { capturesIn, cli, crawl, reasons, startCrawl, tempDir, until } from '../support/crawl.ts';
import { page, startSite, typed } from '../support/site.ts';

const rules = [{ type: 'forbid-text', value: 'Members only' }];
const addRules = diff({}, { targets: { '127.0.0.1': { rules } } });
const verdictsOf = (dir: string, end: string) =>
  capturesIn(dir).flatMap(({ url, verdict }) => (url.endsWith(end) ? [verdict] : []));

/** Two of its pages show a notice, until `site.isOpen` is set. */
async function siteWithNotice(slowPage?: Promise<string>) {
  const site = Object.assign(
    await startSite((path) => {
      if (path === '/') return page('Home', '/a', '/b', '/c', ...(slowPage ? ['/slow'] : []));
      if (path === '/slow') return slowPage;
      if (!/^\/[abc]$/.test(path)) return undefined;
      return page(site.isOpen || path === '/c' ? path : `Members only ${path}`);
    }),
    { isOpen: false },
  );
  return site;
}

test('a done URL is fetched again, even at the page limit, and what cannot be is named', async () => {
  const site = await startSite({
    '/': page('Home', '/a', '/private', '/logout', '/b'),
    '/a': page('A'),
    '/b': page('B'),
  });
  const { engine, ended } = await crawl({ seeds: [site.origin], maxPages: 2, exclude: ['private'] });
  const urls = ['/a', '/a#top', '/private', '/unknown', '/logout'].map((path) => site.origin + path);
  expect(await engine.request('fetchAgain', { urls: [...urls, 'ftp://x'] })).toEqual({
    queued: 1,
    refused: [
      { url: 'ftp://x', reason: expect.stringContaining('http') },
      { url: urls[2], reason: 'Excluded by private' },
      { url: urls[3], reason: expect.stringContaining('never met') },
      { url: urls[4], reason: expect.stringContaining('Not followed') },
    ],
  });
  await engine.request('resume', {});
  expect((await ended()).endReason).toBe('max-pages');
  expect(site.paths().filter((path) => /^\/[ab]$/.test(path))).toEqual(['/a', '/a']);
});

test('a URL that only the archive knows is fetched as a page, and does not widen the scope', async () => {
  const old = await startSite({ '/docs/': page('Docs', '/docs/more'), '/docs/more': page('More') });
  const { dir } = await crawl({ seeds: [`${old.origin}/docs/`] });
  const site = await startSite({ '/news/': page('News') });
  const { engine, ended } = await crawl(
    { seeds: [`${site.origin}/news/`], scope: 'prefix', requisites: false },
    { dir },
  );
  expect((await engine.request('fetchAgain', { urls: [`${old.origin}/docs/`] })).queued).toBe(1);
  await engine.request('resume', {});
  expect((await ended()).saved).toBe(2);
  expect(old.paths().filter((path) => path.startsWith('/docs'))).toEqual(['/docs/', '/docs/more', '/docs/']);
});

test('a page counts as saved once, and an image apart', async () => {
  const site = await startSite({ '/': page('Home', '/photo'), '/photo': typed('image/png') });
  const { engine, ended, dir } = await crawl({ seeds: [site.origin] });
  await engine.request('fetchAgain', { urls: [site.origin, `${site.origin}/photo`] });
  await engine.request('resume', {});
  expect(await ended()).toMatchObject({ saved: 2, savedMedia: 1 });
  expect(verdictsOf(dir, '/photo')).toEqual(['ok', 'ok']);
});

test('a new rule sends back the saved pages that it flags, a reindex agrees, and Undo clears them', async () => {
  const site = await siteWithNotice();
  const run = await crawl({ seeds: [site.origin] });
  const { engine, dir, summary } = run;
  const { note, undo } = await engine.request('edit', { patch: addRules });
  expect(note).toBe('2 saved pages fail the rules, and are queued again.');
  expect(await engine.request('summary', {})).toMatchObject({ saved: 2, resumable: true, verdicts: { challenge: 2 } });
  expect(Object.keys(await reasons(run, 'queued'))).toEqual(['/a', '/b']);
  await engine.request('runJob', { job: { type: 'reindex' } });
  expect(verdictsOf(dir, '/a')).toEqual(['challenge']);

  expect((await engine.request('edit', { patch: undo })).note).toContain('2 saved pages pass the rules again');
  expect(await engine.request('summary', {})).toEqual(summary);
  await engine.request('runJob', { job: { type: 'reindex' } });
  expect(verdictsOf(dir, '/a')).toEqual(['ok']);
});

test('during a crawl, the flagged pages are fetched again while another request is in flight', async () => {
  let answerSlowPage = (_html: string) => {};
  const site = await siteWithNotice(new Promise((resolve) => (answerSlowPage = resolve)));
  const { engine, ended, dir, decisions } = await startCrawl({ seeds: [site.origin] });
  await until(async () => (await engine.request('snapshot', {})).run?.totals.saved === 4);
  site.isOpen = true;
  const edited = engine.request('edit', { patch: addRules });
  await until(() => site.paths().filter((path) => path === '/a').length === 2);
  answerSlowPage(page('Slow'));
  await edited;
  expect(await ended()).toMatchObject({ saved: 5, queued: 0 });
  expect(verdictsOf(dir, '/b')).toEqual(['challenge', 'ok']);
  expect((await decisions()).map(({ text }) => text)).toContain('2 saved pages fail the rules, and are queued again.');
});

test('resume --config tries a finished run against its new rules, and says how many fail', async () => {
  const site = await siteWithNotice();
  const { dir } = await crawl({ seeds: [site.origin] });
  const file = join(tempDir(), 'rules.json');
  writeFileSync(file, JSON.stringify({ rules }));
  site.isOpen = true;
  const { stdout, stderr } = await cli('resume', dir, '--config', file, '--json');
  expect(stderr).toContain('2 saved pages fail the rules');
  expect(JSON.parse(stdout)).toMatchObject({ saved: 4, queued: 0, endReason: 'done' });
  expect(verdictsOf(dir, '/a')).toEqual(['challenge', 'ok']);
});
