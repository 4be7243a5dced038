import { existsSync, realpathSync, statSync } from 'node:fs';
import { createRequire } from 'node:module';
import { homedir } from 'node:os';
import { basename, dirname, isAbsolute, join, relative, resolve, sep } from 'node:path';
import { UsageError } from '../protocol/errors.ts';
import { installedElectron } from '../system/find-electron.ts';
import { BROWSER_SWITCH } from '../system/process.ts';
import { requireSandbox } from '../system/sandbox.ts';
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

const BROWSER_NAME =
  /^(?:(?:google[- ]|ungoogled-|org\.chromium\.|com\.google\.)?chrom(?:e|ium)|microsoft[- ]edge|msedge|brave|electron|andante)(?:[- ](?:browser|stable|beta|dev|unstable|canary|nightly|headless-shell|for testing))*(?:\.exe)?$/i;
/** These lead to the current folder, to an open file or to another machine, without naming a place on this one. */
const ROUNDABOUT_PATH = /^(?:\/(?:proc|dev)\/|\\\\)/;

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
  requireSandbox(executable);
  return { executable, args: [...(isPackaged ? [] : [appDir]), BROWSER_SWITCH], isElectron: true, needsXvfb };
}

/** A collection may be someone else's, so its settings must not start just any program, or one that came with it. */
export function checkStoredBrowser(stored: unknown, dir: string): void {
  if (stored === null || stored === undefined) return;
  const path = String(stored);
  const isOutside = (file: string, folder: string): boolean => {
    const way = relative(folder, file);
    return way.startsWith(`..${sep}`) || isAbsolute(way);
  };
  const isInstalled = isAbsolute(path)
    ? path === resolve(path) &&
      !ROUNDABOUT_PATH.test(path) &&
      isOutside(path, resolve(dir)) &&
      (!existsSync(path) || isOutside(realpathSync(path), realpathSync(dir)))
    : path === basename(path) && !statSync(path, { throwIfNoEntry: false })?.isFile();
  if (!isInstalled || !BROWSER_NAME.test(basename(path)))
    throw new UsageError(
      `The collection's settings name ${JSON.stringify(path)} as the browser. A stored setting may only start an installed ` +
        'Chrome, Chromium, Edge, Brave or Electron. Pass --browser PATH if you trust it, or --browser auto to find one. ' +
        'In the window, empty that setting.',
    );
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
