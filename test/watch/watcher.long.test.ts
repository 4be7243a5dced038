import { expect, onTestFinished, test } from 'vitest';
import { Collection } from '../../src/collection/collection.ts';
import { Watches } from '../../src/engine/watch/watches.ts';
import { Workspace } from '../../src/engine/workspace/workspace.ts';
import { BLANK_WATCH } from '../../src/protocol/watch.ts';
import { systemClock } from '../../src/system/clock.ts';
import { cli, crawl, startCli, until } from '../support/crawl.ts';
import { RECIPES, recipeFile, startShop } from '../support/noisy-shop.ts';
import { page, startSite } from '../support/site.ts';
import { startMailServer, startWebhook } from './support.ts';

const HOUR_MS = 3_600_000;

async function crawledOnce(origin: string, config = {}) {
  const { dir, engine } = await crawl({ seeds: [origin], ...config });
  await engine.request('close', {});
  return dir;
}

/** The watch's clock can be put forward, and ticks twenty times as often. Its crawls keep the real one. */
async function keptWatch(dir: string, settings) {
  let aheadMs = 0;
  const clock = {
    nowMs: () => Date.now() + aheadMs,
    at: (_atMs: number, callback: () => void) => systemClock.at(systemClock.nowMs() + 50, callback),
  };
  const workspace = new Workspace();
  const session = workspace.session();
  const watches = new Watches(workspace, { clock });
  const checks = [];
  watches.on('check', (_dir, check) => checks.push(check));
  onTestFinished(() => watches.close().then(() => workspace.close()));
  await session.request('open', { dir });
  await session.request('setWatch', { settings: { ...BLANK_WATCH, timeZone: 'UTC', ...settings } });
  const advance = (hours: number) => {
    aheadMs += hours * HOUR_MS;
  };
  return {
    session,
    checks,
    advance,
    async nextCheck(hours: number) {
      const { length } = checks;
      advance(hours);
      await until(() => checks.length > length);
      return checks[length];
    },
  };
}

test('missed runs are made up once, with conditional requests, and pause outside the hours', async () => {
  let release = null;
  let holds = false;
  const site = await startSite(async (path, { headers }) => {
    if (path === '/a' && holds) await new Promise((resolve) => (release = resolve));
    if (headers['if-none-match']) return { status: 304 };
    const next = { '/': '/a', '/a': '/b', '/b': '/' }[path];
    return next && { headers: { ETag: '"1"' }, body: page(path, next) };
  });
  const dir = await crawledOnce(site.origin);
  const hour = new Date().getUTCHours();
  const { session, checks, advance, nextCheck } = await keptWatch(dir, {
    every: '5h',
    hours: `${(hour + 23) % 24}-${(hour + 3) % 24}`,
  });
  site.hits.length = 0;
  expect(await nextCheck(240)).toMatchObject({ run: 2, outcome: 'unchanged' });
  expect(site.hits.filter(({ headers }) => headers['if-none-match'])).toHaveLength(3);

  holds = true;
  advance(24);
  await until(() => release);
  advance(12);
  await until(async () => (await session.request('snapshot', {})).run.state === 'paused');
  holds = false;
  release();
  await until(async () => (await session.request('snapshot', {})).run.totals.saved === 2);
  expect([checks.length, site.paths().at(-1)]).toEqual([1, '/a']);
  // Another run fell due while this one was paused.
  advance(12);
  await until(() => checks.length === 3);
  expect(await nextCheck(24)).toMatchObject({ run: 5 });
  expect(checks.map(({ run }) => run)).toEqual([2, 3, 4, 5]);
  expect(site.paths().join('')).toBe('//a/b'.repeat(4));
  using collection = Collection.openForReading(dir);
  expect(collection.db.all('SELECT DISTINCT run_id FROM urls').map(({ run_id }) => run_id)).toEqual([1, 4, 5]);
});

test('trouble is the alert, and what changed meanwhile is told afterwards', async () => {
  const [shop, hook] = [await startShop(), await startWebhook()];
  const dir = await crawledOnce(shop.origin, { maxAttempts: 1 });
  const runOnce = async () => {
    const flags = ['--every', '1d', '--recipe', recipeFile(RECIPES.list), '--webhook', `${hook.origin}/hook`];
    const { code } = await cli('watch', dir, ...flags, '--when', 'price < 10', '--now', '--runs', '1');
    return [
      code,
      ...hook.alerts.splice(0).map(({ trouble, changes }) => trouble?.kind ?? changes.map(({ text }) => text).join()),
    ];
  };
  shop.product('Teapot').price = 9.5;
  shop.product('Tray').price = 11;
  shop.override = (path) => (path === '/' ? { status: 403, body: 'Forbidden' } : undefined);
  expect(await runOnce()).toEqual([1, 'blocked']);
  shop.override = (path) => (path === '/list' ? { status: 401, headers: { 'WWW-Authenticate': 'Basic' } } : undefined);
  expect(await runOnce()).toEqual([1, 'login-lost']);
  shop.override = () => undefined;
  shop.priceClass = 'cost';
  expect(await runOnce()).toEqual([1, 'recipe-stopped-matching']);
  shop.priceClass = 'price';
  expect(await runOnce()).toEqual([0, 'Teapot, price: 13 → 9.5']);
});

test('a kill loses neither the run nor the alert, which keeps its id', async () => {
  const [shop, hook] = [await startShop(), await startWebhook()];
  const dir = await crawledOnce(shop.origin);
  const killedAt = async (condition: () => unknown, ...flags: string[]) => {
    const { child, result } = startCli('watch', dir, ...flags);
    await until(condition);
    child.kill('SIGKILL');
    await result;
  };
  shop.product('Tray').inStock = false;
  let isReached = false;
  shop.override = (path) => {
    isReached ||= path === '/product/S6';
    return path === '/product/S6' ? null : undefined;
  };
  await killedAt(
    () => isReached,
    '--every',
    '1d',
    '--now',
    '--webhook',
    `${hook.origin}/hook`,
    '--select',
    'json:offers',
  );
  shop.override = () => undefined;
  hook.status = 503;
  await killedAt(() => hook.tries.length >= 2);
  hook.status = 200;
  await killedAt(async () => {
    const second = hook.alerts.length > 0 && (await cli('watch', dir));
    if (second) expect(second).toMatchObject({ code: 1, stderr: expect.stringMatching(/Another Andante/) });
    return second;
  });
  expect(hook.alerts).toMatchObject([
    { run: 2, changes: [{ text: 'Tray, Product.offers.availability: InStock → OutOfStock' }] },
  ]);
  expect(new Set(hook.tries.map(({ id }) => id)).size).toBe(1);
});

test('a test alert says what went wrong, without the password', async () => {
  const [site, smtp] = [await startSite({ '/': page('Home') }), await startMailServer()];
  const dir = await crawledOnce(site.origin);
  const { code, stderr } = await cli(
    'watch',
    dir,
    '--test',
    '--email',
    'a@shop.test',
    '--smtp',
    smtp.url.replace('p@ss', 'wrong'),
  );
  expect([code, stderr]).toEqual([1, 'error: The mail was not taken (Invalid login: 535 Not …).\n']);
});
