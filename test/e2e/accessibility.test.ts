import { existsSync, readFileSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import { has } from '../support/needs.ts';
import { canOpenWindow, openApp } from './app.ts';

const axePath = process.env.ANDANTE_TEST_AXE ?? '';

describe.runIf(canOpenWindow && has('axe, which "npm test" fetches', existsSync(axePath)))('every screen', () => {
  test('has nothing that axe finds serious, and fits 1024×700, in light and dark', { timeout: 180_000 }, async () => {
    const { window, button, tab, go, theme, resize, runState } = await openApp();
    await resize(1024, 700);
    await window.evaluate(readFileSync(axePath, 'utf8'));
    const findings: string[] = [];
    const check = async (screen: string) => {
      for (const name of ['light', 'dark'] as const) {
        await theme(name);
        await window.waitForFunction(
          (dark) => matchMedia('(prefers-color-scheme: dark)').matches === dark,
          name === 'dark',
        );
        const found: string[] = await window.evaluate(`axe.run().then(({ violations }) => violations
          .filter(({ impact }) => impact === 'serious' || impact === 'critical')
          .map(({ id, nodes }) => id + ': ' + nodes[0].html.slice(0, 160)))`);
        findings.push(...found.map((finding) => `${screen}, ${name}: ${finding}`));
      }
      const overflowing = await window.evaluate(() =>
        [...document.querySelectorAll('main, .toolbar, .grid, .totals')]
          .filter((box) => box.scrollWidth > box.clientWidth + 1)
          .map((box) => box.className || box.tagName),
      );
      findings.push(...overflowing.map((name) => `${screen}: ${name} overflows`));
    };

    await window.getByText('All settings').click();
    await check('start');
    await button('Try the demo').click();
    await window
      .getByText(/^Cut from/)
      .first()
      .waitFor({ timeout: 40_000 });
    await button('Pause').click();
    await runState('Paused');
    await window.getByLabel('Select all targets').check();
    await check('monitor');
    await window.getByRole('gridcell', { name: 'shop.localhost', exact: true }).click();
    for (const name of ['Pace', 'Tuning', 'Bad responses', 'Rules', 'robots.txt']) {
      await tab(name).click();
      await check(name);
    }
    await go('Frontier');
    await window.getByRole('gridcell').first().waitFor();
    await check('frontier');
    await button('Exclude…').click();
    await check('exclusion');
    await button('Cancel').click();
    await go('Archive');
    await button('More filters').click();
    await window.getByRole('gridcell').first().click();
    await tab('Details').click();
    await window.getByText('WARC record').waitFor();
    await check('archive');
    await go('Extract');
    await button('Pick an element').waitFor();
    await check('extract');
    await go('Settings');
    await check('settings');
    expect(findings).toEqual([]);
  });
});
