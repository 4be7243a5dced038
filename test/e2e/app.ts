import { join } from 'node:path';
import { onTestFinished } from 'vitest';
import { launchApp } from '../../scripts/drive-app.ts';
import type { Bridge } from '../../src/protocol/desktop.ts';
import { tempDir } from '../support/crawl.ts';
import { has } from '../support/needs.ts';

const electron = process.env.ANDANTE_TEST_ELECTRON ?? '';
const hasDisplay = process.platform !== 'linux' || Boolean(process.env.DISPLAY);
export const canOpenWindow = has('Electron and a display, which "npm test" sets up', Boolean(electron) && hasDisplay);

export const PATIENTLY = { timeout: 20_000, interval: 100 };

export async function openApp(args: string[] = [], home = tempDir()) {
  const opened = await launchApp(electron, home, args);
  const { window, button } = opened;
  onTestFinished(async ({ task }) => {
    if (task.result?.state === 'fail')
      console.error(`The window shows:\n${await window.innerText('body', { timeout: 3000 }).catch(() => 'nothing')}`);
    await opened.app.close().catch(() => {});
  });
  return {
    ...opened,
    home,
    async startCrawl(urls: string, preset = 'Own site') {
      await window.getByLabel('URLs to crawl').fill(urls);
      await window.getByRole('radio', { name: preset }).check();
      await button('Start crawl').click();
      await window.getByRole('grid', { name: 'Targets' }).waitFor();
    },
    /** As the button does, but with no browser to start. */
    async startDemo(seeds: string[] = []) {
      const input = { dir: join(home, 'collections', 'demo'), config: { render: 'never', seeds }, demo: true };
      await window.evaluate(
        (input) => (globalThis as never as { andante: Bridge }).andante.engine({ name: 'start', input }),
        input,
      );
    },
    async runState(label: string) {
      try {
        await window.locator('.run-state').getByText(label, { exact: true }).waitFor();
      } catch (cause) {
        throw new Error(`The run is not "${label}". The window shows:\n${await window.innerText('body')}`, { cause });
      }
    },
    async replay(title: string) {
      await opened.go('Archive');
      await window.getByRole('grid', { name: 'Captures' }).getByText(title, { exact: true }).first().click();
    },
  };
}
