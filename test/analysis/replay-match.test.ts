import { expect, test } from 'vitest';
import { bodyFields } from '../../src/analysis/replay/match-body.ts';
import { areSameFields, queryFields } from '../../src/analysis/replay/near-match.ts';
import type { ReplayQuestion } from '../../src/protocol/replay.ts';
import { crawl, type testEngine } from '../support/crawl.ts';
import { addRendered } from '../support/rendered.ts';
import { page, startSite, typed } from '../support/site.ts';

const [THEN, NOW] = [1_620_122_401_000, 1_790_000_000_000];

function asker({ engine }: Pick<ReturnType<typeof testEngine>, 'engine'>, origin: string) {
  return async (path: string, more: Partial<ReplayQuestion> = {}) => {
    const question = { url: origin + path, timeMs: Date.now(), captureId: null, as: 'part' as const, ...more };
    const answer = await engine.request('replay', question);
    return answer && `${answer.isNear ? 'near ' : ''}${Buffer.from(answer.body)}`;
  };
}

test.each([
  [`_=${NOW}`, `_=${THEN}`, true],
  [`${NOW}`, `${THEN}`, true],
  [`id=7&_=${NOW}`, 'id=7', true],
  ['b=2&a=1', 'a=1&b=2', true],
  ['r=0.8317294710381', 'r=0.1128374650192', true],
  ['cachebust=a', 'cachebust=b', true],
  [`t=${NOW / 1000}`, 't=1500000000', true],
  [`until=${NOW}`, `until=${THEN}`, true],
  ['key=s3cret&id=7', 'key=%5Bredacted%5D&id=7', true],
  ['id=7', 'id=8', false],
  [`id=7&_=${NOW}`, `id=8&_=${THEN}`, false],
  ['id=1620122402', 'id=1620122401', false],
  [`until=${NOW}`, `until=${THEN - 86_400_000}`, false],
  [`t=${THEN - 5}`, `t=${THEN}`, false],
  ['t=7', 't=8', false],
  ['r=1234567', 'r=1234568', false],
  ['v=1.2.3', 'v=1.2.4', false],
  ['lon=0.12345678901', 'lon=0.22345678901', false],
  ['x=0.12345678901', 'x=0.22345678901', false],
  ['a=1&a=2', 'a=2&a=1', false],
  ['page=2', '', false],
])('?%s is answered by ?%s: %s', (asked, archived, isSame) => {
  const times = { askedMs: NOW, archivedMs: THEN };
  expect(areSameFields(queryFields(`?${asked}`), queryFields(`?${archived}`), times)).toBe(isSame);
});

test('a cache buster is tolerated and marked, and another id never is', async () => {
  const files = [`/menu.json?_=${THEN}`, `/item?_=${THEN}&id=7`, '/plain.json', `/p?callback=jQuery111_1&_=${THEN}`];
  const site = await startSite((path) => {
    if (path === '/') return page('Home') + files.map((file) => `<script src="${file}"></script>`).join('');
    return files.includes(path)
      ? typed('text/javascript', path.startsWith('/p?') ? 'jQuery111_1(1)' : path)
      : undefined;
  });
  const ask = asker(await crawl({ seeds: [site.origin] }), site.origin);
  expect(await ask(`/menu.json?_=${THEN}`)).toBe(files[0]);
  expect(await ask(`/menu.json?_=${Date.now()}`)).toBe(`near ${files[0]}`);
  expect(await ask(`/item?_=${Date.now()}&id=7`)).toBe(`near ${files[1]}`);
  expect(await ask(`/item?_=${THEN}&id=8`)).toBeNull();
  expect(await ask(`/plain.json?${Date.now()}`)).toBe('near /plain.json');
  expect(await ask(`/p?callback=jQuery222_2&_=${Date.now()}`)).toBe('near jQuery222_2(1)');
});

