import type { ActionName } from '../../src/protocol/desktop.ts';
import { messageOf } from '../../src/protocol/errors.ts';
import { ask, askDesktop } from './bridge.ts';
import { useRemote } from './remote-store.ts';
import { askUser, attempt, runJob, type Screen, useApp } from './store.ts';

const show = (screen: Screen) => async (): Promise<void> => {
  if (screen === 'start' || useApp.getState().collection) useApp.setState({ screen });
};

const showDialog = (name: 'attach' | 'collections' | 'fleet' | 'secrets') => async (): Promise<void> =>
  useRemote.setState({ dialog: { name } });

export async function openCollection(dir: string): Promise<void> {
  try {
    await ask('open', { dir });
  } catch (error) {
    // The engine names this command for a database that is damaged, or missing beside other tools' files.
    if (!messageOf(error).includes('"andante reindex')) throw error;
    const text = `The database of ${dir} is damaged or missing. It can be rebuilt from the WARC files, which hold every capture. Charts and learned limits are lost.`;
    if (!(await askUser('Rebuild the index?', text, 'Rebuild'))) return;
    useApp.setState({ job: { label: 'Rebuilding the index', done: 0, total: 0 } });
    await ask('open', { dir, reindex: true }).finally(() => useApp.setState({ job: null }));
  }
  useApp.setState(({ run }) => ({ screen: run ? 'monitor' : 'archive' }));
}

export function importFiles(paths: string[] | null): void {
  runJob(
    'Importing',
    async () => {
      // No collection is in view on the start screen, so the files get one of their own.
      const { screen, collection, run } = useApp.getState();
      if (screen === 'start' && collection && (!run || run.fleet || run.state === 'ended')) await ask('close', {});
      return askDesktop('importFiles', { paths });
    },
    () => useApp.setState({ screen: 'archive' }),
  );
}

/** False if the run lacks some. The user is then asked for them, and `next` is performed again. */
async function hasSecretsFor(next: ActionName): Promise<boolean> {
  if (useApp.getState().run?.state !== 'ended' || (await ask('missingSecrets', {})).length === 0) return true;
  useApp.setState(({ screen }) => ({ secretsPrompt: { next }, screen: screen === 'start' ? 'monitor' : screen }));
  return false;
}

const PERFORMERS: Record<ActionName, () => Promise<unknown>> = {
  newCrawl: show('start'),
  async open() {
    if (useRemote.getState().attachment) return showDialog('collections')();
    const dir = await askDesktop('chooseFolder', { purpose: 'open' });
    if (dir !== null) await openCollection(dir);
  },
  demo: async () => ask('start', { dir: await askDesktop('suggestFolder', { name: 'demo' }), config: {}, demo: true }),
  watchFleet: showDialog('fleet'),
  attach: showDialog('attach'),
  detach: () => askDesktop('detach', {}),
  secrets: showDialog('secrets'),
  import: async () => importFiles(null),
  export: async () => runJob('Exporting', () => askDesktop('exportArchive', {})),
  report: async () => runJob('Writing the report', () => askDesktop('saveReport', {})),
  verify: async () => runJob('Verifying', () => ask('runJob', { job: { type: 'verify' } })),
  reindex: async () => runJob('Rebuilding the index', () => ask('runJob', { job: { type: 'reindex' } })),
  crawlAgain: async () => (await hasSecretsFor('crawlAgain')) && ask('crawlAgain', {}),
  async togglePause() {
    const { run } = useApp.getState();
    if (run && (await hasSecretsFor('togglePause'))) await ask(run.state === 'crawling' ? 'pause' : 'resume', {});
  },
  stop: async () => useApp.getState().run && ask('stop', {}),
  showMonitor: show('monitor'),
  showFrontier: show('frontier'),
  showArchive: show('archive'),
  showExtract: show('extract'),
  showExits: show('exits'),
  showSettings: show('settings'),
};

/** Menus, shortcuts and buttons all come through here. */
export function perform(name: ActionName): void {
  attempt(PERFORMERS[name]);
}
