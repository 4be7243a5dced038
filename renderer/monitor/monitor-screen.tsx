import './monitor.css';
import { type ReactElement, useState } from 'react';
import { WorkerTable } from '../fleet/worker-table.tsx';
import { DecisionLog, useDecisions } from '../shared/decision-log.tsx';
import { Tabs } from '../shared/parts.tsx';
import { useApp } from '../shared/store.ts';
import { TargetPanel } from '../target/target-panel.tsx';
import { OverviewCharts } from './overview-charts.tsx';
import { TargetTable } from './target-table.tsx';
import { Totals } from './totals.tsx';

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

export function MonitorScreen(): ReactElement {
  const openTarget = useApp((state) => state.openTarget);
  return (
    <div className="screen monitor">
      <div className="row" style={{ alignItems: 'stretch', gap: 10 }}>
        <Totals />
        <ChartRange />
      </div>
      <OverviewCharts />
      <TargetTable />
      {openTarget === null ? <RunDetails /> : <TargetPanel name={openTarget} />}
    </div>
  );
}
