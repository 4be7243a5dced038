import './monitor.css';
import { type ReactElement, useState } from 'react';
import { pagesSaved } from '../../src/protocol/status.ts';
import type { TargetView } from '../../src/protocol/views.ts';
import { WorkerTable } from '../fleet/worker-table.tsx';
import { DecisionLog, useDecisions } from '../shared/decision-log.tsx';
import { Tabs } from '../shared/parts.tsx';
import { useApp } from '../shared/store.ts';
import { TargetPanel } from '../target/target-panel.tsx';
import { ArrivingPages } from './arriving-pages.tsx';
import { OverviewCharts } from './overview-charts.tsx';
import { TargetTable } from './target-table.tsx';
import { Totals } from './totals.tsx';

const FEW_TARGETS = 5;

const RANGES_MS: Record<string, number | null> = {
  '1 min': 60_000,
  '5 min': 300_000,
  '1 h': 3_600_000,
  '1 day': 86_400_000,
  All: null,
};

function ChartRange(): ReactElement {
  const rangeMs = useApp((state) => state.chartRangeMs);
  const names = Object.keys(RANGES_MS);
  return (
    <div className="card chart-range">
      <span className="quiet">Charts show</span>
      <Tabs
        label="Range of the charts"
        tabs={Object.fromEntries(names.map((name) => [name, name]))}
        current={names.find((name) => RANGES_MS[name] === rangeMs) ?? 'All'}
        onChange={(name) => useApp.setState({ chartRangeMs: RANGES_MS[name] ?? null })}
      />
    </div>
  );
}

function AllDecisions(): ReactElement {
  return <DecisionLog decisions={useDecisions(null)} showsTarget />;
}

function RunDetails(): ReactElement {
  const workers = useApp(({ run }) => run?.fleet?.workers);
  const [tab, setTab] = useState<'workers' | 'decisions'>('workers');
  const showsWorkers = workers && tab === 'workers';
  return (
    <section className="card detail" aria-label={showsWorkers ? 'The fleet' : 'All decisions'}>
      <div className="toolbar">
        {workers ? (
          <Tabs label="Fleet" tabs={{ workers: 'Workers', decisions: 'Decisions' }} current={tab} onChange={setTab} />
        ) : (
          <h2>Decisions</h2>
        )}
        <span className="quiet">Select a target to see its chart, rules and robots.txt.</span>
      </div>
      {showsWorkers ? <WorkerTable workers={workers} /> : <AllDecisions />}
    </section>
  );
}

/** Below a short list of targets, in the room that it leaves. */
function Activity(): ReactElement {
  const [tab, setTab] = useState<'pages' | 'decisions'>('pages');
  return (
    <section className="card activity" aria-label="Activity">
      <div className="toolbar">
        <Tabs
          label="Activity"
          tabs={{ pages: 'Latest pages', decisions: 'All decisions' }}
          current={tab}
          onChange={setTab}
        />
      </div>
      {tab === 'pages' ? <ArrivingPages /> : <AllDecisions />}
    </section>
  );
}

/** The one site of a crawl. Any other targets only serve its images, styles and scripts. */
function soleSite(targets: TargetView[]): string | null {
  const sites = targets.length === 1 ? targets : targets.filter((target) => pagesSaved(target) > 0);
  return sites.length === 1 ? (sites[0]?.name ?? null) : null;
}

export function MonitorScreen(): ReactElement {
  const openTarget = useApp((state) => state.openTarget);
  // A fleet's pages are with its workers.
  const hasFew = useApp(({ targets, run }) => targets.size <= FEW_TARGETS && !run?.fleet);
  const site = useApp(({ targets }) => (hasFew ? soleSite([...targets.values()]) : null));
  const detailed = openTarget ?? site;
  return (
    <div className="screen monitor">
      <div className="row monitor-head">
        <Totals />
        <ChartRange />
      </div>
      <OverviewCharts />
      <TargetTable isShort={hasFew} />
      {detailed !== null && <TargetPanel name={detailed} canClose={detailed !== site} />}
      {hasFew ? <Activity /> : detailed === null && <RunDetails />}
    </div>
  );
}
