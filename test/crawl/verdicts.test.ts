import { expect, test, vi } from 'vitest';
import { capturesIn, cli, crawl, startCrawl } from '../support/crawl.ts';
import { page, startSite } from '../support/site.ts';
import { skipWaits } from '../support/skipping-clock.ts';

const PATHS = Array.from({ length: 12 }, (_, index) => `/p${index}`);
const IN_ORDER = { concurrency: 1, mode: 'fixed', maxRate: 20 } as const;
const CHALLENGE = '<title>Just a moment...</title><script>window._cf_chl_opt={}</script><a href="/solve">Go on</a>';

/** `instead` is given each page's path and how many pages were asked for before it. */
function siteWith(instead: (path: string, count: number) => string | false) {
  let count = 0;
  return startSite((path) => {
    if (path === '/robots.txt') return undefined;
    return instead(path, count++) || (path === '/' ? page('home', ...PATHS) : page(path));
  });
}

test('challenges served as 200 are counted, rest the target, and never stand in for a page', async () => {
  const article = page('How a CAPTCHA asks you to verify you are human');
  const site = await siteWith((path, count) => (count >= 5 ? CHALLENGE : path === '/p0' && article));
  const { engine, dir, decisions } = await startCrawl({ seeds: [site.origin], concurrency: 1, maxRate: 10, burst: 1 });
  await vi.waitFor(async () => {
    const [target] = (await engine.request('snapshot', {})).targets;
    expect(target).toMatchObject({ stateText: 'Resting after a challenge page', saved: 5, queued: 8, failed: 0 });
  }, 20_000);
  await engine.request('stop', {});
  const challenged = capturesIn(dir).filter(({ verdict }) => verdict === 'challenge');
  expect(challenged[0]).toMatchObject({ url: `${site.origin}/p4`, status: 200 });
  expect((await decisions()).map(({ text }) => text).join()).toMatch(/Cut from .* after a challenge page/);
  expect((await cli('ls', dir)).stdout).not.toContain('/p4');
  expect((await cli('cat', dir, `${site.origin}/p4`)).stdout).not.toContain('Just a moment');
  expect(site.paths()).not.toContain('/solve');
});

test('an unknown gate is suspect from its first page on, and its URLs are fetched again', async () => {
  skipWaits();
  const gate = (count: number) => `<title>Hmm</title><p>The elves are napping. Ticket ${900_000 + count}f.</p>`;
  const site = await siteWith((_path, count) => count >= 5 && count < 8 && gate(count));
  const { summary, captures, decisions } = await crawl({ seeds: [site.origin], concurrency: 1, maxRate: 20, burst: 1 });
  for (const path of ['/p4', '/p5', '/p6']) {
    const verdicts = captures.filter(({ url }) => url === site.origin + path).map(({ verdict }) => verdict);
    expect(verdicts).toEqual(['suspect', 'ok']);
  }
  expect(summary).toMatchObject({ saved: 13, failed: 0, verdicts: { suspect: 3 } });
  expect((await decisions()).map(({ text }) => text).join()).toMatch(/Cut from .* after a suspect page/);
});

test('thin pages that really are identical are not lost', async () => {
  skipWaits();
  const site = await siteWith((path) => PATHS.indexOf(path) >= 5 && '<title>Shop</title><p>This item is sold out.</p>');
  const { summary } = await crawl({ seeds: [site.origin], ...IN_ORDER });
  expect(summary).toMatchObject({ endReason: 'done', saved: 13, failed: 0 });
});

test('tiny pages that differ are never suspect', async () => {
  const site = await siteWith((path) => path !== '/' && `<h1>Item ${path.slice(2)}</h1>`);
  const { summary } = await crawl({ seeds: [site.origin] });
  expect(summary).toMatchObject({ saved: 13, verdicts: { suspect: 0 } });
});

test("a user's rule can be tried on saved captures, and then has a page fetched again", async () => {
  skipWaits();
  let busyAnswers = 2;
  const site = await siteWith((path) => path === '/p3' && busyAnswers-- > 0 && page('Our shop is very busy'));
  const rules = [{ type: 'require-text', value: 'called /p', urlContains: '/p' }] as const;
  const unruled = await crawl({ seeds: [site.origin] });
  const trials = await unruled.engine.request('tryRules', { target: '127.0.0.1', rules: [...rules] });
  expect(trials.filter(({ verdict }) => verdict !== 'ok')).toMatchObject([
    { verdict: 'suspect', capture: { url: `${site.origin}/p3`, verdict: 'ok' } },
  ]);
  const { captures } = await crawl({
    seeds: [site.origin],
    targets: { '127.0.0.1': { rules: [...rules] } },
    ...IN_ORDER,
  });
  expect(captures.filter(({ url }) => url.endsWith('/p3')).map(({ verdict }) => verdict)).toEqual(['suspect', 'ok']);
});
