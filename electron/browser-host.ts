// The app as a bare browser, for src/browser to drive. Electron cannot open a tab on a DevTools command.
import { app, BrowserWindow, Menu } from 'electron';

function openWindow(url: string): void {
  const isVisible = url.includes('#visible');
  // A partition without "persist:" lives in memory.
  const webPreferences = {
    partition: url,
    sandbox: true,
    offscreen: !isVisible,
    disableDialogs: !isVisible,
    backgroundThrottling: false,
    spellcheck: false,
  };
  const window = new BrowserWindow({ width: 1280, height: 800, show: isVisible, webPreferences });
  const { webContents } = window;
  // There is no address bar, and the user has to see who asks for the password.
  window.on('page-title-updated', (event) => event.preventDefault());
  webContents.on('did-navigate', (_event, to) =>
    window.setTitle(`${URL.parse(to)?.origin}: sign in, then close this window`),
  );
  const { session } = webContents;
  webContents.setWebRTCIPHandlingPolicy('disable_non_proxied_udp');
  webContents.setWindowOpenHandler(() => ({ action: 'deny' }));
  webContents.on('will-prevent-unload', (event) => event.preventDefault());
  session.setPermissionRequestHandler((_contents, _permission, answer) => answer(false));
  session.setPermissionCheckHandler(() => false);
  session.on('will-download', (event) => event.preventDefault());
  void webContents.loadURL(url);
}

/** Opens a window for each address that the launcher page asks for. Only the driver can reach that page. */
export async function hostBrowser(): Promise<void> {
  // The driver's pipe has closed, and no page may hold up the end.
  app.on('before-quit', () => app.exit(0));
  await app.whenReady();
  if (process.platform !== 'darwin') Menu.setApplicationMenu(null);
  if (app.commandLine.hasSwitch('mute-audio')) app.dock?.hide();
  const { webContents } = new BrowserWindow({ show: false, webPreferences: { sandbox: true, partition: 'launcher' } });
  webContents.setWindowOpenHandler(({ url }) => {
    setImmediate(openWindow, url);
    return { action: 'deny' };
  });
  await webContents.loadURL('about:blank#launcher');
}
