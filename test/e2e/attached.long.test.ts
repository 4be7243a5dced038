import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { endlessSite, startServer } from '../remote/support.ts';
import { crawl, tempDir, testEngine, warcsIn } from '../support/crawl.ts';
import { hasRedis, startRedis } from '../support/redis.ts';
import { page, startSite, typed } from '../support/site.ts';
import { canOpenWindow, openApp, PATIENTLY } from './app.ts';

describe.runIf(canOpenWindow)('the desktop app and a server', { timeout: 120_000 }, () => {
  test('attaches from the command line, replays with scripts, downloads, and leaves the crawl running', async () => {
    const site = await startSite({
      '/': `${page('Home', '/next')}<script src="/app.js"></script>`,
      '/app.js': typed('text/javascript', 'document.querySelector("h1").textContent = "Scripted"'),
    });
    const { engine, root, address, port } = await startServer();
    // A paused target keeps the run alive.
    const config = {
      seeds: [site.origin, 'http://idle.test/'],
      preset: 'own-site',
      targets: { 'idle.test': { paused: true } },
    };
    await engine.request('start', { dir: join(root, 'far'), config });
    await expect.poll(() => site.paths(), PATIENTLY).toHaveLength(3);

    const { app, window, home, replay, replayed, chooseFile, menu, runState, errors } = await openApp([address]);
    await window.getByText(`Attached to 127.0.0.1:${port}`).waitFor();
    await runState('Crawling');
    await replay('Home');
    await (await replayed(`${site.origin}/`)).getByText('Scripted').waitFor();
    expect(site.paths()).toHaveLength(3);

    await chooseFile(join(home, 'report.html'));
    await menu('report');
    await window.getByRole('button', { name: 'Save report…' }).click();
    await window.getByText('Saved the report to report.html.').waitFor();
    expect(readFileSync(join(home, 'report.html'), 'utf8')).toContain('far');
    expect(errors).toEqual([]);
    await app.close();
    expect((await engine.request('snapshot', {})).run?.state).toBe('crawling');
  });

  test.runIf(hasRedis())('opens on a fleet, and quits without stopping it', async () => {
    const [site, { url }] = [await endlessSite(), await startRedis({ password: 'hunter2' })];
    await testEngine().engine.request('joinFleet', {
      dir: tempDir(),
      name: 'news',
      config: { redis: url, seeds: [`${site.origin}/0`] },
    });
    const { app, runState } = await openApp([`--fleet-redis=${url}`, '--fleet-name=news']);
    await runState('Crawling');
    await app.close();
    const before = site.paths().length;
    await expect.poll(() => site.paths().length, PATIENTLY).toBeGreaterThan(before + 2);
  });

  test('attaches from the start screen, uploads, detaches, and keeps passwords off the disk', async () => {
    const { dir } = await crawl({ seeds: [(await startSite({ '/': page('Home') })).origin] });
    const { base, address, root, engine } = await startServer();
    const { window, home, button, chooseFile, menu } = await openApp(['--password-store=basic']);
    await button('Attach to a server…').click();
    await window.getByRole('textbox', { name: 'Address' }).fill(base);
    await button('Attach').click();
    await window.getByText('The token is missing.').waitFor();
    await window.getByRole('textbox', { name: 'Address' }).fill(address);
    await button('Attach').click();
    await window.getByText('Collections on the server').waitFor();
    await chooseFile(warcsIn(dir)[0] as string);
    await menu('import');
    await window.getByRole('grid', { name: 'Captures' }).getByText('Home', { exact: true }).waitFor();
    expect((await engine.request('snapshot', {})).collection?.dir).toContain(root);
    await button('Detach').click();
    await window.getByText('Recent collections').waitFor();

    const path = join(tempDir(), 'settings.yaml');
    await chooseFile(path);
    const config = { proxies: [{ url: 'http://me:hunter2@proxy.test:3128' }] };
    await window.evaluate((input) => Reflect.get(globalThis, 'andante').desktop({ name: 'saveConfig', input }), {
      config,
    });
    expect(readFileSync(path, 'utf8')).toMatch(/me:\$\{ANDANTE_\w+\}@proxy\.test/);
    if (process.platform === 'linux') {
      await window.getByText(/^No keychain is available to protect/).waitFor();
      expect(existsSync(join(home, 'profile', 'secrets.bin'))).toBe(false);
    }
    await menu('secrets');
    const [name] = /ANDANTE_\w+/.exec(readFileSync(path, 'utf8'));
    await window.getByRole('dialog').getByText(name, { exact: true }).waitFor();
    await button('Forget all').click();
    await window.getByText('The stored secrets are forgotten.').waitFor();
    await menu('secrets');
    await window.getByRole('dialog').getByText('None').waitFor();
  });
});
