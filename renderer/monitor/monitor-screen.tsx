import './monitor.css';
import type { ReactElement } from 'react';
import { Tabs } from '../shared/parts.tsx';
import { useApp } from '../shared/store.ts';
import { TargetPanel } from '../target/target-panel.tsx';
import { DecisionLog, useDecisions } from './decision-log.tsx';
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

function RunDecisions(): ReactElement {
  return (
    <section className="card detail" aria-label="All decisions">
      <div className="toolbar">
        <h2>Decisions</h2>
        <span className="quiet">Select a target to see its chart, rules and robots.txt.</span>
      </div>
      <DecisionLog decisions={useDecisions(null)} showsTarget />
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
      {openTarget === null ? <RunDecisions /> : <TargetPanel name={openTarget} />}
    </div>
  );
}
