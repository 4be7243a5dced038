import { describe, expect, test } from 'vitest';
import { canOpenWindow, openApp } from './app.ts';

describe.runIf(canOpenWindow)('edits in the window', { timeout: 120_000 }, () => {
  test('a Settings draft keeps a ceiling that was set meanwhile, and so does its Undo', async () => {
    const { window, button, go, menu, errors } = await openApp();
    await button('Add proxies…').waitFor();
    await menu('demo');
    const ceiling = window.getByLabel(/^Requests a second for /).first();
    await ceiling.waitFor();
    const name = (await ceiling.getAttribute('aria-label'))?.split(' ').at(-1) ?? '';
    const dialog = window.getByRole('dialog');

    await go('Settings');
    await button('Add a target…').click();
    await dialog.getByLabel('Target', { exact: true }).fill(name);
    await dialog.getByLabel('Headers').fill('X-Member: member-4711\nX-Edition: evening');
    await dialog.getByLabel('Not secret').fill('X-Edition');
    expect(await dialog.locator('pre').innerText()).toBe('X-Member: •••••••••••\nX-Edition: evening');
    await button('Done').click();
    await go('Monitor');
    await window.getByLabel(`Requests a second for ${name}`).fill('3');
    await window.keyboard.press('Enter');
    await window.getByText(`${name}: ceiling 3/s.`).waitFor();

    await go('Settings');
    await button('Apply').click();
    await window.getByText('Settings applied.').waitFor();
    await window.getByText('maxRate: 3, headers: X-Member X-Edition, publicHeaders: 1').waitFor();
    await button('Undo').click();
    await window.getByText('maxRate: 3', { exact: true }).waitFor();
    expect(errors).toEqual([]);
  });
});
