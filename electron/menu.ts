import { Menu, type MenuItemConstructorOptions, nativeTheme } from 'electron';
import { ACTIONS, type ActionName } from '../src/protocol/desktop.ts';
import { readPreferences, updatePreferences } from './preferences.ts';

const THEMES = { system: 'Follow the System', light: 'Light', dark: 'Dark' } as const;

export function installMenu(perform: (name: ActionName) => void): void {
  const item = (name: ActionName): MenuItemConstructorOptions => ({
    id: name,
    label: ACTIONS[name].label,
    accelerator: ACTIONS[name].keys,
    click: () => perform(name),
  });
  const separator: MenuItemConstructorOptions = { type: 'separator' };
  const themes = (Object.keys(THEMES) as (keyof typeof THEMES)[]).map(
    (theme): MenuItemConstructorOptions => ({
      label: THEMES[theme],
      type: 'radio',
      checked: readPreferences().theme === theme,
      click() {
        nativeTheme.themeSource = theme;
        updatePreferences({ theme });
      },
    }),
  );
  const isMac = process.platform === 'darwin';
  Menu.setApplicationMenu(
    Menu.buildFromTemplate([
      ...(isMac ? [{ role: 'appMenu' } as const] : []),
      {
        label: '&File',
        submenu: [
          item('newCrawl'),
          item('open'),
          item('demo'),
          separator,
          item('import'),
          item('export'),
          item('report'),
          separator,
          { role: isMac ? 'close' : 'quit' },
        ],
      },
      { role: 'editMenu' },
      {
        label: '&Crawl',
        submenu: [item('togglePause'), item('stop'), item('crawlAgain'), separator, item('verify'), item('reindex')],
      },
      {
        label: '&View',
        submenu: [
          ...(['showMonitor', 'showFrontier', 'showArchive', 'showExtract', 'showExits', 'showSettings'] as const).map(
            item,
          ),
          separator,
          { label: 'Appearance', submenu: themes },
          { role: 'resetZoom' },
          { role: 'zoomIn' },
          { role: 'zoomOut' },
          { role: 'togglefullscreen' },
        ],
      },
    ]),
  );
}
