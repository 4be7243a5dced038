import { join } from 'node:path';
import { describe, expect, onTestFinished, test } from 'vitest';
import { canOpenWindow, openApp } from '../e2e/app.ts';
import { hasChromium } from '../e2e/browser.ts';
import { cli, spawnCli, tempDir } from '../support/crawl.ts';
import { hasReplayWeb, openReplayWeb } from '../support/replay-web.ts';
import { type ScriptBuiltSite, startDocsify, startReactApp, startVitePress } from '../support/software/script-built.ts';

/** Crawls with `--render auto`, checks that search finds each page under its own URL, and stops the server. */
async function save(site: ScriptBuiltSite, ...flags: string[]) {
  onTestFinished(site.stop);
  const dir = join(tempDir(), 'crawl');
  const settings = ['--render', 'auto', '--exclude', site.otherHosts, ...flags];
  const { stdout, stderr } = await spawnCli('crawl', site.url, '--out', dir, '--json', ...settings);
  await site.stop();
  expect(JSON.parse(stdout || '{}'), stderr).toMatchObject({ endReason: 'done', findings: [] });

  for (const { url, marker } of site.pages) {
    const hits = (await cli('search', dir, `"${marker}"`, '--json')).stdout.split('\n').filter(Boolean);
    expect(hits.map((line) => JSON.parse(line).url)).toContain(url);
  }
  return dir;
}

describe.runIf(hasChromium)('script-built sites', { timeout: 240_000 }, () => {
  test.runIf(canOpenWindow).each([
    { name: 'docsify', start: startDocsify, sidebar: '.sidebar-nav' },
    { name: 'VitePress', start: startVitePress, sidebar: '.VPSidebar' },
  ])('$name is saved, searched, and clicked through in the window', async ({ start, sidebar }) => {
    const site = await start();
    const { window, go, replayed } = await openApp([await save(site)]);
    const [home, ...chapters] = site.pages;
    await go('Archive');
    await window.getByRole('grid', { name: 'Captures' }).getByText('Handbook', { exact: true }).first().click();
    const view = await replayed(new RegExp(`^${site.url}`));
    await view.getByText(home.marker).waitFor();
    for (const { url, label, marker } of chapters) {
      // In a view this narrow, the sidebar may be folded away.
      await view.locator(`${sidebar} a`, { hasText: label }).first().dispatchEvent('click', { button: 0 });
      await view.getByText(marker).waitFor();
      expect(view.url()).toBe(url);
    }
  });

  test.runIf(hasReplayWeb)('a React app yields every item, and replays in ReplayWeb.page', async () => {
    const site = await startReactApp();
    const dir = await save(site, '--preset', 'own-site');
    expect(site.requests.filter(({ path }) => path === '/app.js')).toHaveLength(1);
    const wacz = join(tempDir(), 'app.wacz');
    expect(await cli('export', dir, wacz)).toMatchObject({ code: 0 });

    const replay = await openReplayWeb(wacz);
    const { frame, failed } = await replay(site.url);
    for (const { label } of site.pages) {
      await frame.getByRole('link', { name: label, exact: true }).evaluate((link) => link.scrollIntoView());
    }
    await frame.getByText('That is all.').waitFor();
    const last = site.pages[site.pages.length - 1];
    await frame.getByRole('link', { name: last.label, exact: true }).click();
    await frame.getByText(last.marker).waitFor();
    expect(failed).toEqual([]);

    await (await replay(site.pages[13].url)).frame.getByText(site.pages[13].marker).waitFor();
  });
});
