import { join } from 'node:path';
import { expect, test } from 'vitest';
import { withPracticeSettings } from '../../src/demo/settings.ts';
import { Engine, sharedParts } from '../../src/engine/engine.ts';
import { capturesIn, cli, tempDir, testEngine } from '../support/crawl.ts';
import { startSite } from '../support/site.ts';

test('the script-built site is rendered only if there is a browser, and the user has not chosen', () => {
  const modeWith = (config: object) => withPracticeSettings(config, 1).targets?.['trails.localhost']?.render;
  expect(modeWith({ browser: process.execPath })).toBe('auto');
  expect(modeWith({ browser: process.execPath, render: 'never' })).toBeUndefined();
  expect(modeWith({ browser: join(tempDir(), 'absent') })).toBeUndefined();
});

test('the demo signs in to the club, and a new process resumes it without being given the password', async () => {
  const dir = join(tempDir(), 'demo');
  const memberPages = () => capturesIn(dir).filter(({ url, verdict }) => url.includes('/members/') && verdict === 'ok');
  const exclude = ['^http://(?!club)', 'svg$'];
  const first = testEngine();
  await first.engine.request('start', { dir, demo: true, config: { render: 'never', exclude, maxPages: 3 } });
  await first.ended();
  await first.engine.request('close', {});
  const before = memberPages().length;
  expect(before).toBeGreaterThan(0);

  const second = testEngine();
  await second.engine.request('open', { dir });
  await second.engine.request('resume', { config: { maxPages: 6 } });
  await second.ended();
  expect(memberPages().length).toBeGreaterThan(before);
});

test("the demo's password is not offered to the keychain", async () => {
  const offered: string[] = [];
  const engine = new Engine(
    {},
    sharedParts({}, (_dir, values) => offered.push(...Object.keys(values))),
  );
  await engine.request('start', { dir: join(tempDir(), 'demo'), demo: true, config: { render: 'never', maxPages: 1 } });
  await engine.request('close', {});
  expect(offered).toEqual([]);
});

test("the demo's second run finds a sale in the shop", async () => {
  const dir = join(tempDir(), 'demo');
  const { engine, ended } = testEngine();
  const config = { render: 'never', exclude: ['^http://(?!shop[^/]*/teapots/$)'], sitemaps: false, maxDepth: 1 };
  for (const _run of [1, 2]) {
    await engine.request('start', { dir, demo: true, config });
    await ended();
  }
  expect((await cli('diff', dir, '--content')).stdout).toContain('rose €56.50 → Plain teapot in rose €41.50');
});

test('"andante demo" says so when its port is taken', async () => {
  const { port } = await startSite({});
  const { code, stderr } = await cli('demo', '--port', String(port));
  expect([code, stderr]).toEqual([2, expect.stringMatching(/in use.*--port/)]);
});
