import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { join } from 'node:path';
import type { Page } from 'playwright-core';
import { describe, expect, test } from 'vitest';
import { ROOT } from '../../scripts/bundles.ts';
import { endlessSite, newRoot } from '../remote/support.ts';
import { cli, startCli, tempDir, until } from '../support/crawl.ts';
import { canOpenWindow, openApp, PATIENTLY } from './app.ts';
import { hasChromium, openBrowser } from './browser.ts';

const status = async (dir: string) => JSON.parse((await cli('status', dir, '--json')).stdout);
const runState = (page: Page, label: string) => page.locator('.run-state').getByText(label, { exact: true }).waitFor();
const go = (page: Page, screen: string) => page.getByRole('navigation').getByRole('button', { name: screen }).click();
const listed = (page: Page, name: string) => page.locator('.collection-list li').filter({ hasText: name });
const screenOf = (page: Page) => page.locator('nav [aria-current=page]').getAttribute('aria-label');

async function crawlInTerminal(dir: string, ...flags: string[]) {
  const site = await endlessSite();
  const started = startCli('crawl', `${site.origin}/0`, '--out', dir, '--max-rate', '5', ...flags);
  await until(() => site.paths().length > 0);
  return { ...started, site };
}

async function lowerTheCeiling(page: Page, dir: string) {
  await page.getByRole('slider').first().press('ArrowLeft');
  await expect.poll(async () => (await status(dir)).targets[0].maxRate, PATIENTLY).toBeLessThan(5);
}

async function startFromForm(page: Page, folderLabel: string, dir: string) {
  await go(page, 'New crawl');
  await page.getByLabel('URLs to crawl').fill(`${(await endlessSite()).origin}/0`);
  await page.getByLabel(folderLabel).fill(dir);
  await page.getByRole('button', { name: 'Start crawl' }).click();
  await runState(page, 'Crawling');
}

describe('several collections at once', { timeout: 300_000 }, () => {
  test.runIf(canOpenWindow)("in the app: a terminal's crawl in one window, and its own in another", async () => {
    const [theirs, mine] = [join(tempDir(), 'theirs'), join(tempDir(), 'mine')];
    await crawlInTerminal(theirs);
    const { app, window, errors, home } = await openApp([theirs]);
    await runState(window, 'Crawling');
    await lowerTheCeiling(window, theirs);

    await startFromForm(window, 'Save in', mine);
    await cli('pause', mine);
    await runState(window, 'Paused');
    await go(window, 'New crawl');
    await listed(window, 'mine').getByText('Paused').waitFor();
    await listed(window, 'theirs').getByText('Crawling').waitFor();
    const opened = app.waitForEvent('window');
    await listed(window, 'theirs').getByLabel('Open in a new window').click();
    const second = await opened;
    await runState(second, 'Crawling');
    await go(second, 'Frontier');
    await second.reload();
    await runState(second, 'Crawling');
    const titleOf = async (page: Page) => (await app.browserWindow(page)).evaluate((own) => own.getTitle());
    expect([await titleOf(second), await screenOf(second), await titleOf(window)]).toEqual([
      'theirs – Andante',
      'Frontier',
      'mine – Andante',
    ]);

    await (await app.browserWindow(window)).evaluate((own) => own.close());
    await until(() => window.isClosed());
    expect((await status(mine)).state).toBe('paused');

    // A second launch gets a window of its own, since the one that is left shows another collection.
    const third = app.waitForEvent('window', { timeout: 60_000 });
    const flags = ['--no-sandbox', `--user-data-dir=${join(home, 'profile')}`];
    const { ELECTRON_RUN_AS_NODE: _asNode, ...env } = process.env;
    await once(spawn(process.env.ANDANTE_TEST_ELECTRON, [ROOT, ...flags, mine], { env, stdio: 'ignore' }), 'exit');
    await runState(await third, 'Paused');
    expect(errors).toEqual([]);
    await app.close();
    expect([(await status(mine)).state, (await status(theirs)).state]).toEqual(['ended', 'crawling']);
  });

  test.runIf(hasChromium)('under serve: two tabs, a killed crawl, a reload and a restart', async () => {
    const root = newRoot();
    const [killed, other] = [join(root, 'killed'), join(root, 'other one')];
    const terminal = await crawlInTerminal(killed, '--serve', '--port', '0', '--json');
    const { tab } = await openBrowser(await until(() => /The monitor is at (\S+)/.exec(terminal.stderr())?.[1]));
    await lowerTheCeiling(tab, killed);
    terminal.child.kill('SIGKILL');
    await terminal.result;

    const serve = async (port: string) => {
      const server = startCli('serve', root, '--resume', '--port', port, '--token', 'a-fixed-token');
      return { ...server, base: String((await once(server.child.stdout, 'data'))[0]).trim() };
    };
    const first = await serve('0');
    await tab.goto(`${first.base}#token=a-fixed-token`);
    await runState(tab, 'Crawling');
    await startFromForm(tab, 'Save on the server in', other);
    await go(tab, 'New crawl');
    const opened = tab.context().waitForEvent('page');
    await listed(tab, 'killed').getByLabel('Open in a new tab').click();
    const second = await opened;
    await second.getByRole('button', { name: 'Pause', exact: true }).first().click();
    await runState(second, 'Paused');
    await go(tab, 'Archive');
    await tab.reload();
    await runState(tab, 'Crawling');
    expect([tab.url(), await screenOf(tab)]).toEqual([`${first.base}?collection=other+one&screen=archive`, 'Archive']);

    first.child.kill('SIGTERM');
    expect((await first.result).code).toBe(130);
    await tab.getByText(/^Disconnected from/).waitFor();
    await serve(new URL(first.base).port);
    for (const [page, state] of [
      [tab, 'Crawling'],
      [second, 'Paused'],
    ] as const) {
      await page.getByText(/^Connected to/).waitFor();
      await runState(page, state);
    }
    expect(await screenOf(tab)).toBe('Archive');
  });
});
