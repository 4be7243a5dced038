// The desktop requests in a browser: files are uploaded and downloaded, and the server reads and writes them.
import type { Bridge, desktopSchemas, Reply } from '../../src/protocol/desktop.ts';
import { messageOf } from '../../src/protocol/errors.ts';
import {
  ARCHIVE_FILE_TYPES,
  type FileTypes,
  fileJobs,
  importAfterWarning,
  type RunFileJob,
  SETTINGS_FILE_TYPES,
} from '../../src/protocol/file-jobs.ts';
import type { Handlers } from '../../src/protocol/requests.ts';
import { addressOf } from './address.ts';
import { connectToServer, server } from './server-connection.ts';
import { askUser, closeDialog, useApp, useRemote } from './store.ts';

/** Dropped files, by the names that `pathOf` gave them. */
const dropped = new Map<string, File>();

function askForFiles(fileTypes: FileTypes, multiple = false): Promise<File[]> {
  const accept = Object.values(fileTypes)
    .flat()
    .map((extension) => `.${extension}`)
    .join();
  const input = Object.assign(document.createElement('input'), { type: 'file', accept, multiple });
  return new Promise((resolve) => {
    for (const name of ['change', 'cancel']) input.addEventListener(name, () => resolve([...(input.files ?? [])]));
    input.click();
  });
}

async function askForExtension(fileTypes: FileTypes): Promise<string | null> {
  const [first, second] = Object.values(fileTypes);
  if (!second) return first?.[0] ?? null;
  return new Promise<string | null>((choose) =>
    useRemote.setState({ dialog: { name: 'format', fileTypes, choose } }),
  ).finally(closeDialog);
}

function download(href: string): void {
  Object.assign(document.createElement('a'), { href, download: '' }).click();
}

async function load<Loaded>(read: (transfer: string) => Promise<Loaded>): Promise<Loaded | null> {
  const [file] = await askForFiles(SETTINGS_FILE_TYPES);
  return file ? read(await server().upload(file.name, file)) : null;
}

async function save(name: string, write: (transfer: string) => Promise<void>): Promise<string> {
  const transfer = await server().request('newTransfer', { name });
  await write(transfer);
  download(transfer);
  return name;
}

const runFileJob: RunFileJob = async (suffix, fileTypes, jobFor) => {
  const { collection } = useApp.getState();
  if (!collection) throw new Error('Open a collection first.');
  const extension = await askForExtension(fileTypes);
  return extension === null ? null : server().runJobInto(`${collection.name}${suffix}.${extension}`, jobFor, download);
};

/** The other desktop requests have no control in the browser monitor. */
const HANDLERS: Partial<Handlers<typeof desktopSchemas>> = {
  ...fileJobs(runFileJob, () => server().request('inFlight', {})),
  home: (input) => server().request('home', input),
  leave: (input) => server().request('leave', input),
  // A tab that is opened by script starts with a copy of this one's storage, and so has the token.
  newWindow: ({ dir }) => void window.open(addressOf(dir, dir === null ? 'start' : undefined)),
  suggestFolder: (input) => server().request('suggestFolder', input),
  decodeFile: (input) => server().request('decodeFile', input),
  keepCookies: (input) => server().request('keepCookies', input),
  loadConfig: () => load((transfer) => server().request('readConfig', { transfer })),
  saveConfig: ({ config }) => save('andante.yaml', (transfer) => server().request('writeConfig', { transfer, config })),
  loadRecipe: () => load((transfer) => server().request('readRecipe', { transfer })),
  saveRecipe: ({ recipe }) => save('recipe.yaml', (transfer) => server().request('writeRecipe', { transfer, recipe })),
  async importFiles({ paths: names }) {
    const files = names?.flatMap((name) => dropped.get(name) ?? []) ?? (await askForFiles(ARCHIVE_FILE_TYPES, true));
    dropped.clear();
    if (!files[0]) return null;
    const paths: string[] = [];
    for (const file of files) paths.push(await server().upload(file.name, file));
    if (!useApp.getState().collection) {
      await server().request('checkImport', { paths });
      const dir = await server().request('suggestFolder', { name: files[0].name.split('.')[0] ?? '' });
      await server().request('open', { dir, create: true });
    }
    return importAfterWarning(paths, (job) => server().request('runJob', { job }), askUser);
  },
};

async function replyOf(work: () => unknown): Promise<Reply> {
  try {
    return { result: await work() };
  } catch (error) {
    return { error: messageOf(error) };
  }
}

export const browserBridge: Bridge = {
  engine: (request) => replyOf(() => server().handle(request)),
  async desktop({ name, input }) {
    const handler = HANDLERS[name as keyof typeof HANDLERS] as ((input: unknown) => unknown) | undefined;
    return handler ? replyOf(() => handler(input)) : { error: 'This needs the desktop app.' };
  },
  pathOf(file) {
    const name = String(dropped.size);
    dropped.set(name, file);
    return name;
  },
  subscribe: (listener) => connectToServer((event) => listener(JSON.stringify(event))),
};