test("a page's parts come from its own run, though another's are nearer in time", async () => {
  let run = 1;
  const site = await startSite((path) => {
    if (path === '/') return `${page('Home')}<link rel="stylesheet" href="/a.css"><img src="/late.png">`;
    if (path === '/a.css') return typed('text/css', `/* ${run} */`);
    return path === '/late.png' && run === 2 ? typed('image/png', 'png') : undefined;
  });
  const { dir, engine } = await crawl({ seeds: [site.origin] });
  await engine.request('close', {});
  run = 2;
  const second = await crawl({ seeds: [site.origin] }, { dir });
  const ask = asker(second, site.origin);
  const [before, after] = second.captures.filter(({ url }) => url === `${site.origin}/`).map(({ id }) => id);
  expect(await ask('/a.css')).toBe('/* 2 */');
  expect(await ask('/a.css', { pageId: before })).toBe('/* 1 */');
  expect(await ask('/a.css', { pageId: after, timeMs: 0 })).toBe('/* 2 */');
  expect(await ask('/late.png', { pageId: before })).toBe('Not found');
  expect(await ask('/late.png', { pageId: before, as: 'page' })).toBe('png');
});

const form = (boundary: string, id: number) =>
  `--${boundary}\r\nContent-Disposition: form-data; name="id"\r\n\r\n${id}\r\n--${boundary}--\r\n`;

test.each([
  ['{"a":1,"b":{"c":[1,2]}}', '{ "b": {"c": [1, 2]}, "a": 1 }', true],
  [`{"page":2,"sent":${NOW},"requestId":"a"}`, `{"page":2,"sent":${THEN},"requestId":"b"}`, true],
  ['{"page":2,"auth":"Bearer abc"}', '{"page":2,"auth":"Bearer REDACTED0123456789ab"}', true],
  ['page=2&csrf_token=x', 'csrf_token=y&page=2', true],
  [form('one', 7), form('two', 7), true],
  [form('one', 7), form('two', 8), false],
  ['{"page":2,"auth":"abc"}', '{"page":3,"auth":"REDACTED"}', false],
  ['{"c":[1,2]}', '{"c":[2,1]}', false],
  ['{"id":9007199254740993}', '{"id":9007199254740992}', false],
  ['{"id":7}', '{"id":"7"}', false],
  ['{"filter":[]}', '{"filter":{}}', false],
  ['{"a":{"b":1}}', '{"a":{},"b":1}', false],
  ['\xff\x01', '\xfe\x01', false],
])('the body %j is answered by %j: %s', (asked, archived, isSame) => {
  const [one, other] = [asked, archived].map((text) => bodyFields(Buffer.from(text, 'latin1')));
  expect(areSameFields(one, other, { askedMs: NOW, archivedMs: THEN })).toBe(isSame);
});

test('a POST is answered by its body, and a route by its document or its DOM', async () => {
  const guide = '<h2 id="start">Guide</h2>';
  const site = await startSite({ '/': page('Shell') });
  const { dir, engine } = await crawl({ seeds: [site.origin] });
  await engine.request('close', {});
  await addRendered(dir, [
    ...[1, 2].map((number) => ({ url: `${site.origin}/api`, body: `{"q":"x","page":${number}}`, answer: `${number}` })),
    { url: `${site.origin}/`, html: '<noscript>Turn scripts on</noscript>Home' },
    { url: `${site.origin}/#/guide`, html: guide },
  ]);
  await engine.request('open', { dir });
  const ask = asker({ engine }, site.origin);
  const post = (path: string, body: string) => ask(path, { method: 'POST', body: Buffer.from(body) });
  expect(await post('/api', '{"q":"x","page":1}')).toBe('1');
  expect(await post('/api', '{"page":2,"q":"x"}')).toBe('near 2');
  expect(await post(`/api?_=${Date.now()}`, '{"q":"x","page":1}')).toBe('near 1');
  expect(await post('/api', '{"q":"x","page":3}')).toBeNull();
  expect(await ask('/api')).toBeNull();
  for (const route of ['/#/guide', '/#/other']) expect(await ask(route, { as: 'page' })).toBe(page('Shell'));
  const doms = {
    '': 'Home',
    '#/': 'Home',
    '#/guide': guide,
    '#/guide?id=start': guide,
    '#/guide?id=8': null,
    '#/x': null,
  };
  for (const [route, dom] of Object.entries(doms)) expect(await ask(`/${route}`, { as: 'rendered' })).toBe(dom);
});
