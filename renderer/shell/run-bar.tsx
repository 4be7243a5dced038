import { EyeOff, FileText, FolderOpen, Pause, Play, RotateCw, Square, X } from 'lucide-react';
import type { ReactElement } from 'react';
import { type Finding, thingsToCheck } from '../../src/protocol/findings.ts';
import { elapsed, plural } from '../../src/protocol/format.ts';
import type { EndReason, RunView } from '../../src/protocol/views.ts';
import { AuditDialogs, FindingsStrip, useFindings } from '../audit/findings.tsx';
import { showFindings } from '../audit/fixes.ts';
import { perform } from '../shared/actions.ts';
import { callDesktop, callEngine } from '../shared/bridge.ts';
import { IconButton } from '../shared/parts.tsx';
import { runAction, useApp, useIsRemote } from '../shared/store.ts';

const ENDINGS: Record<EndReason, [label: string, advice: string]> = {
  done: ['Finished', 'More has been queued since the crawl finished. Resume to go on.'],
  stopped: ['Stopped', ''],
  parked: [
    'Ended',
    'The crawl ended with only parked targets left. Resume gives another try to those that you did not park yourself.',
  ],
  'max-pages': ['Ended', 'The page limit is reached. Raise it in Settings, then resume.'],
  duration: ['Ended', 'The time limit is reached. Raise it in Settings, then resume.'],
  'max-spend': ['Ended', 'The spending cap is reached. Raise it on the Exits screen, then resume.'],
  capped: ['Ended', 'Each target has reached its cap. Raise the caps in Settings, then resume.'],
  crashed: ['Interrupted', 'This crawl was interrupted. Nothing is lost: resume to go on.'],
};

const LOCKED_ADVICE =
  'Another Andante is writing to this collection, and cannot be steered from here. These are its figures as last saved.';

function stateLabel({ state, endReason, isLocked }: RunView): string {
  if (isLocked) return 'In use';
  return state === 'ended'
    ? ENDINGS[endReason ?? 'stopped'][0]
    : { crawling: 'Crawling', paused: 'Paused', stopping: 'Stopping' }[state];
}

function RunState({ run, findings }: { run: RunView; findings: Finding[] }): ReactElement {
  const isStale = useApp((state) => state.isStale);
  const hasFindings = findings.length > 0;
  return (
    <span className="run-state" data-state={isStale || run.isLocked ? 'paused' : run.state} data-findings={hasFindings}>
      <i />
      <b role="status">
        <span>{isStale ? 'Waiting for the engine' : stateLabel(run)}</span>
        {hasFindings && ': '}
        {hasFindings && (
          <button type="button" className="link" onClick={showFindings}>
            {thingsToCheck(findings)}
          </button>
        )}
      </b>
      <span className="quiet">{elapsed(run.activeMs)}</span>
    </span>
  );
}

function Banner({ run, findings }: { run: RunView; findings: Finding[] }): ReactElement {
  const failure = useApp((state) => state.engineFailure);
  // Resuming alone would only meet the login wall again.
  const needsSession = run.endReason === 'parked' && findings.some(({ kind }) => kind === 'session-lost');
  const advice = !needsSession && run.endReason && run.totals.queued > 0 && ENDINGS[run.endReason][1];
  const text = run.pauseReason
    ? `${run.pauseReason}.`
    : advice && `${advice} ${plural(run.totals.queued, 'URL')} still queued.`;
  return (
    <>
      {failure && (
        <p className="banner problem row" role="alert">
          <span className="grow">{failure}</span>
          <IconButton icon={X} label="Dismiss the error" onClick={() => useApp.setState({ engineFailure: null })} />
        </p>
      )}
      {(text || run.isLocked) && (
        <p className="banner" role="status">
          {text || LOCKED_ADVICE}
        </p>
      )}
    </>
  );
}

export function RunBar(): ReactElement {
  const run = useApp((state) => state.run);
  const collection = useApp((state) => state.collection);
  const isOnMonitor = useApp((state) => state.screen === 'monitor');
  const findings = useFindings();
  const hasFolderHere = !useIsRemote() && !run?.fleet;
  const isCrawling = run?.state === 'crawling';
  const Icon = isCrawling ? Pause : Play;
  return (
    <header>
      <div className="run-bar">
        <h1 className="clip" title={collection?.dir}>
          {collection?.name}
        </h1>
        {hasFolderHere && (
          <IconButton
            icon={FolderOpen}
            label="Show the collection's folder"
            onClick={() => runAction(() => callDesktop('revealCollection', {}))}
          />
        )}
        {run && <RunState run={run} findings={findings} />}
        {run && run.id > 1 && <span className="quiet">Run {run.id}</span>}
        <span className="grow" />
        {run && !run.fleet && (
          <IconButton icon={FileText} label="Save a run report" onClick={() => perform('report')} />
        )}
        {run?.fleet && (
          <button type="button" title="The workers go on." onClick={() => runAction(() => callEngine('close', {}))}>
            <EyeOff size={13} />
            Close this view
          </button>
        )}
        {run?.state === 'ended' && !run.fleet && !run.isLocked && (
          <button
            type="button"
            title="A new run from the same seeds. Unchanged pages are not stored twice."
            onClick={() => perform('crawlAgain')}
          >
            <RotateCw size={13} />
            Crawl again
          </button>
        )}
        {run && !run.isLocked && (run.state !== 'ended' || run.totals.queued > 0) && (
          <button
            type="button"
            className={isCrawling ? '' : 'primary'}
            style={{ width: 92 }}
            disabled={run.state === 'stopping'}
            onClick={() => perform('togglePause')}
          >
            <Icon size={13} />
            {isCrawling ? 'Pause' : 'Resume'}
          </button>
        )}
        {run && run.state !== 'ended' && (
          <button type="button" disabled={run.state === 'stopping'} onClick={() => perform('stop')}>
            <Square size={12} />
            Stop
          </button>
        )}
      </div>
      {run && <Banner run={run} findings={findings} />}
      {isOnMonitor && <FindingsStrip findings={findings} />}
      <AuditDialogs findings={findings} />
    </header>
  );
}
