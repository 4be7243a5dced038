import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { describe, expect, test } from 'vitest';
import { capturesIn, crawl } from '../support/crawl.ts';
import { page, startSite } from '../support/site.ts';
import { canOpenWindow, openApp, PATIENTLY } from './app.ts';

describe.runIf(canOpenWindow)('the desktop app', () => {
  test('keeps a held slider still, undoes a drag and a parking, and outlives its engine', {
    timeout: 120_000,
  }, async () => {
    const links = Array.from({ length: 2000 }, (_, index) => `/緑茶/${index}`);
    const site = await startSite((path) =>
      path === '/robots.txt'
        ? undefined
        : page(path === '/' ? path : `Tea ${links.indexOf(path)}`, ...(path === '/' ? links : [])),
    );
    const { app, window, button, go, startCrawl, runState } = await openApp();
    await startCrawl(site.origin, 'Standard');

    const field = window.getByRole('spinbutton', { name: '127.0.0.1' });
    await window.getByRole('slider').hover();
    await window.mouse.down();
    await window.getByText(/: ceiling /).waitFor();
    await window.getByRole('slider').hover({ position: { x: 30, y: 12 } });
    const held = await field.inputValue();
    await sleep(1500);
    expect(await field.inputValue()).toBe(held);
    await window.mouse.up();
    await window.getByText(`: ceiling ${held}/s`).waitFor();
    await button('Undo').click();
    await expect.poll(() => field.inputValue(), PATIENTLY).toBe('10');

    await window.getByLabel('Select all targets').check();
    await button('Park').click();
    await runState('Ended');
    await button('Undo').click();
    await runState('Crawling');

    await go('Frontier');
    await window.getByRole('searchbox').fill('緑茶/1999');
    await window.getByText('/緑茶/1999').waitFor();

    // The only thread that the main process talks to is the engine's.
    await app.evaluate(() => {
      const { prototype } = process.getBuiltinModule('node:worker_threads').Worker;
      const { postMessage } = prototype;
      prototype.postMessage = function () {
        prototype.postMessage = postMessage;
        void this.terminate();
      };
    });
    await go('Monitor');
    await window.locator('.banner').getByText('The engine thread stopped').waitFor();
    await runState('Interrupted');
    const hits = site.hits.length;
    await button('Resume').click();
    await runState('Crawling');
    await expect.poll(() => site.hits.length, PATIENTLY).toBeGreaterThan(hits + 1);
    expect(await window.locator('.banner').count()).toBe(0);
  });

  test('takes a collection from a second instance, and a dropped WARC file into a new one', async () => {
    const site = await startSite({ '/': page('Home') });
    const { dir } = await crawl({ seeds: [site.origin] });
    const captures = capturesIn(dir).length;
    const { app, window, go, runState } = await openApp();
    await window.getByLabel('URLs to crawl').waitFor();

    const { argv, env } = await app.evaluate(() => ({ argv: process.argv, env: { ...process.env } }));
    const [program, ...args] = argv.filter((arg) => !/^--(inspect|remote-debugging)/.test(arg));
    expect(await once(spawn(program as string, [...args, dir], { env, stdio: 'ignore' }), 'exit')).toEqual([0, null]);
    await runState('Finished');

    await go('New crawl');
    const warc = readdirSync(dir, { recursive: true, encoding: 'utf8' }).find((name) => name.endsWith('.warc.gz'));
    const devTools = await app.context().newCDPSession(window);
    const data = { items: [], files: [join(dir, warc as string)], dragOperationsMask: 1 };
    for (const type of ['dragEnter', 'dragOver', 'drop'] as const)
      await devTools.send('Input.dispatchDragEvent', { type, x: 300, y: 60, data });
    await window.getByText(`Imported ${captures} captures.`).waitFor();
    await window.getByRole('grid', { name: 'Captures' }).getByText('Home', { exact: true }).waitFor();
    expect(await window.getByRole('heading', { level: 1 }).getAttribute('title')).not.toBe(dir);
  });
});
