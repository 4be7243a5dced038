import { Menu, type MenuItemConstructorOptions, nativeTheme } from 'electron';
import { ACTIONS, type ActionName, type Attachment, MENUS } from '../src/protocol/desktop.ts';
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
  const itemsOf = (groups: ActionName[][]): MenuItemConstructorOptions[] =>
    groups.flatMap((names) => [separator, ...names.map(item)]).slice(1);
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
        submenu: [...itemsOf(MENUS.File), separator, { role: isMac ? 'close' : 'quit' }],
      },
      { role: 'editMenu' },
      {
        label: '&Crawl',
        submenu: itemsOf(MENUS.Crawl),
      },
      {
        label: '&View',
        submenu: [
          ...itemsOf(MENUS.View),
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
  showAttachment(null);
}

export function showAttachment(attachment: Attachment | null): void {
  const enabled = { detach: attachment !== null, demo: !attachment?.isOneCollection };
  for (const [id, isEnabled] of Object.entries(enabled)) {
    const item = Menu.getApplicationMenu()?.getMenuItemById(id);
    if (item) item.enabled = isEnabled;
  }
}
