import './shell.css';
import { Component, type ReactElement, type ReactNode } from 'react';
import { messageOf } from '../../src/protocol/errors.ts';
import { ArchiveScreen } from '../archive/archive-screen.tsx';
import { ChangesScreen } from '../changes/changes-screen.tsx';
import { WatchScreen } from '../changes/watch-screen.tsx';
import { ExitsScreen } from '../exits/exits-screen.tsx';
import { ExtractScreen } from '../extract/extract-screen.tsx';
import { FleetArchive } from '../fleet/fleet-archive.tsx';
import { FrontierScreen } from '../frontier/frontier-screen.tsx';
import { LinksScreen } from '../links/links-screen.tsx';
import { MonitorScreen } from '../monitor/monitor-screen.tsx';
import { MissingSecrets } from '../settings/missing-secrets.tsx';
import { SettingsScreen } from '../settings/settings-screen.tsx';
import { Empty } from '../shared/parts.tsx';
import { ReportDialog } from '../shared/report-dialog.tsx';
import { type Screen, useApp } from '../shared/store.ts';
import { useFollowWatch } from '../shared/use-watch.ts';
import { StartScreen } from '../start/start-screen.tsx';
import { ConfirmDialog, JobProblemsDialog } from './job-dialogs.tsx';
import { NoticeList } from './notice-list.tsx';
import { RunBar } from './run-bar.tsx';
import { Sidebar } from './sidebar.tsx';
import { Toast } from './toast.tsx';
import { useDroppedArchives } from './use-dropped-archives.ts';

const SCREENS: Record<Screen, () => ReactElement> = {
  start: StartScreen,
  monitor: MonitorScreen,
  frontier: FrontierScreen,
  exits: ExitsScreen,
  archive: ArchiveScreen,
  changes: ChangesScreen,
  watch: WatchScreen,
  extract: ExtractScreen,
  links: LinksScreen,
  settings: SettingsScreen,
};
const NEED_A_RUN: Screen[] = ['monitor', 'watch', 'frontier', 'exits', 'settings'];
const NEED_CAPTURES: Screen[] = ['archive', 'changes', 'watch', 'extract', 'links'];

export function App(): ReactElement {
  const screen = useApp((state) => state.screen);
  const isConnected = useApp((state) => state.isConnected);
  const isStale = useApp((state) => state.isStale);
  const dir = useApp((state) => state.collection?.dir);
  const hasRun = useApp((state) => state.run !== null);
  const isFleet = useApp((state) => state.run?.fleet !== undefined);
  useDroppedArchives();
  useFollowWatch();
  const Current = isFleet && NEED_CAPTURES.includes(screen) ? FleetArchive : SCREENS[screen];
  return (
    <div className="app">
      <Sidebar />
      <main className={isStale ? 'stale' : undefined}>
        {screen !== 'start' && <RunBar key={`bar ${dir}`} />}
        {screen !== 'start' && <MissingSecrets key={dir} />}
        <NoticeList />
        <ErrorBoundary key={`${screen} ${dir}`}>
          {!isConnected ? (
            <Empty title="Starting…" />
          ) : !hasRun && NEED_A_RUN.includes(screen) ? (
            <Empty title="Nothing has been crawled into this collection">Its captures are on the Archive screen.</Empty>
          ) : (
            <Current />
          )}
        </ErrorBoundary>
      </main>
      <Toast />
      <JobProblemsDialog />
      <ConfirmDialog />
      <ReportDialog />
    </div>
  );
}

/** Keeps a fault in one screen from taking Pause and Stop with it. */
class ErrorBoundary extends Component<{ children: ReactNode }, { message: string | null }> {
  override state: { message: string | null } = { message: null };

  static getDerivedStateFromError(error: unknown): { message: string } {
    return { message: messageOf(error) };
  }

  override render(): ReactNode {
    const { message } = this.state;
    if (message === null) return this.props.children;
    return (
      <Empty title="This screen could not be drawn">
        {message}. The crawl is not affected; switch screens to try again.
      </Empty>
    );
  }
}
