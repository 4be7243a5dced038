import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { cli, tempDir } from '../support/crawl.ts';
import { page, startSite } from '../support/site.ts';
import { canOpenWindow, openApp, PATIENTLY } from './app.ts';

const ROBOTS = {
  headers: { 'Content-Type': 'text/plain' },
  body: 'User-agent: *\nDisallow: /private\nCrawl-delay: 0.2\n',
};

function bigSite() {
  const links = [
    '/missing',
    '/private/a',
    '/gate',
    ...Array.from({ length: 600 }, (_, index) => `/${index % 2 ? 'news' : 'shop'}/${index}`),
  ];
  return startSite((path) => {
    if (path === '/robots.txt') return ROBOTS;
    if (path === '/missing') return undefined;
    const html = page(path === '/gate' ? 'Members only' : `Page ${path}`, ...(path === '/' ? links : []));
    // Pages that differed only by quoting their own address would be held as copies.
    return `${html}<p>Item ${links.indexOf(path)}</p>`;
  });
}

describe.runIf(canOpenWindow)('the monitor', () => {
  test('the start screen shows mistakes and robots.txt before the crawl, and shares its file with the command line', async () => {
    const site = await bigSite();
    const { window, button, chooseFile, home } = await openApp();
    await button('Start crawl').click();
    await window.getByRole('alert').getByText('There is no URL to crawl yet').waitFor();
    writeFileSync(
      join(home, 'seeds.csv'),
      `\ufeffname;url\r\nHome;${site.origin}/\r\nHidden;${site.origin}/private/a\r\nOld;ftp://127.0.0.1/x\r\n`,
      'utf16le',
    );
    await window.locator('input[type=file]').setInputFiles(join(home, 'seeds.csv'));
    await window.getByText('2 URLs').waitFor();
    await window.getByText('Line 4: Only http and https').waitFor();
    await button('Check what robots.txt says').click();
    await window.getByText('Allowed; Crawl-delay: 0.2 s').waitFor();
    await window.getByText('Will be skipped: robots.txt says "Disallow: /private"').waitFor();
    expect(site.paths()).toEqual([]);

    await window.getByLabel('Pages', { exact: true }).fill('0');
    await window.getByRole('alert').getByText('Pages must be more than 0.').waitFor();
    await window.getByLabel('Pages', { exact: true }).fill('1');
    await window.getByText('All settings').click();
    await chooseFile(join(home, 'crawl.yaml'));
    await button('Save settings…').click();
    await window.getByText(/Saved .*crawl\.yaml/).waitFor();
    const { stdout } = await cli(
      'crawl',
      '--config',
      join(home, 'crawl.yaml'),
      '--out',
      join(home, 'by-cli'),
      '--json',
    );
    expect(JSON.parse(stdout)).toMatchObject({ saved: 1, endReason: 'max-pages' });
  });

  test('targets, the frontier, rules, settings and the report can all be worked during a crawl', {
    timeout: 120_000,
  }, async () => {
    const site = await bigSite();
    const { window, button, tab, go, startCrawl, replay, chooseFile, menu, home, errors } = await openApp();
    await startCrawl(`a.localhost:${site.port}\nb.localhost:${site.port}`);
    await expect.poll(() => window.getByText('Crawl-delay: 0.2 s', { exact: true }).count(), PATIENTLY).toBe(2);

    await window.getByLabel('Select all targets').check();
    await window.getByRole('group', { name: 'Selected targets' }).getByRole('button', { name: 'Pause' }).click();
    await expect.poll(() => window.getByText('Paused by you').count(), PATIENTLY).toBe(2);
    await button('Undo').click();
    await expect.poll(() => window.getByText('Paused by you').count(), PATIENTLY).toBe(0);
    await window.getByLabel('Select a.localhost').uncheck();
    await button('Park').click();
    await window.getByLabel(/In trouble \(1\)/).check();
    await expect.poll(() => window.getByRole('slider').count(), PATIENTLY).toBe(1);
    // On a busy machine a key is handled before any later drawing, so the rows must change along with the filter.
    await window.getByLabel(/In trouble/).evaluate(async (filter: HTMLElement) => {
      filter.click();
      await Promise.resolve();
      const key = new KeyboardEvent('keydown', { key: 'ArrowDown', bubbles: true });
      document.querySelector('[role=grid][aria-label=Targets]').dispatchEvent(key);
    });
    expect(await window.getByRole('region', { name: /^Details of/ }).getAttribute('aria-label')).toContain(
      'a.localhost',
    );
    await window.getByRole('grid', { name: 'Targets' }).press('Escape');

    await window.getByRole('grid', { name: 'Targets' }).press('ArrowDown');
    await window.getByRole('region', { name: 'Decisions' }).getByText('robots.txt asks for 0.2 s').waitFor();
    await tab('robots.txt').click();
    await window.getByText('Disallow: /private').waitFor();
    await tab('Bad responses').click();
    await window.getByText(`http://a.localhost:${site.port}/missing`).waitFor();

    await go('Archive');
    await window.getByLabel('Target', { exact: true }).selectOption('a.localhost');
    await window.getByRole('searchbox').fill('a.localhost');
    await expect.poll(() => window.getByText(/^b\.localhost:/).count(), PATIENTLY).toBe(0);
    await replay('Members only');
    await tab('Details').click();
    await button('This is a challenge…').click();
    await window.getByText(/^1 of the last \d+ saved pages would be flagged/).waitFor();
    await button('Save rules').click();
    await window.getByText('rules saved').waitFor();

    await go('Frontier');
    await button('Exclude…').click();
    await window.getByLabel('Regular expression').fill('/news/');
    await window.getByText(/It would remove \d{3} queued URLs/).waitFor();
    await button('Exclude').click();
    await tab(/^Skipped/).click();
    await window.getByText('Excluded by /news/').first().waitFor();
    await button('Why?').click();
    await window.getByLabel('URL', { exact: true }).fill(`a.localhost:${site.port}/private/never-linked`);
    await window.getByText(/it would be skipped\. robots\.txt says "Disallow: \/private"/).waitFor();
    await button('Close').click();

    await tab(/^Queued/).click();
    await window.getByRole('searchbox').fill(`a.localhost:${site.port}/shop/598`);
    await window.getByText('1 URL', { exact: true }).waitFor();
    await button('Move to the front').click();
    await expect.poll(() => site.paths(), PATIENTLY).toContain('/shop/598');
    expect(site.paths()).not.toContain('/shop/596');
    await window.getByRole('searchbox').fill('');
    await tab(/^Failed/).click();
    await chooseFile(join(home, 'failed.csv'));
    await window.getByText(`http://a.localhost:${site.port}/missing`).waitFor();
    await button('Export CSV…').click();
    await window.getByText(/Saved \d URLs? to failed\.csv/).waitFor();
    expect(readFileSync(join(home, 'failed.csv'), 'utf8')).toMatch(/\/missing,a\.localhost,page,failed,1,/);

    await go('Settings');
    await window.getByLabel('Contact', { exact: true }).fill('https://archive.localhost/about');
    await go('Monitor');
    await go('Settings');
    await button('Apply').click();
    await expect
      .poll(() => site.hits.at(-1)?.headers['user-agent'], PATIENTLY)
      .toContain('(+https://archive.localhost/about)');

    await chooseFile(join(home, 'report.html'));
    await menu('report');
    await window.getByRole('button', { name: 'Save report…' }).click();
    await window.getByText('Saved the report').waitFor();
    expect(readFileSync(join(home, 'report.html'), 'utf8')).toMatch(/a\.localhost[\s\S]*Crawl-delay<\/td><td>0\.2 s/);
    expect(errors).toEqual([]);
  });

  test('a crawl outlives its window, and an app that is killed offers to resume', { timeout: 120_000 }, async () => {
    const site = await bigSite();
    const home = tempDir();
    const first = await openApp([], home);
    await first.startCrawl(site.origin);
    await first.window.reload();
    await first.runState('Crawling');
    const monitorText = () =>
      first.app.evaluate(({ BrowserWindow }) =>
        BrowserWindow.getAllWindows()[0]?.webContents.executeJavaScript('document.body.innerText'),
      );

    await first.app.evaluate(({ BrowserWindow, dialog }) => {
      const answerNo = (_window: unknown, { message }: { message: string }) =>
        Promise.resolve(Object.assign(globalThis, { asked: message, response: 1 }));
      Object.assign(dialog, { showMessageBox: answerNo });
      BrowserWindow.getAllWindows()[0]?.close();
    });
    expect(await first.app.evaluate(() => (globalThis as Record<string, unknown>).asked)).toBe(
      'Stop the crawl and quit?',
    );

    const reloaded = first.app.evaluate(({ BrowserWindow }) => {
      const contents = BrowserWindow.getAllWindows()[0]?.webContents;
      contents?.forcefullyCrashRenderer();
      return new Promise<void>((loaded) => contents?.once('did-finish-load', () => loaded()));
    });
    await reloaded;
    await expect.poll(monitorText, PATIENTLY).toContain('Crawling');
    const exited = first.app.waitForEvent('close');
    first.app.process().kill('SIGKILL');
    await exited;

    const second = await openApp([], home);
    await second.window.getByText('Interrupted').waitFor();
    const hits = site.hits.length;
    await second.button('Resume').click();
    await second.runState('Crawling');
    await expect.poll(() => site.hits.length, PATIENTLY).toBeGreaterThan(hits + 2);
  });
});
