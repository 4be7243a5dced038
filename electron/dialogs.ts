import { join } from 'node:path';
import { app, type BrowserWindow, dialog } from 'electron';
import { type FileTypes, safeFileName } from '../src/protocol/file-jobs.ts';

const filtersOf = (fileTypes: FileTypes): Electron.FileFilter[] =>
  Object.entries(fileTypes).map(([name, extensions]) => ({ name, extensions }));

export async function askForFiles(window: BrowserWindow, fileTypes: FileTypes, many = false): Promise<string[]> {
  const properties = many ? (['openFile', 'multiSelections'] as const) : (['openFile'] as const);
  return (await dialog.showOpenDialog(window, { filters: filtersOf(fileTypes), properties: [...properties] }))
    .filePaths;
}

/** Null when the user backs out. A name typed without a fitting extension gets the first. */
export async function askWhereToSave(
  window: BrowserWindow,
  stem: string,
  fileTypes: FileTypes,
): Promise<string | null> {
  const extensions = Object.values(fileTypes).flat();
  const defaultPath = join(app.getPath('documents'), `${safeFileName(stem).slice(0, 80)}.${extensions[0]}`);
  const { filePath } = await dialog.showSaveDialog(window, { filters: filtersOf(fileTypes), defaultPath });
  if (!filePath) return null;
  return extensions.some((extension) => filePath.toLowerCase().endsWith(`.${extension}`))
    ? filePath
    : `${filePath}.${extensions[0]}`;
}

/** Enter and Escape both choose `cancel`. */
export async function askToConfirm(
  window: BrowserWindow,
  message: string,
  detail: string,
  action: string,
  cancel = 'Cancel',
): Promise<boolean> {
  const choices = { buttons: [action, cancel], defaultId: 1, cancelId: 1 };
  return (await dialog.showMessageBox(window, { type: 'question', message, detail, ...choices })).response === 0;
}
