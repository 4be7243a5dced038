import { memo, type ReactElement } from 'react';
import type { HistoryPoint } from '../../src/protocol/rows.ts';
import { challengesOf, VERDICTS, validShare } from '../../src/protocol/verdicts.ts';
import { type Point, type Series, TimeChart, useHistory } from '../shared/time-chart.tsx';

const BY_VERDICT = VERDICTS.map((key): Series => ({ key, name: key, color: `var(--${key})`, shape: 'stack' }));
const VALID: Series[] = [{ key: 'valid', name: 'valid', color: 'var(--ok)', shape: 'line' }];
const LATENCY: Series[] = [{ key: 'latencyMs', name: 'first byte', color: 'var(--accent)', shape: 'line' }];
const REFUSALS: Series[] = [
  { key: 'throttledCount', name: '429s', color: 'var(--throttled)', shape: 'bar' },
  { key: 'challengeCount', name: 'challenges', color: 'var(--challenge)', shape: 'bar' },
];
const PROGRESS: Series[] = [
  { key: 'queued', name: 'queued', color: 'var(--accent)', shape: 'line' },
  { key: 'done', name: 'done', color: 'var(--ok)', shape: 'line' },
];

function toPoint({ atMs, seconds, verdicts, latencyMs, queued, done }: HistoryPoint): Point {
  const share = validShare(verdicts);
  return {
    ...Object.fromEntries(VERDICTS.map((verdict) => [verdict, verdicts[verdict] / seconds])),
    atMs,
    latencyMs,
    queued,
    done,
    valid: share === null ? null : share * 100,
    throttledCount: verdicts.throttled,
    challengeCount: challengesOf(verdicts),
  };
}

export const OverviewCharts = memo((): ReactElement => {
  const points = useHistory(null).map(toPoint);
  const seen = BY_VERDICT.filter(({ key }) => key === 'ok' || points.some((point) => point[key]));
  return (
    <div className="card overview">
      <TimeChart title="Requests" unit="/s" points={points} series={seen} legend={seen} ticks={4} />
      <TimeChart title="Valid success rate" unit="%" points={points} series={VALID} max={100} />
      <TimeChart title="Refused" unit="" points={points} series={REFUSALS} legend={REFUSALS} />
      <TimeChart title="Latency" unit=" ms" points={points} series={LATENCY} />
      <TimeChart title="URLs" unit="" points={points} series={PROGRESS} legend={PROGRESS} />
    </div>
  );
});
