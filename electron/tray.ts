import { basename, join } from 'node:path';
import { app, Menu, nativeImage, Tray } from 'electron';
import { plural } from '../src/protocol/format.ts';
import type { EngineHost } from './engine-host.ts';
import { postNotice } from './notices.ts';
import { readPreferences, updatePreferences } from './preferences.ts';

const ICON_PX = process.platform === 'darwin' ? 18 : 32;

/** Whether closing the last window only hides it, so that the watches go on. */
export const staysInTray = (host: EngineHost): boolean => host.watched.length > 0 && readPreferences().staysInTray;

/** Starts the app's watches, shows their alerts, and keeps an icon in the tray while there are any. */
export function keepWatches(host: EngineHost, show: (dir: string | null) => void): void {
  let tray: Tray | null = null;
  host.on('watches', () => {
    const { watched } = host;
    updatePreferences({ watched });
    if (watched.length === 0) {
      // Without the icon, a hidden window would be out of reach.
      if (tray) show(null);
      tray?.destroy();
      tray = null;
      return;
    }
    const icon = nativeImage.createFromPath(join(import.meta.dirname, 'icon.png'));
    tray ??= new Tray(icon.resize({ width: ICON_PX })).on('click', () => show(null));
    tray.setToolTip(`Andante is watching ${plural(watched.length, 'collection')}`);
    tray.setContextMenu(
      Menu.buildFromTemplate([
        ...watched.map((dir) => ({ label: `Open ${basename(dir)}`, click: () => show(dir) })),
        { type: 'separator' },
        {
          type: 'checkbox',
          label: 'Keep Watching When the Window Is Closed',
          checked: readPreferences().staysInTray,
          click: ({ checked }) => updatePreferences({ staysInTray: checked }),
        },
        { label: 'Quit Andante', click: () => app.quit() },
      ]),
    );
  });
  host.on('notice', (dir, notice) => postNotice(notice, { onClick: () => show(dir) }));
  const { watched, recent } = readPreferences();
  host.watch(
    watched,
    recent.map(({ dir }) => dir),
  );
}
