// The system may show no notification: macOS never does for an unsigned app. So each notice is also kept for the
// windows, across a restart too, until the user dismisses it.
import { randomUUID } from 'node:crypto';
import { EventEmitter } from 'node:events';
import { app, Notification } from 'electron';
import { type KeptNotice, MAX_KEPT_NOTICES } from '../src/protocol/desktop.ts';
import type { Notice } from '../src/protocol/watch.ts';
import { readPreferences, updatePreferences } from './preferences.ts';

const UNSIGNED =
  'macOS did not show this as a notification. It shows none for an unsigned build, or if they are off in System Settings.';

export const noticeEvents = new EventEmitter<{ change: [] }>().setMaxListeners(0);
let kept: KeptNotice[] | undefined;

/** The newest comes first. */
export function keptNotices(): KeptNotice[] {
  kept ??= readPreferences().notices;
  return kept;
}

function keep(notices: KeptNotice[]): void {
  kept = notices.slice(0, MAX_KEPT_NOTICES);
  updatePreferences({ notices: kept });
  noticeEvents.emit('change');
}

export function dismissNotices(ids: string[]): void {
  keep(keptNotices().filter(({ id }) => !ids.includes(id)));
}

/** Shows a notice in the windows and, unless `isQuiet`, as the system's notification. */
export function postNotice(
  { title, body }: Notice,
  { onClick, isQuiet }: { onClick?(): void; isQuiet?: boolean },
): void {
  const id = randomUUID();
  keep([{ id, title, body, atMs: Date.now() }, ...keptNotices()]);
  if (isQuiet) return;
  // Notification servers on Linux take the body for markup.
  const text = process.platform === 'linux' ? body.replaceAll('<', '‹').replaceAll('>', '›') : body;
  const explain = (): void => {
    if (process.platform !== 'darwin') return;
    app.dock?.bounce();
    keep(keptNotices().map((notice) => (notice.id === id ? { ...notice, remark: UNSIGNED } : notice)));
  };
  new Notification({ title, body: text })
    .on('click', () => onClick?.())
    .on('failed', explain)
    .show();
}
