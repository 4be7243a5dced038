import { ACTIONS, type WindowEvent } from '../../src/protocol/desktop.ts';
import type { Snapshot } from '../../src/protocol/views.ts';
import { perform } from '../shared/actions.ts';
import { captureAtLoad, keepAddress, screenAtLoad } from '../shared/address.ts';
import { bridge, callDesktop, callEngine } from '../shared/bridge.ts';
import { useKeptNotices } from '../shared/kept-notices.ts';
import { isBrowser, runAction, setReplay, showCapture, showError, useApp, useRemote } from '../shared/store.ts';
import { useWatch } from '../shared/use-watch.ts';

const STALE_AFTER_MS = 3000;
let staleTimer: number | undefined;

function takeSnapshot({ collection, run, config, targets }: Snapshot): void {
  if (collection && captureAtLoad && !useApp.getState().isConnected)
    runAction(async () => showCapture((await callEngine('capture', { id: captureAtLoad })).capture));
  useApp.setState((state) => {
    const isAnother = collection?.dir !== state.collection?.dir || run?.id !== state.run?.id;
    const isRunning = run !== null && run.state !== 'ended';
    const screen = collection ? ((state.isConnected ? null : screenAtLoad) ?? (run ? 'monitor' : 'archive')) : 'start';
    // A scheduled run must not take the user away from what they are reading.
    const keepsScreen = collection?.dir === state.collection?.dir && (!isRunning || useWatch.getState().watch?.isOn);
    return {
      isConnected: true,
      collection,
      run,
      config,
      revision: state.revision + 1,
      targets: new Map(targets.map((target) => [target.name, target])),
      ...(isRunning && { engineFailure: null }),
      // An Undo that outlived its collection would write one crawl's settings into another.
      ...(collection?.dir !== state.collection?.dir && {
        engineFailure: null,
        secretsPrompt: null,
        notice: state.notice?.undo ? null : state.notice,
      }),
      ...(isAnother &&
        !keepsScreen && { screen, openTarget: null, openCapture: null, chartRangeMs: isRunning ? 300_000 : null }),
    };
  });
}

/** The engine words its advice for a terminal. For the open collection, the menu does the same. */
function withMenuAdvice(warning: string): string {
  return warning.replace(/run "andante reindex (?:"[^"]*"|[^"]*)"/g, `choose "${ACTIONS.reindex.label}" in the menu`);
}

function receive(event: WindowEvent): void {
  if (event.type === 'snapshot') takeSnapshot(event.snapshot);
  else if (event.type === 'update') {
    useApp.setState((state) => {
      const targets = event.targets.length > 0 ? new Map(state.targets) : null;
      for (const target of event.targets) targets?.set(target.name, target);
      // Nothing is polled while the run is paused, so what changes then has to be loaded now.
      const revision = state.revision + Number(event.run.state === 'paused');
      return { run: event.run, targets: targets ?? state.targets, config: event.config ?? state.config, revision };
    });
  } else if (event.type === 'replay') setReplay(event.slot, event.state);
  else if (event.type === 'progress')
    useApp.setState(({ job }) => ({ job: job && { ...job, done: event.done, total: event.total } }));
  else if (event.type === 'attachment') useRemote.setState({ attachment: event.attachment });
  else if (event.type === 'warning') showError(withMenuAdvice(event.message));
  else if (event.type === 'notices') useKeptNotices.setState({ ofApp: event.notices });
  else if (event.type === 'action') perform(event.name);
  else if (useApp.getState().run && useApp.getState().screen !== 'start')
    useApp.setState({ engineFailure: event.message });
  else showError(event.message);

  if (event.type !== 'snapshot' && event.type !== 'update') return;
  clearTimeout(staleTimer);
  if (useApp.getState().isStale) useApp.setState({ isStale: false });
  if (useApp.getState().run?.state === 'crawling')
    staleTimer = window.setTimeout(() => useApp.setState({ isStale: true }), STALE_AFTER_MS);
}

/** Updates hold whole values and not differences, so those that come before the snapshot can simply be dropped. */
export function connect(): void {
  keepAddress();
  bridge.subscribe((json) => {
    const event = JSON.parse(json) as WindowEvent;
    if (event.type !== 'update' || useApp.getState().isConnected) receive(event);
  });
  // A server sends its snapshot unasked.
  if (isBrowser) return;
  runAction(async () => {
    receive({ type: 'attachment', attachment: await callDesktop('attachment', {}) });
    const snapshot = await callEngine('snapshot', {});
    // One that came unasked meanwhile is as new, and may be of a fleet or a server that has just been opened.
    if (!useApp.getState().isConnected) receive({ type: 'snapshot', snapshot });
  });
}
