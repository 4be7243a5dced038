import { watch } from 'node:fs';
import { join, resolve } from 'node:path';
import { app, safeStorage } from 'electron';
import { jobSchema } from '../src/protocol/analysis.ts';
import { desktopSchemas, type ReplaySlot, type WindowEvent } from '../src/protocol/desktop.ts';
import { messageOf } from '../src/protocol/errors.ts';
import { isServerAddress } from '../src/protocol/remote.ts';
import { dispatch, type Handlers } from '../src/protocol/requests.ts';
import { defaultCollectionsFolder, freshFolder } from '../src/remote/folders.ts';
import { BROWSER_SWITCH } from '../src/system/process.ts';
import { AttachableEngine } from './attachable-engine.ts';
import { hostBrowser } from './browser-host.ts';
import { EngineHost } from './engine-host.ts';
import { fileHandlers } from './file-handlers.ts';
import { type Channel, handleIpc } from './ipc.ts';
import { keepAwakeWhileCrawling, notifyWhenAway, quitCleanly } from './lifecycle.ts';
import { installMenu, showAttachment } from './menu.ts';
import { rememberCollection } from './preferences.ts';
import { replayHandlers } from './replay/replay-handlers.ts';
import { ReplayView } from './replay/replay-view.ts';
import { SecretStore } from './secret-store.ts';
import { createWindow, registerScheme, serveMonitor } from './window.ts';

/** Acts on `[DIR | ADDRESS] [--demo] [--fleet-redis=URL --fleet-name=NAME]`. Every other switch is Chromium's. */
async function handleArguments(engine: AttachableEngine, argv: string[], workingDir: string): Promise<void> {
  const [place] = argv.filter((arg) => !arg.startsWith('-')).slice(process.defaultApp ? 2 : 1);
  if (place !== undefined && isServerAddress(place)) return engine.attach(place, process.env.ANDANTE_TOKEN ?? '');
  const [redis, name] = ['--fleet-redis=', '--fleet-name='].map((flag) =>
    argv.find((arg) => arg.startsWith(flag))?.slice(flag.length),
  );
  const path = place === undefined ? null : resolve(workingDir, place);
  const isDemo = argv.includes('--demo');
  // These all mean this machine.
  if (redis || isDemo || path !== null) await engine.detach();
  if (redis && name) await engine.request('watchFleet', { redis, name });
  else if (isDemo)
    await engine.request('start', {
      dir: path ?? freshFolder(defaultCollectionsFolder(), 'demo'),
      config: {},
      demo: true,
    });
  else if (path !== null) await engine.request('open', { dir: path });
}

function run(): void {
  serveMonitor();
  const window = createWindow();
  const send = (event: WindowEvent): void => {
    if (!window.isDestroyed() && !window.webContents.isCrashed())
      window.webContents.send('andante:event' satisfies Channel, JSON.stringify(event));
  };
  const hasLoaded = new Promise<void>((loaded) => window.webContents.once('did-finish-load', () => loaded()));
  const secrets = new SecretStore(join(app.getPath('userData'), 'secrets.bin'), safeStorage, (message) =>
    hasLoaded.then(() => send({ type: 'warning', message })),
  );
  const local = new EngineHost(secrets);
  const engine = new AttachableEngine(local, secrets);
  const viewFor = (slot: ReplaySlot): ReplayView =>
    new ReplayView(window, engine, `replay-${slot}`, (state) => send({ type: 'replay', slot, state }));
  const replays = { main: viewFor('main'), second: viewFor('second') };
  const handlers: Handlers<typeof desktopSchemas> = {
    ...fileHandlers(window, engine, secrets),
    ...replayHandlers(window, replays),
    attachment: () => engine.remote?.attachment ?? null,
    attach: ({ address, token }) => engine.attach(address, token),
    detach: () => engine.detach(),
  };
  handleIpc(window, 'andante:engine', async (request) => {
    // Only a dialog may name a file to write.
    const job = request.name === 'runJob' ? jobSchema.parse((request.input as { job?: unknown })?.job) : null;
    if (job && ('path' in job || 'paths' in job)) throw new Error('The window cannot name files.');
    return engine.handle(request);
  });
  handleIpc(window, 'andante:desktop', (request) => dispatch(desktopSchemas, handlers, request));
  engine.subscribe((event) => {
    send(event);
    if (event.type === 'attachment') showAttachment(event.attachment);
  });
  local.subscribe((event) => event.type === 'snapshot' && rememberCollection(event.snapshot));
  installMenu((name) => send({ type: 'action', name }));
  // Only the app's own crawl keeps the machine awake, or ends with the app.
  keepAwakeWhileCrawling(local);
  quitCleanly(window, local);
  notifyWhenAway(window, engine);
  window.webContents.on('did-start-navigation', () => {
    for (const replay of Object.values(replays)) replay.close();
  });

  const onArguments = (argv: string[], workingDir: string): void => {
    handleArguments(engine, argv, workingDir).catch((error: unknown) =>
      hasLoaded.then(() => send({ type: 'failure', message: messageOf(error) })),
    );
  };
  onArguments(process.argv, process.cwd());
  app.on('second-instance', (_event, _argv, workingDir, data) => {
    if (window.isMinimized()) window.restore();
    window.focus();
    onArguments((data as { argv: string[] }).argv, workingDir);
  });
  if (process.env.ANDANTE_DEV) watch(join(import.meta.dirname, 'renderer'), () => window.webContents.reload());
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

if (process.argv.includes(BROWSER_SWITCH)) void hostBrowser();
else startMonitor();
