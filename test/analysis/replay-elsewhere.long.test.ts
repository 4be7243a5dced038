import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { runJob } from '../../src/engine/jobs.ts';
import { foreignRecord } from '../archive/support.ts';
import { crawl, tempDir } from '../support/crawl.ts';
import { addRendered } from '../support/rendered.ts';
import { hasReplayWeb, openReplayWeb } from '../support/replay-web.ts';
import { page, startSite, typed } from '../support/site.ts';

async function exported(dir: string) {
  const path = join(tempDir(), 'site.wacz');
  expect((await runJob(dir, { type: 'export', path })).problems).toEqual([]);
  return openReplayWeb(path);
}

test.runIf(hasReplayWeb)('ReplayWeb.page shows a site that was crawled twice', { timeout: 120_000 }, async () => {
  const sheets = ['/cached.css', '/plain.css', '/busy.css', '/a|b^c.css'];
  const links = sheets.map((href) => `<link rel="stylesheet" href="${href}">`).join('');
  let busyAnswers = 0;
  const site = await startSite((path, request) => {
    if (request.headers['if-none-match']) return { status: 304, headers: { ETag: '"1"' } };
    if (path === '/') return { headers: { ETag: '"1"' }, body: page('Home') + links };
    if (path === '/busy.css' && busyAnswers++ !== 1) return { status: 429, headers: { 'Retry-After': '0' } };
    const index = sheets.indexOf(decodeURI(path));
    if (index < 0) return undefined;
    const { headers, body } = typed('text/css', `h1 { --sheet${index}: ${index} }`);
    return { headers: { ...headers, ...(path === '/cached.css' && { ETag: '"1"' }) }, body };
  });
  const { dir } = await crawl({ seeds: [site.origin] });
  // An index tells times apart only by the second.
  await new Promise((wake) => setTimeout(wake, 1000));
  busyAnswers = 0;
  const { captures } = await crawl({ seeds: [site.origin] }, { dir });
  site.close();
  expect(captures.map(({ status }) => status)).toEqual(expect.arrayContaining([304, 429]));

  const replay = await exported(dir);
  const { frame, failed } = await replay(`${site.origin}/`, captures.findLast(({ kind }) => kind === 'page')?.timeMs);
  expect(await frame.locator('h1').textContent()).toBe('Home');
  const applied =
    '[0, 1, 2, 3].map((n) => getComputedStyle(document.querySelector("h1")).getPropertyValue("--sheet" + n))';
  expect([await frame.evaluate(applied), failed]).toEqual([['0', '1', '2', '3'], []]);
});

test.runIf(hasReplayWeb)('ReplayWeb.page finds each URL in an index of many blocks', { timeout: 120_000 }, async () => {
  const at = (path: string, body = '') => foreignRecord(`http://a.test${path}`, 1e12, '200 OK', body);
  // Under pywb's keys alone, each of these would lie blocks away from where ReplayWeb.page seeks it.
  const sought = ['/docs/', '/docs|old^spelling', '/docs%7Cnew'];
  const fillers = Array.from({ length: 600 }, (_, index) => at(`/docs-${index}`));
  const home = `<script>Promise.all(${JSON.stringify(sought)}.map((path) => fetch(path).then((got) => got.text())))
    .then((texts) => document.body.innerHTML = '<h1>' + texts.join(' ') + '</h1>')</script><p>`;
  const [dir, file] = [tempDir(), join(tempDir(), 'a.warc.gz')];
  writeFileSync(
    file,
    Buffer.concat([
      at('/zz', home),
      ...fillers,
      ...fillers.map((_, n) => at(`/e${n}`)),
      ...sought.map((path) => at(path, path)),
    ]),
  );
  await runJob(dir, { type: 'import', paths: [file] });
  const { frame } = await (await exported(dir))('http://a.test/zz', 1e12);
  expect(await frame.locator('h1').textContent()).toBe(sought.join(' '));
});

test.runIf(hasReplayWeb)('ReplayWeb.page answers each POST of a route by its body', { timeout: 120_000 }, async () => {
  const [json, form] = ['application/json', 'application/x-www-form-urlencoded'];
  const longQuery = `query { ${'field '.repeat(1000)}}`;
  const posts = [
    ...[1, 2, 3].map((n) => [json, JSON.stringify({ query: '{ items { name } }', variables: { page: n } })]),
    ...['tea', 'café #1'].map((word) => [form, new URLSearchParams({ q: word }).toString()]),
    ...['first', 'second'].map((after) => [json, JSON.stringify({ query: longQuery, variables: { after } })]),
    ...['one', 'two'].map((text) => ['application/octet-stream', text]),
  ];
  const app = `<script>Promise.all(${JSON.stringify(posts)}.map(([type, body]) =>
    fetch('/api', { method: 'POST', headers: { 'Content-Type': type }, body }).then((got) => got.text())))
    .then((texts) => document.body.innerHTML = '<h2>' + location.hash + ' ' + texts.join(' ') + '</h2>')</script>`;
  const site = await startSite({ '/': page('App') + app, '/api': typed(json, '"by GET"') });
  const { dir, engine } = await crawl({ seeds: [site.origin, `${site.origin}/api`] });
  await engine.request('close', {});
  site.close();
  const route = `${site.origin}/#/items`;
  await addRendered(dir, [
    ...posts.map(([type, body], index) => ({ url: `${site.origin}/api`, type, body, answer: `[${index}]` })),
    { url: route, html: '<title>Items</title><p>zanzibar' },
  ]);

  const { frame, failed } = await (await exported(dir))(route);
  const answers = posts.map((_, index) => `[${index}]`).join(' ');
  expect([await frame.locator('h2').textContent(), failed]).toEqual([`#/items ${answers}`, []]);
});
