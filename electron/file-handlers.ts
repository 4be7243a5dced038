import { basename } from 'node:path';
import { type BrowserWindow, dialog, shell } from 'electron';
import { readRecipeFile, writeRecipeFile } from '../src/analysis/extract/recipe-file.ts';
import type { Job, JobResult } from '../src/protocol/analysis.ts';
import type { desktopSchemas } from '../src/protocol/desktop.ts';
import type { Handlers } from '../src/protocol/requests.ts';
import { checkConfig } from '../src/settings/check-config.ts';
import { readConfigFile, writeConfigFile } from '../src/settings/config-file.ts';
import { decodeTextFile } from '../src/settings/text-file.ts';
import { askForFiles, askWhereToSave, type Kinds } from './dialogs.ts';
import type { EngineHost } from './engine-host.ts';
import { collectionsHome, recentCollections, suggestFolder } from './folders.ts';

const SETTINGS_KINDS = { 'YAML or JSON': ['yaml', 'yml', 'json'] };

type FileHandlers = Omit<Handlers<typeof desktopSchemas>, `replay${string}`>;

export function fileHandlers(window: BrowserWindow, engine: EngineHost): FileHandlers {
  const load = async <Loaded>(read: (path: string) => Promise<Loaded>): Promise<Loaded | null> => {
    const [path] = await askForFiles(window, SETTINGS_KINDS);
    return path ? read(path) : null;
  };
  const save = async (stem: string, write: (path: string) => Promise<void>): Promise<string | null> => {
    const path = await askWhereToSave(window, stem, SETTINGS_KINDS);
    if (path) await write(path);
    return path;
  };
  const writeWith = async (suffix: string, kinds: Kinds, jobFor: (path: string) => Job): Promise<JobResult | null> => {
    if (engine.dir === null) throw new Error('Open a collection first.');
    const path = await askWhereToSave(window, basename(engine.dir) + suffix, kinds);
    return path === null ? null : engine.request('runJob', { job: jobFor(path) });
  };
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
    loadConfig: () => load(readConfigFile),
    saveConfig({ config }) {
      const checked = checkConfig(config);
      return save('andante', (path) => writeConfigFile(path, checked));
    },
    loadRecipe: () => load(readRecipeFile),
    saveRecipe: ({ recipe }) => save('recipe', (path) => writeRecipeFile(path, recipe)),
    runRecipe: ({ recipe, format }) =>
      writeWith('', { [format.toUpperCase()]: [format] }, (path) => ({ type: 'extract', recipe, path })),
    async exportUrls(filter) {
      const rows = filter.state === 'in-flight' ? await engine.request('inFlight', {}) : undefined;
      return writeWith(`-${filter.state}`, { CSV: ['csv'] }, (path) => ({
        type: 'exportUrls',
        filter: { ...filter, rows },
        path,
      }));
    },
    exportArchive: () => writeWith('', { WACZ: ['wacz'], CDXJ: ['cdxj'] }, (path) => ({ type: 'export', path })),
    saveReport: () => writeWith('-report', { HTML: ['html'] }, (path) => ({ type: 'report', path })),
    async importFiles({ paths: dropped }) {
      const paths = dropped ?? (await askForFiles(window, { 'Web archives': ['warc', 'gz', 'wacz'] }, true));
      if (paths[0] === undefined) return null;
      if (engine.dir === null)
        await engine.request('open', { dir: suggestFolder(basename(paths[0]).split('.')[0] ?? ''), create: true });
      return engine.request('runJob', { job: { type: 'import', paths } });
    },
  };
}
