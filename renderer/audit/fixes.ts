import { create } from 'zustand';
import type { FixAction } from '../../src/protocol/findings.ts';
import { plural } from '../../src/protocol/format.ts';
import { isRecord, type Patch } from '../../src/protocol/patch.ts';
import type { Login } from '../settings/sign-in-dialog.tsx';
import { perform } from '../shared/actions.ts';
import { callEngine } from '../shared/bridge.ts';
import { edit } from '../shared/edit-settings.ts';
import { addSeeds, queueUrls } from '../shared/queue-urls.ts';
import { notify, runAction, showCapture, useApp } from '../shared/store.ts';

/** The list of findings, or the form for one target's session. */
export const useAuditDialog = create<{ open: 'findings' | { target: string } | null }>(() => ({ open: null }));

export const showFindings = (): void => useAuditDialog.setState({ open: 'findings' });
export const closeAuditDialog = (): void => useAuditDialog.setState({ open: null });

function setting(value: unknown, path: string[] = []): Patch {
  if (!isRecord(value)) return [{ op: 'set', path, value }];
  return Object.entries(value).flatMap(([key, inner]) => setting(inner, [...path, key]));
}

/** A crawl that the user has paused stays so. */
function resumeIfEnded(): void {
  if (useApp.getState().run?.state === 'ended') perform('togglePause');
}

async function retryFailed(): Promise<number> {
  return (await callEngine('editUrls', { action: 'retry', ids: null })).changed;
}

export async function retryWithSession(target: string, patch: Patch): Promise<void> {
  if (patch.length > 0) await edit(patch, `${target}: session changed.`);
  await retryFailed();
  if (useApp.getState().targets.get(target)?.state === 'parked') await callEngine('unpark', { targets: [target] });
  resumeIfEnded();
}

export function retryWithLogin(target: string, login: Login): Promise<void> {
  return retryWithSession(target, setting({ targets: { [target]: login } }));
}

async function fix(action: FixAction): Promise<void> {
  switch (action.type) {
    case 'edit':
      await edit(setting(action.config), 'The settings are changed.');
      return resumeIfEnded();
    case 'add-seed':
      return queueUrls([action.url], () => addSeeds(action.url));
    case 'retry': {
      const count = await retryFailed();
      if (count > 0) notify(`${plural(count, 'URL')} queued again.`);
      return resumeIfEnded();
    }
    case 'new-session':
      return useAuditDialog.setState({ open: action });
    case 'crawl-again':
      return perform('crawlAgain');
    case 'view': {
      const { capture, answer } = await callEngine('why', { url: action.url });
      return capture ? showCapture(capture) : notify(answer);
    }
  }
}

export function applyFix(action: FixAction): void {
  closeAuditDialog();
  runAction(() => fix(action));
}
