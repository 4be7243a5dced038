import type { ActionName } from '../../src/protocol/desktop.ts';
import { messageOf } from '../../src/protocol/errors.ts';
import { PARKED_BY_USER } from '../../src/protocol/families.ts';
import { plural } from '../../src/protocol/format.ts';
import { callDesktop, callEngine } from './bridge.ts';
import { chooseReport } from './report-dialog.tsx';
import { askUser, notify, runAction, type Screen, trackJob, useApp, useRemote } from './store.ts';

const show = (screen: Screen) => async (): Promise<void> => {
  if (screen === 'start' || useApp.getState().collection) useApp.setState({ screen });
};

const showDialog = (name: 'attach' | 'collections' | 'fleet' | 'secrets') => async (): Promise<void> =>
  useRemote.setState({ dialog: { name } });

export async function openCollection(dir: string): Promise<void> {
  try {
    await callEngine('open', { dir });
  } catch (error) {
    // The engine names this command for a database that is damaged, or missing beside other tools' files.
    if (!messageOf(error).includes('"andante reindex')) throw error;
    const text = `The database of ${dir} is damaged or missing. All captures and runs can be restored from the WARC files, and resuming finds the queue again. Charts, learned limits and seeds that never answered are lost.`;
    if (!(await askUser('Rebuild the index?', text, 'Rebuild'))) return;
    useApp.setState({ job: { label: 'Rebuilding the index', done: 0, total: 0 } });
    await callEngine('open', { dir, reindex: true }).finally(() => useApp.setState({ job: null }));
    if (!useApp.getState().notice) notify('The index is rebuilt.');
  }
  useApp.setState(({ run }) => ({ screen: run ? 'monitor' : 'archive' }));
}

export function importFiles(paths: string[] | null): void {
  trackJob(
    'Importing',
    async () => {
      // No collection is in view on the start screen, so the files get one of their own.
      const { screen, collection } = useApp.getState();
      if (screen === 'start' && collection) await callDesktop('leave', {});
      return callDesktop('importFiles', { paths });
    },
    () => useApp.setState({ screen: 'archive' }),
  );
}

/** False if the run lacks some. The user is then asked for them, and `next` is performed again. */
async function hasSecretsFor(next: ActionName): Promise<boolean> {
  if (useApp.getState().run?.state !== 'ended' || (await callEngine('missingSecrets', {})).length === 0) return true;
  useApp.setState(({ screen }) => ({ secretsPrompt: { next }, screen: screen === 'start' ? 'monitor' : screen }));
  return false;
}

/** Asks before a new run takes the place of one with URLs left, since only the last run can be resumed. */
export async function mayAbandon(queued: number, action: string, resume?: () => Promise<unknown>): Promise<boolean> {
  const text = `The last run in this collection still has ${plural(queued, 'URL')} queued. A new run starts over from its seeds, and the old one can never be resumed. What has been saved is kept.`;
  return (
    queued === 0 || askUser('Abandon the unfinished run?', text, action, resume && { label: 'Resume it', run: resume })
  );
}

async function crawlAgain(): Promise<void> {
  const { run } = useApp.getState();
  if (!(await hasSecretsFor('crawlAgain'))) return;
  const isRunning = run !== null && run.state !== 'ended' && !run.fleet;
  const resume = run?.state === 'ended' ? togglePause : undefined;
  if (run && !run.fleet && !(await mayAbandon(run.totals.queued, 'Start over', resume))) return;
  if (isRunning) await callEngine('stop', {});
  await callEngine('crawlAgain', {});
}

/** False if all that is left is on targets that the user has parked, and they are to stay so. */
async function hasUnparkedWork(): Promise<boolean> {
  const busy = [...useApp.getState().targets.values()].filter(({ queued }) => queued > 0);
  if (busy.length === 0 || !busy.every(({ stateText }) => stateText.includes(PARKED_BY_USER))) return true;
  const targets = busy.map(({ name }) => name);
  const text = `All that is still queued is on ${targets.length === 1 ? targets[0] : plural(targets.length, 'target')}, which you parked.`;
  if (!(await askUser('Unpark and resume?', text, 'Unpark and resume'))) return false;
  await callEngine('unpark', { targets });
  return true;
}

async function togglePause(): Promise<void> {
  const { run } = useApp.getState();
  if (!run || !(await hasSecretsFor('togglePause'))) return;
  if (run.state === 'ended' && !run.fleet && !(await hasUnparkedWork())) return;
  await callEngine(run.state === 'crawling' ? 'pause' : 'resume', {});
}

const ACTION_HANDLERS: Record<ActionName, () => Promise<unknown>> = {
  newCrawl: show('start'),
  newWindow: () => callDesktop('newWindow', { dir: null }),
  async open() {
    if (useRemote.getState().attachment) return showDialog('collections')();
    const dir = await callDesktop('chooseFolder', { purpose: 'open' });
    if (dir !== null) await openCollection(dir);
  },
  demo: async () =>
    callEngine('start', { dir: await callDesktop('suggestFolder', { name: 'demo' }), config: {}, demo: true }),
  watchFleet: showDialog('fleet'),
  attach: showDialog('attach'),
  detach: () => callDesktop('detach', {}),
  secrets: showDialog('secrets'),
  import: async () => importFiles(null),
  export: async () => trackJob('Exporting', () => callDesktop('exportArchive', {})),
  report: async () => chooseReport(),
  verify: async () => trackJob('Verifying', () => callEngine('runJob', { job: { type: 'verify' } })),
  reindex: async () => trackJob('Rebuilding the index', () => callEngine('runJob', { job: { type: 'reindex' } })),
  crawlAgain,
  togglePause,
  async stop() {
    const { run } = useApp.getState();
    const text = 'Each worker exits, and has to be started again on its own machine. Pause keeps them waiting.';
    if (run && (!run.fleet || (await askUser('Stop every worker?', text, 'Stop the fleet'))))
      await callEngine('stop', {});
  },
  showMonitor: show('monitor'),
  showFrontier: show('frontier'),
  showArchive: show('archive'),
  showExtract: show('extract'),
  showLinks: show('links'),
  showExits: show('exits'),
  showSettings: show('settings'),
};

/** Menus, shortcuts and buttons all come through here. */
export function perform(name: ActionName): void {
  runAction(ACTION_HANDLERS[name]);
}
