import { existsSync, mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { _electron, type ElectronApplication, type Page } from 'playwright-core';
import { whyNoSandbox } from '../src/system/sandbox.ts';
import { ROOT } from './bundles.ts';

/** The real app, with its own settings and collections under `home`. */
export async function launchApp(executablePath: string, home: string, args: string[] = []) {
  const { ELECTRON_RUN_AS_NODE: _asNode, ...env } = process.env as Record<string, string>;
  // As root there is no sandbox, so a new profile starts with the agreement that archived scripts then need.
  const preferences = join(home, 'profile', 'preferences.json');
  mkdirSync(join(home, 'profile'), { recursive: true });
  if (!existsSync(preferences)) writeFileSync(preferences, JSON.stringify({ unsandboxedScripts: 'allowed' }));
  const app = await _electron.launch({
    executablePath,
    args: [ROOT, '--disable-gpu', `--user-data-dir=${join(home, 'profile')}`, ...args],
    env: { ...env, ANDANTE_HOME: join(home, 'collections') },
    chromiumSandbox: whyNoSandbox() === null,
    colorScheme: null,
  });
  const window = await app.firstWindow();
  // On a shared display any window may have the focus, and one that lacks it gets notices.
  await app.evaluate(({ BrowserWindow }) => {
    BrowserWindow.prototype.isFocused = function (this: { isVisible(): boolean }) {
      return this.isVisible();
    };
  });
  window.setDefaultTimeout(20_000);
  const errors: string[] = [];
  window.on('pageerror', (error) => errors.push(error.message));
  window.on('console', (message) => message.type() === 'error' && errors.push(message.text()));
  return { app, window, errors, ...controls(app, window) };
}

function controls(app: ElectronApplication, window: Page) {
  return {
    button: (name: string) => window.getByRole('button', { name, exact: true }),
    tab: (name: string | RegExp) => window.getByRole('tab', { name, exact: true }),
    go: (screen: string) => window.getByRole('navigation').getByRole('button', { name: screen }).click(),
    menu: (id: string) =>
      app.evaluate(({ Menu }, itemId) => void Menu.getApplicationMenu()?.getMenuItemById(itemId)?.click(), id),
    resize: (width: number, height: number) =>
      app.evaluate(({ BrowserWindow }, size) => BrowserWindow.getAllWindows()[0]?.setBounds({ x: 0, y: 0, ...size }), {
        width,
        height,
      }),
    theme: (name: 'light' | 'dark') =>
      app.evaluate(({ nativeTheme }, source) => void Object.assign(nativeTheme, { themeSource: source }), name),
    /** Native file dialogs cannot be driven, so they are answered in the main process. */
    chooseFile: (path: string) =>
      app.evaluate(({ dialog }, chosen) => {
        const answer = { canceled: false, filePath: chosen, filePaths: [chosen] };
        for (const name of ['showSaveDialog', 'showOpenDialog']) Reflect.set(dialog, name, async () => answer);
      }, path),
    /** The replay view that is showing a URL. */
    async replayed(url: string | RegExp) {
      for (let tries = 0; tries < 200; tries++) {
        const page = app
          .windows()
          .findLast((other) => (typeof url === 'string' ? other.url() === url : url.test(other.url())));
        if (page) {
          page.on('dialog', () => {});
          return page;
        }
        await new Promise((wake) => setTimeout(wake, 100));
      }
      throw new Error(`No view shows ${url}; there are ${app.windows().map((other) => other.url())}`);
    },
  };
}
