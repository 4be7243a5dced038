import { existsSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { type BrowserContextOptions, chromium } from 'playwright-core';
import { onTestFinished } from 'vitest';
import { has } from '../support/needs.ts';

export const executablePath = (process.env.PATH ?? '')
  .split(delimiter)
  .map((dir) => join(dir, 'chromium'))
  .find(existsSync);
export const hasChromium = has('chromium', executablePath !== undefined);

/** No name resolves, so the browser's own errands stay off the network. */
export const FLAGS = [
  ...['--disable-gpu', '--disable-quic', '--disable-background-networking', '--disable-component-update'],
  ...['--disable-sync', '--no-first-run', '--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1'],
];

export async function openBrowser(address: string, device: BrowserContextOptions = {}) {
  // With a profile, since a private window makes no preconnects and so could not show that there are none.
  const browser = await chromium.launchPersistentContext('', {
    executablePath,
    args: FLAGS,
    viewport: { width: 1400, height: 900 },
    ...device,
  });
  onTestFinished(() => browser.close());
  const tab = await browser.newPage();
  tab.setDefaultTimeout(20_000);
  await tab.goto(address);
  const button = (name: string) => tab.getByRole('button', { name, exact: true });
  return {
    tab,
    button,
    async menu(label: string) {
      await button('Menu').click();
      await tab.locator('#menu').getByRole('button', { name: label }).click();
    },
    async downloaded(begin: () => Promise<void>) {
      const [download] = await Promise.all([tab.waitForEvent('download'), begin()]);
      return { name: download.suggestedFilename(), path: await download.path() };
    },
    async upload(begin: () => Promise<void>, name: string, content: string | Buffer) {
      const [chooser] = await Promise.all([tab.waitForEvent('filechooser'), begin()]);
      await chooser.setFiles({ name, mimeType: 'application/octet-stream', buffer: Buffer.from(content) });
    },
  };
}
