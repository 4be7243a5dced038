import { watch } from 'node:fs';
import { join, resolve } from 'node:path';
import { app } from 'electron';
import { jobSchema } from '../src/protocol/analysis.ts';
import { CHANNELS } from '../src/protocol/channels.ts';
import { desktopSchemas, type ReplaySlot, type WindowEvent } from '../src/protocol/desktop.ts';
import { messageOf } from '../src/protocol/errors.ts';
import { dispatch } from '../src/protocol/requests.ts';
import { keepAwakeWhileCrawling, notifyWhenAway, quitCleanly } from './citizen.ts';
import { EngineHost } from './engine-host.ts';
import { fileHandlers } from './file-handlers.ts';
import { suggestFolder } from './folders.ts';
import { answerWindow } from './ipc.ts';
import { installMenu } from './menu.ts';
import { rememberCollection } from './preferences.ts';
import { replayHandlers } from './replay/replay-handlers.ts';
import { ReplayView } from './replay/replay-view.ts';
import { createWindow, registerScheme, serveMonitor } from './window.ts';

/** Acts on `[DIR] [--demo]`. Every other switch is Chromium's. */
async function obeyArguments(engine: EngineHost, argv: string[], workingDir: string): Promise<void> {
  const [dir] = argv.filter((arg) => !arg.startsWith('-')).slice(process.defaultApp ? 2 : 1);
  const path = dir === undefined ? null : resolve(workingDir, dir);
  if (argv.includes('--demo'))
    await engine.request('start', { dir: path ?? suggestFolder('demo'), config: {}, demo: true });
  else if (path !== null) await engine.request('open', { dir: path });
}

function run(): void {
  serveMonitor();
  const engine = new EngineHost();
  const window = createWindow();
  const send = (event: WindowEvent): void => {
    if (!window.isDestroyed() && !window.webContents.isCrashed())
      window.webContents.send(CHANNELS.event, JSON.stringify(event));
  };
  const viewFor = (slot: ReplaySlot): ReplayView =>
    new ReplayView(window, engine, `replay-${slot}`, (state) => send({ type: 'replay', slot, state }));
  const replays = { main: viewFor('main'), second: viewFor('second') };
  const handlers = { ...fileHandlers(window, engine), ...replayHandlers(window, replays) };
  answerWindow(window, CHANNELS.engine, async (request) => {
    // Only a dialog may name a file to write.
    const job = request.name === 'runJob' ? jobSchema.parse((request.input as { job?: unknown })?.job) : null;
    if (job && ('path' in job || 'paths' in job)) throw new Error('The window cannot name files.');
    return engine.handle(request);
  });
  answerWindow(window, CHANNELS.desktop, (request) => dispatch(desktopSchemas, handlers, request));
  engine.subscribe((event) => {
    send(event);
    if (event.type === 'snapshot') rememberCollection(event.snapshot);
  });
  installMenu((name) => send({ type: 'action', name }));
  keepAwakeWhileCrawling(engine);
  notifyWhenAway(window, engine);
  quitCleanly(window, engine);
  window.webContents.on('did-start-navigation', () => {
    for (const replay of Object.values(replays)) replay.close();
  });

  const hasLoaded = new Promise<void>((loaded) => window.webContents.once('did-finish-load', () => loaded()));
  const obey = (argv: string[], workingDir: string): void => {
    obeyArguments(engine, argv, workingDir).catch((error: unknown) =>
      hasLoaded.then(() => send({ type: 'failure', message: messageOf(error) })),
    );
  };
  obey(process.argv, process.cwd());
  app.on('second-instance', (_event, _argv, workingDir, data) => {
    if (window.isMinimized()) window.restore();
    window.focus();
    obey((data as { argv: string[] }).argv, workingDir);
  });
  if (process.env.ANDANTE_DEV) watch(join(import.meta.dirname, 'renderer'), () => window.webContents.reload());
}

registerScheme();
// The engine resolves names by itself, so Chromium never needs to, whatever a replayed page hints at.
app.commandLine.appendSwitch('host-resolver-rules', 'MAP * ~NOTFOUND, EXCLUDE 127.0.0.1');
if (app.requestSingleInstanceLock({ argv: process.argv })) void app.whenReady().then(run);
else {
  console.error('Andante is already open; its window has been brought forward.');
  app.exit(0);
}
