import { join } from 'node:path';
import { BrowserWindow, nativeTheme, protocol, screen, session } from 'electron';
import { MONITOR_POLICY } from '../src/protocol/desktop.ts';
import { monitorFile } from '../src/remote/static-pages.ts';
import { readPreferences, updatePreferences } from './preferences.ts';

const SCHEME = 'andante';
const MONITOR_URL = `${SCHEME}://monitor/index.html`;
/** How far a new window is from the one in front. */
const CASCADE_PX = 32;

/** Its query names the collection and the screen. */
export const isMonitorUrl = (url: string): boolean => url.split('?')[0] === MONITOR_URL;

/** Must run before the app is ready. */
export function registerScheme(): void {
  protocol.registerSchemesAsPrivileged([{ scheme: SCHEME, privileges: { standard: true, secure: true } }]);
}

/** The monitor has an origin of its own and not `file:`, so that 'self' means its own files and no others. */
export function serveMonitor(): void {
  protocol.handle(SCHEME, async ({ url }) => {
    const file = await monitorFile(new URL(url).pathname.slice(1));
    if (!file) return new Response(null, { status: 404 });
    return new Response(file.body, {
      headers: { 'Content-Type': file.type, 'Content-Security-Policy': MONITOR_POLICY },
    });
  });
  const { defaultSession } = session;
  defaultSession.setPermissionRequestHandler((_contents, permission, allow) =>
    allow(permission === 'clipboard-sanitized-write'),
  );
  // Otherwise Chromium downloads dictionaries.
  defaultSession.setSpellCheckerLanguages([]);
  defaultSession.setSpellCheckerEnabled(false);
}

function isOnScreen(bounds: Electron.Rectangle): boolean {
  const area = screen.getDisplayMatching(bounds).workArea;
  const overlapsAcross = bounds.x < area.x + area.width - 100 && bounds.x + bounds.width > area.x + 100;
  return overlapsAcross && bounds.y >= area.y - 10 && bounds.y < area.y + area.height - 100;
}

export function createWindow(inFront?: BrowserWindow): BrowserWindow {
  const { bounds: saved, isMaximized, theme } = readPreferences();
  const front = inFront?.getNormalBounds();
  const bounds = front ? { ...front, x: front.x + CASCADE_PX, y: front.y + CASCADE_PX } : saved;
  nativeTheme.themeSource = theme;
  const { workAreaSize } = screen.getPrimaryDisplay();
  const size = { width: Math.min(1400, workAreaSize.width), height: Math.min(900, workAreaSize.height) };
  const window = new BrowserWindow({
    ...(bounds && isOnScreen(bounds) ? bounds : size),
    minWidth: 1024,
    minHeight: 660,
    title: 'Andante',
    icon: join(import.meta.dirname, 'icon.png'),
    backgroundColor: nativeTheme.shouldUseDarkColors ? '#14161a' : '#f6f6f4',
    webPreferences: {
      preload: join(import.meta.dirname, 'preload.cjs'),
      contextIsolation: true,
      sandbox: true,
      nodeIntegration: false,
      spellcheck: false,
    },
  });
  if (isMaximized && !inFront) window.maximize();
  const { webContents } = window;
  webContents.setWindowOpenHandler(() => ({ action: 'deny' }));
  webContents.on('will-navigate', (event) => isMonitorUrl(event.url) || event.preventDefault());
  // The crawl is not in this process, so a fresh page simply catches up with it.
  webContents.on('render-process-gone', (_event, { reason }) => {
    if (reason !== 'clean-exit') setTimeout(() => window.isDestroyed() || webContents.reload(), 500);
  });
  window.on('close', () => updatePreferences({ bounds: window.getNormalBounds(), isMaximized: window.isMaximized() }));
  void window.loadURL(MONITOR_URL);
  return window;
}
