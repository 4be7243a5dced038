import { create } from 'zustand';
import type { JobResult } from '../../src/protocol/analysis.ts';
import type { ActionName, Attachment, ReplaySlot, ReplayState } from '../../src/protocol/desktop.ts';
import { messageOf } from '../../src/protocol/errors.ts';
import type { FileTypes } from '../../src/protocol/file-jobs.ts';
import type { CaptureRow } from '../../src/protocol/rows.ts';
import type { Config } from '../../src/protocol/settings.ts';
import type { RunView, Snapshot, TargetView } from '../../src/protocol/views.ts';

export const SCREEN_NAMES = [
  'start',
  'monitor',
  'frontier',
  'exits',
  'archive',
  'changes',
  'watch',
  'extract',
  'links',
  'settings',
] as const;
export type Screen = (typeof SCREEN_NAMES)[number];

export interface Notice {
  text: string;
  isError: boolean;
  /** It says why one attempt failed, and so is out of date once the user or the crawl has moved on. */
  isOfAttempt?: boolean;
  undo?: () => Promise<unknown>;
}

/** A second way on, which a question offers beside its action. */
interface Alternative {
  label: string;
  run(): Promise<unknown>;
}

interface AppState {
  /** False until the first snapshot has come. */
  isConnected: boolean;
  collection: Snapshot['collection'];
  run: RunView | null;
  config: Config;
  targets: ReadonlyMap<string, TargetView>;
  /** Changes when a list may have changed for a reason other than crawling. */
  revision: number;
  /** The engine has gone quiet while it should be crawling. */
  isStale: boolean;
  engineFailure: string | null;
  replays: Record<ReplaySlot, ReplayState | null>;
  /** Long work that is under way. */
  job: { label: string; done: number; total: number } | null;
  /** Shown in a dialog until it is closed. */
  jobWithProblems: JobResult | null;
  /** The dialog for a run's missing secrets is open. `next` is the action that was waiting for them. */
  secretsPrompt: { next: ActionName | null } | null;
  /** A yes-or-no dialog that is open. */
  question: {
    title: string;
    text: string;
    action: string;
    alternative?: Alternative;
    answer(isYes: boolean): void;
  } | null;
  screen: Screen;
  openTarget: string | null;
  openCapture: CaptureRow | null;
  /** Null: the whole run. */
  chartRangeMs: number | null;
  openDialogs: number;
  notice: Notice | null;
}

export const useApp = create<AppState>(() => ({
  isConnected: false,
  collection: null,
  run: null,
  config: {},
  targets: new Map(),
  revision: 0,
  isStale: false,
  engineFailure: null,
  replays: { main: null, second: null },
  job: null,
  jobWithProblems: null,
  secretsPrompt: null,
  question: null,
  screen: 'start',
  openTarget: null,
  openCapture: null,
  chartRangeMs: 300_000,
  openDialogs: 0,
  notice: null,
}));

export function useIsLive(): boolean {
  return useApp(({ run }) => run?.state === 'crawling' || run?.state === 'stopping');
}

export function notify(text: string, undo?: Notice['undo']): void {
  useApp.setState({ notice: { text, isError: false, undo } });
}

export function showError(text: string): void {
  useApp.setState({ notice: { text, isError: true } });
}

export function showFailedAttempt(text: string): void {
  useApp.setState({ notice: { text, isError: true, isOfAttempt: true } });
}

useApp.subscribe(({ notice, screen, collection, run }, before) => {
  const hasMovedOn =
    screen !== before.screen || collection?.dir !== before.collection?.dir || run?.state !== before.run?.state;
  if (hasMovedOn && notice?.isOfAttempt && notice === before.notice) useApp.setState({ notice: null });
});

export function askUser(title: string, text: string, action: string, alternative?: Alternative): Promise<boolean> {
  return new Promise<boolean>((answer) =>
    useApp.setState({ question: { title, text, action, alternative, answer } }),
  ).finally(() => useApp.setState({ question: null }));
}

export function setReplay(slot: ReplaySlot, state: ReplayState | null): void {
  useApp.setState(({ replays }) => ({ replays: { ...replays, [slot]: state } }));
}

/** Runs something that the user asked for, and shows them its error if it has one. */
export function runAction(work: () => Promise<unknown>): void {
  const { notice: earlier } = useApp.getState();
  work().then(
    () =>
      useApp.setState(({ revision, notice }) => ({
        revision: revision + 1,
        notice: notice === earlier && notice?.isError ? null : notice,
      })),
    (error: unknown) => showFailedAttempt(messageOf(error)),
  );
}

/** Shows the progress of long work, and then what came of it. */
export function trackJob(
  label: string,
  start: () => Promise<JobResult | null>,
  onDone?: (result: JobResult) => void,
): void {
  runAction(async () => {
    if (useApp.getState().job) throw new Error('Other work is still under way. Wait for it, or cancel it.');
    useApp.setState({ job: { label, done: 0, total: 0 }, notice: null });
    const result = await start().finally(() => useApp.setState({ job: null }));
    if (!result) return;
    onDone?.(result);
    if (result.problems.length > 0) useApp.setState({ jobWithProblems: result });
    else notify([...(result.notes ?? []), result.message].join(' '));
  });
}

export function showCapture(capture: CaptureRow): void {
  useApp.setState({ screen: 'archive', openCapture: capture });
}

export type RemoteDialog =
  | { name: 'attach' | 'collections' | 'fleet' | 'secrets' }
  | { name: 'format'; fileTypes: FileTypes; choose(extension: string | null): void };

export const useRemote = create<{ attachment: Attachment | null; dialog: RemoteDialog | null }>(() => ({
  attachment: null,
  dialog: null,
}));

useRemote.subscribe(({ attachment }, before) => {
  const isBack = attachment?.state === 'connected' && before.attachment?.state !== 'connected';
  if (isBack && useApp.getState().notice?.isOfAttempt) useApp.setState({ notice: null });
});

/** In the desktop app, the preload script defines `window.andante`. */
export const isBrowser = !('andante' in window);

export const closeDialog = (): void => useRemote.setState({ dialog: null });

export function useIsRemote(): boolean {
  return useRemote(({ attachment }) => attachment !== null);
}
