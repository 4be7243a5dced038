import { existsSync, statSync } from 'node:fs';
import { createRequire } from 'node:module';
import { homedir } from 'node:os';
import { basename, dirname, join, resolve } from 'node:path';
import { UsageError } from '../protocol/errors.ts';
import { installedElectron } from '../system/find-electron.ts';
import { BROWSER_SWITCH } from '../system/process.ts';
import { hasProgram } from '../system/system-packages.ts';

export interface BrowserProgram {
  executable: string;
  /** What goes before Chromium's own switches. */
  args: string[];
  isElectron: boolean;
  /** Electron has no headless mode, so without a display it is given one by Xvfb. */
  needsXvfb: boolean;
}

const LINUX_NAMES = ['google-chrome-stable', 'google-chrome', 'chromium', 'chromium-browser', 'microsoft-edge'];
const MAC_NAMES = ['Google Chrome', 'Chromium', 'Microsoft Edge'];
const WINDOWS_PATHS = ['Google/Chrome/Application/chrome.exe', 'Microsoft/Edge/Application/msedge.exe'];

const hasDisplay = (): boolean =>
  process.platform !== 'linux' || Boolean(process.env.DISPLAY || process.env.WAYLAND_DISPLAY);

function installedChrome(): string | undefined {
  if (process.platform === 'darwin') {
    const folders = ['/Applications', join(homedir(), 'Applications')];
    const paths = folders.flatMap((dir) => MAC_NAMES.map((name) => `${dir}/${name}.app/Contents/MacOS/${name}`));
    return paths.find(existsSync);
  }
  if (process.platform !== 'win32') return LINUX_NAMES.find(hasProgram);
  const folders = ['ProgramFiles', 'ProgramFiles(x86)', 'LOCALAPPDATA'].flatMap((name) => process.env[name] ?? []);
  return WINDOWS_PATHS.flatMap((path) => folders.map((dir) => join(dir, path))).find(existsSync);
}

const chromeAt = (executable: string): BrowserProgram => ({
  executable,
  args: [],
  isElectron: false,
  needsXvfb: false,
});

/** Electron runs Andante itself, which the switch turns into a bare browser. */
function electronAt(executable: string): BrowserProgram {
  const appDir = dirname(dirname(createRequire(import.meta.url).resolve('#workers/engine')));
  const isPackaged = appDir.endsWith('.asar') || /^andante/i.test(basename(executable));
  const needsXvfb = !hasDisplay();
  if (needsXvfb && !hasProgram('Xvfb'))
    throw new UsageError(
      'Electron cannot render without a display. Install Chromium or Xvfb: sudo apt install chromium',
    );
  return { executable, args: [...(isPackaged ? [] : [appDir]), BROWSER_SWITCH], isElectron: true, needsXvfb };
}

/** The browser at `path`, or else the app's own, an installed one, or the window's Electron. It downloads nothing. */
export function findBrowser(path: string | null, { isVisible = false } = {}): BrowserProgram {
  if (isVisible && !hasDisplay()) throw new UsageError('There is no display on which to open a browser.');
  if (path !== null) {
    const isFile = statSync(path, { throwIfNoEntry: false })?.isFile();
    if (!isFile && !hasProgram(path))
      throw new UsageError(
        `There is no browser at ${path}. Give the program file of Chrome, Edge or Chromium, or --browser auto to find one.`,
      );
    return (/^(electron|andante)/i.test(basename(path)) ? electronAt : chromeAt)(isFile ? resolve(path) : path);
  }
  if (process.versions.electron) return electronAt(process.execPath);
  const chrome = installedChrome();
  if (chrome) return chromeAt(chrome);
  const electron = installedElectron();
  if (electron) return electronAt(electron.executable);
  throw new UsageError(
    'No browser was found. Install Chrome, Edge or Chromium (on Debian: sudo apt install chromium), or name one with ' +
      '--browser PATH. Opening the window once, with "andante", also fetches one.',
  );
}
