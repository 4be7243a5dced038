import { type BrowserWindow, dialog, shell } from 'electron';
import type { desktopSchemas } from '../src/protocol/desktop.ts';
import type { Handlers } from '../src/protocol/requests.ts';
import { checkConfig } from '../src/settings/check-config.ts';
import { readConfigFile, writeConfigFile } from '../src/settings/config-file.ts';
import { decodeTextFile } from '../src/settings/text-file.ts';
import type { EngineHost } from './engine-host.ts';
import { collectionsHome, recentCollections, suggestFolder } from './folders.ts';
import type { ReplayView } from './replay/replay-view.ts';

const CONFIG_FILTERS = [{ name: 'Settings', extensions: ['yaml', 'yml', 'json'] }];

export function desktopHandlers(
  window: BrowserWindow,
  engine: EngineHost,
  replay: ReplayView,
): Handlers<typeof desktopSchemas> {
  return {
    home: () => ({ recent: recentCollections() }),
    suggestFolder: ({ name }) => suggestFolder(name),
    async chooseFolder({ purpose }) {
      const { filePaths } = await dialog.showOpenDialog(window, {
        title: purpose === 'open' ? 'Open a collection' : 'Choose a folder for the collection',
        defaultPath: collectionsHome(),
        properties: ['openDirectory', 'createDirectory'],
      });
      return filePaths[0] ?? null;
    },
    revealCollection() {
      if (engine.dir !== null) shell.showItemInFolder(engine.dir);
    },
    decodeFile: ({ bytes }) => decodeTextFile(bytes),
    async loadConfig() {
      const { filePaths } = await dialog.showOpenDialog(window, { filters: CONFIG_FILTERS, properties: ['openFile'] });
      return filePaths[0] ? readConfigFile(filePaths[0]) : null;
    },
    async saveConfig({ config }) {
      const checked = checkConfig(config);
      const { filePath } = await dialog.showSaveDialog(window, {
        filters: CONFIG_FILTERS,
        defaultPath: 'andante.yaml',
      });
      if (filePath) await writeConfigFile(filePath, checked);
      return filePath || null;
    },
    replayShow: (wanted) => replay.show(wanted),
    replayPlace: ({ bounds }) => replay.place(bounds),
    replayGo: ({ to }) => replay.go(to),
    replayScripts: ({ enabled }) => replay.setScripts(enabled),
    replayClose: () => replay.close(),
  };
}
