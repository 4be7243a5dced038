import { openAsBlob } from 'node:fs';
import { basename } from 'node:path';
import { type BrowserWindow, dialog, shell } from 'electron';
import { readRecipeFile, writeRecipeFile } from '../src/analysis/extract/recipe-file.ts';
import type { desktopSchemas } from '../src/protocol/desktop.ts';
import {
  ARCHIVE_FILE_TYPES,
  fileJobs,
  importAfterWarning,
  type RunFileJob,
  SETTINGS_FILE_TYPES,
} from '../src/protocol/file-jobs.ts';
import type { Handlers } from '../src/protocol/requests.ts';
import { defaultCollectionsFolder, freshFolder } from '../src/remote/folders.ts';
import { checkConfig } from '../src/settings/check-config.ts';
import { parseConfig, readConfigFile, writeConfigFile } from '../src/settings/config-file.ts';
import { decodeTextFile, readUserFile } from '../src/settings/text-file.ts';
import { writeAtomically } from '../src/system/files.ts';
import type { AttachableEngine } from './attachable-engine.ts';
import { askForFiles, askToConfirm, askWhereToSave } from './dialogs.ts';
import { readPreferences } from './preferences.ts';
import type { SecretStore } from './secret-store.ts';

type FileHandlers = Omit<
  Handlers<typeof desktopSchemas>,
  `replay${string}` | `attach${string}` | 'detach' | 'leave' | 'newWindow' | 'dismissNotices'
>;

async function download(url: string, path: string, signal: AbortSignal): Promise<void> {
  const { ok, status, body } = await fetch(url, { redirect: 'error', signal });
  if (!ok || !body) throw new Error(`The server did not send the file (${status}).`);
  await writeAtomically(path, (file) => body.pipeTo(new WritableStream({ write: (bytes) => file.appendFile(bytes) })));
}

/** Dialogs always name files on this machine. With a server attached, those files are uploaded and downloaded. */
export function fileHandlers(window: BrowserWindow, engine: AttachableEngine, secrets: SecretStore): FileHandlers {
  const load = async <Loaded>(read: (path: string) => Promise<Loaded>): Promise<Loaded | null> => {
    const [path] = await askForFiles(window, SETTINGS_FILE_TYPES);
    return path ? read(path) : null;
  };
  const save = async (stem: string, write: (path: string) => Promise<void>): Promise<string | null> => {
    const path = await askWhereToSave(window, stem, SETTINGS_FILE_TYPES);
    if (path) await write(path);
    return path;
  };
  const runFileJob: RunFileJob = async (suffix, fileTypes, jobFor) => {
    if (engine.dir === null) throw new Error('Open a collection first.');
    const path = await askWhereToSave(window, basename(engine.dir) + suffix, fileTypes);
    if (path === null) return null;
    if (engine.remote)
      return engine.remote.runJobInto(basename(path), jobFor, (url, signal) => download(url, path, signal));
    return engine.request('runJob', { job: jobFor(path) });
  };
  const suggestFolder = async (name: string): Promise<string> =>
    engine.remote?.request('suggestFolder', { name }) ?? freshFolder(defaultCollectionsFolder(), name);
  return {
    ...fileJobs(runFileJob, () => engine.request('inFlight', {})),
    home: async () =>
      engine.remote?.request('home', {}) ?? { recent: await engine.local.host.list(readPreferences().recent) },
    suggestFolder: ({ name }) => suggestFolder(name),
    async chooseFolder({ purpose }) {
      const { filePaths } = await dialog.showOpenDialog(window, {
        title: purpose === 'open' ? 'Open a collection' : 'Choose a folder for the collection',
        defaultPath: defaultCollectionsFolder(),
        properties: ['openDirectory', 'createDirectory'],
      });
      return filePaths[0] ?? null;
    },
    async exportMarkdownFolder({ scope }) {
      const { filePaths } = await dialog.showOpenDialog(window, {
        title: 'Choose a folder for the Markdown files',
        properties: ['openDirectory', 'createDirectory'],
      });
      const [path] = filePaths;
      return path ? engine.request('runJob', { job: { type: 'exportMarkdown', scope, path } }) : null;
    },
    revealCollection() {
      if (engine.dir !== null && !engine.remote) shell.showItemInFolder(engine.dir);
    },
    decodeFile: ({ bytes }) => decodeTextFile(bytes),
    keepCookies(input) {
      if (!engine.remote) throw new Error('No server is attached.');
      return engine.remote.request('keepCookies', input);
    },
    // For a server, the paths in the file are the server's, and are left as they are.
    loadConfig: () => load(engine.remote ? async (path) => parseConfig(await readUserFile(path)) : readConfigFile),
    saveConfig({ config }) {
      const checked = checkConfig(config);
      return save('andante', async (path) => writeConfigFile(path, await engine.forSettingsFile(checked)));
    },
    loadRecipe: () => load(readRecipeFile),
    saveRecipe: ({ recipe }) => save('recipe', (path) => writeRecipeFile(path, recipe)),
    async importFiles({ paths: dropped }) {
      const chosen = dropped ?? (await askForFiles(window, ARCHIVE_FILE_TYPES, true));
      if (chosen[0] === undefined) return null;
      const paths: string[] = [];
      for (const path of chosen)
        paths.push(engine.remote ? await engine.remote.upload(basename(path), await openAsBlob(path)) : path);
      if (engine.dir === null) {
        await engine.request('checkImport', { paths });
        await engine.request('open', {
          dir: await suggestFolder(basename(chosen[0]).split('.')[0] ?? ''),
          create: true,
        });
      }
      return importAfterWarning(
        paths,
        (job) => engine.request('runJob', { job }),
        (title, text, action) => askToConfirm(window, title, text, action),
      );
    },
    storedSecrets: async () => ({ names: Object.keys(await secrets.all()).sort(), isOnDisk: await secrets.isOnDisk() }),
    async forgetSecrets() {
      await secrets.forget();
      const { host } = engine.local;
      if (host.crawls.running === 0) await host.restart();
    },
  };
}
