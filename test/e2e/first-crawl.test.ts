import { setTimeout as sleep } from 'node:timers/promises';
import { describe, expect, test } from 'vitest';
import { page, startSite } from '../support/site.ts';
import { canOpenWindow, openApp, PATIENTLY } from './app.ts';

describe.runIf(canOpenWindow)('the first crawl', () => {
  test('follows the slider, pauses, and replays a styled page with no connection', { timeout: 240_000 }, async () => {
    const site = await startSite((path) => {
      if (path === '/robots.txt') return undefined;
      if (path === '/style.css')
        return { headers: { 'Content-Type': 'text/css' }, body: 'h1 { color: rgb(200, 10, 20) }' };
      const links = path === '/' ? Array.from({ length: 2000 }, (_, index) => `/page/${index}`) : [];
      // Pages that differed only by quoting their own address would be held as copies.
      return `${page(path === '/' ? 'Home' : path.replace('/page/', 'Story '), ...links)}<link rel="stylesheet" href="/style.css">`;
    });
    const { window, button, startCrawl, runState, replay, replayed, errors } = await openApp();
    await startCrawl(site.origin, 'Standard');
    await window.getByRole('checkbox', { name: 'Fixed rate for 127.0.0.1' }).click();
    await window.getByText(': fixed pace.').waitFor();
    const slider = window.getByRole('slider', { name: '127.0.0.1' });
    const field = window.getByRole('spinbutton', { name: '127.0.0.1' });
    const drag = async () => {
      const box = await slider.boundingBox();
      if (!box) throw new Error('The slider is not on screen');
      const xOf = (stop: number) => box.x + 7 + (stop / 27) * (box.width - 14);
      await window.mouse.move(xOf(18), box.y + box.height / 2);
      await window.mouse.down();
      await window.mouse.move(xOf(11), box.y + box.height / 2, { steps: 4 });
      await window.mouse.up();
      return field.inputValue();
    };
    // Another test's window may open on the same display, and that ends a drag.
    await expect.poll(drag, PATIENTLY).toBe('2');
    await window.getByText('ceiling 2/s.').waitFor();
    // A busy machine only makes them take longer. Six need no wait: four in flight, and a burst of two.
    const [loweredAtMs, before] = [Date.now(), site.hits.length];
    await expect.poll(() => site.hits.length, PATIENTLY).toBeGreaterThanOrEqual(before + 14);
    expect(Date.now() - loweredAtMs).toBeGreaterThan(((14 - 6) / 2) * 1000);

    for (let press = 0; press < 9; press++) await slider.press('ArrowRight');
    await window.getByText('ceiling 15/s.').waitFor();
    // The site has to see just once what the old ceiling would not allow.
    const raisedAt = site.hits.length;
    const hasSixInASecond = () =>
      site.hits.slice(raisedAt).some(({ atMs }, index, hits) => hits[index + 5]?.atMs - atMs < 1000);
    await expect.poll(hasSixInASecond, PATIENTLY).toBe(true);

    await button('Pause').click();
    await runState('Paused');
    const [hits, connections] = [site.hits.length, site.connections];
    await replay('Home');
    const view = await replayed(`${site.origin}/`);
    await expect
      .poll(() => view.evaluate(() => getComputedStyle(document.querySelector('h1') as Element).color), PATIENTLY)
      .toBe('rgb(200, 10, 20)');
    await sleep(1500);
    expect([site.hits.length, site.connections]).toEqual([hits, connections]);

    await button('Resume').click();
    await expect.poll(() => site.hits.length, PATIENTLY).toBeGreaterThan(hits + 5);
    await button('Stop').click();
    await runState('Stopped');
    expect(errors).toEqual([]);
  });

  test('the demo crawls its ten sites, and the window is shut off from Node', { timeout: 120_000 }, async () => {
    const { window, button, errors } = await openApp();
    await button('Try the demo').click();
    await expect.poll(() => window.getByRole('slider').count(), PATIENTLY).toBe(10);
    await window.getByText('Crawl-delay: 1 s').waitFor();
    expect(errors).toEqual([]);

    const ask = (name: string, input: unknown) =>
      window.evaluate(
        (request) => (globalThis as never as { andante: { engine(r: unknown): unknown } }).andante.engine(request),
        { name, input },
      );
    expect(await window.evaluate(() => [typeof require, typeof process])).toEqual(['undefined', 'undefined']);
    expect(await ask('tune', { targets: 'all' })).toEqual({ error: expect.stringContaining('Bad "tune" request') });
    expect(await ask('constructor', {})).toEqual({ error: expect.stringContaining('no request named') });
    expect(await ask('runJob', { job: { type: 'report', path: 'report.html' } })).toEqual({
      error: 'The window cannot name files.',
    });
    await window.evaluate(() =>
      document.body.append(Object.assign(document.createElement('script'), { text: 'document.title = "ran"' })),
    );
    expect(await window.title()).toMatch(/Andante$/);
  });
});
