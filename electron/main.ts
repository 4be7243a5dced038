import { watch } from 'node:fs';
import { join, resolve } from 'node:path';
import { app, safeStorage } from 'electron';
import { isServerAddress } from '../src/protocol/remote.ts';
import { defaultCollectionsFolder, freshFolder } from '../src/remote/folders.ts';
import { realFolder } from '../src/settings/secrets.ts';
import { BROWSER_SWITCH } from '../src/system/process.ts';
import { PROBE_SWITCH } from '../src/system/sandbox.ts';
import type { AttachableEngine } from './attachable-engine.ts';
import { hostBrowser } from './browser-host.ts';
import { EngineHost } from './engine-host.ts';
import { keepAwakeWhileCrawling, notifyOfUnseenCrawls, quitCleanly } from './lifecycle.ts';
import { installMenu } from './menu.ts';
import { MonitorWindows, openIn } from './monitor-windows.ts';
import { EXPLAIN_SWITCH, explainSandbox, missingSandboxWarning } from './sandbox-warnings.ts';
import { SecretStore } from './secret-store.ts';
import { keepWatches } from './tray.ts';
import { registerScheme, serveMonitor } from './window.ts';

interface Opening {
  /** The collection that is named, on this machine. */
  dir?: string;
  enter(engine: AttachableEngine): Promise<unknown>;
}

/** Reads `[DIR | ADDRESS] [--demo] [--fleet-redis=URL --fleet-name=NAME]`. Every other switch is Chromium's. */
function readArguments(argv: string[], workingDir: string): Opening | null {
  const [place] = argv.filter((arg) => !arg.startsWith('-')).slice(process.defaultApp ? 2 : 1);
  if (place !== undefined && isServerAddress(place))
    return { enter: (engine) => engine.attach(place, process.env.ANDANTE_TOKEN ?? '') };
  const [redis, name] = ['--fleet-redis=', '--fleet-name='].map((flag) =>
    argv.find((arg) => arg.startsWith(flag))?.slice(flag.length),
  );
  if (redis && name) return { enter: (engine) => engine.request('watchFleet', { redis, name }) };
  const dir = place === undefined ? undefined : resolve(workingDir, place);
  if (argv.includes('--demo')) {
    const input = { dir: dir ?? freshFolder(defaultCollectionsFolder(), 'demo'), config: {}, demo: true };
    return { dir, enter: (engine) => engine.request('start', input) };
  }
  return dir === undefined ? null : { dir, enter: (engine) => engine.request('open', { dir }) };
}

/** For a second launch: the window that has that collection, or else one that shows nothing, or else a new one. */
function showOpening(windows: MonitorWindows, opening: Opening | null): void {
  const local = windows.all.filter(({ engine }) => !engine.remote);
  const folder = opening?.dir === undefined ? null : realFolder(opening.dir);
  const same = local.find(({ engine: { dir } }) => dir !== null && realFolder(dir) === folder);
  const monitor =
    (opening ? (same ?? local.find(({ engine }) => engine.dir === null)) : windows.all[0]) ?? windows.open();
  if (opening) openIn(monitor, opening.enter);
  if (monitor.window.isMinimized()) monitor.window.restore();
  monitor.window.show();
}

function run(): void {
  serveMonitor();
  const secrets = new SecretStore(join(app.getPath('userData'), 'secrets.bin'), safeStorage, (message) =>
    windows.all[0]?.sendOnceLoaded({ type: 'warning', message }),
  );
  const host = new EngineHost(secrets);
  // Only the app's own crawls keep the machine awake, or end with the app.
  keepAwakeWhileCrawling(host);
  notifyOfUnseenCrawls(host);
  const quitWithLast = quitCleanly(host, () => windows.all.length);
  const windows: MonitorWindows = new MonitorWindows(host, secrets, ({ window }) => quitWithLast(window));
  installMenu((name) => windows.all[0]?.send({ type: 'action', name }));
  windows.open(readArguments(process.argv, process.cwd())?.enter);
  const warning = missingSandboxWarning();
  if (warning) console.error(warning.text);
  if (warning?.isAskedFor === false) windows.all[0]?.sendOnceLoaded({ type: 'warning', message: warning.text });
  keepWatches(host, (dir) =>
    showOpening(windows, dir === null ? null : { dir, enter: (engine) => engine.request('open', { dir }) }),
  );
  // On macOS, a click on the Dock's icon.
  app.on('activate', () => showOpening(windows, null));
  app.on('second-instance', (_event, _argv, workingDir, data) =>
    showOpening(windows, readArguments((data as { argv: string[] }).argv, workingDir)),
  );
  if (process.env.ANDANTE_DEV)
    watch(join(import.meta.dirname, 'renderer'), () => {
      for (const { window } of windows.all) window.webContents.reload();
    });
}

function startMonitor(): void {
  registerScheme();
  // Windows shows notifications only under the id that the installer gave the shortcut.
  if (process.platform === 'win32') app.setAppUserModelId(app.isPackaged ? 'org.andante.monitor' : process.execPath);
  // The engine resolves names by itself, so Chromium never needs to, whatever a replayed page hints at.
  app.commandLine.appendSwitch('host-resolver-rules', 'MAP * ~NOTFOUND, EXCLUDE 127.0.0.1');
  if (app.requestSingleInstanceLock({ argv: process.argv })) void app.whenReady().then(run);
  else {
    console.error('Andante is already open; its window has been brought forward.');
    app.exit(0);
  }
}

if (process.argv.includes(PROBE_SWITCH)) app.exit(0);
else if (process.argv.includes(EXPLAIN_SWITCH)) void explainSandbox();
else if (process.argv.includes(BROWSER_SWITCH)) void hostBrowser();
else startMonitor();
