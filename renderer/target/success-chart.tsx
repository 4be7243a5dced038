import type { ReactElement } from 'react';
import {
  CartesianGrid,
  ReferenceLine,
  ResponsiveContainer,
  Scatter,
  ScatterChart,
  XAxis,
  YAxis,
  ZAxis,
} from 'recharts';
import type { HistoryPoint } from '../../src/protocol/rows.ts';
import { totalOf, validOf } from '../../src/protocol/verdicts.ts';
import { AXIS } from '../shared/time-chart.tsx';
import { WhenIdle } from '../shared/when-idle.tsx';

/** Success against pace: the limit is the rate at which success falls below 100%. */
export function SuccessChart({ history, limit }: { history: HistoryPoint[]; limit: number | null }): ReactElement {
  const byRate = new Map<number, { valid: number; total: number }>();
  for (const { verdicts, seconds } of history) {
    const total = totalOf(verdicts);
    const rate = Number((total / seconds).toPrecision(2));
    const sum = byRate.get(rate) ?? { valid: 0, total: 0 };
    if (total > 0) byRate.set(rate, { valid: sum.valid + validOf(verdicts), total: sum.total + total });
  }
  const dots = [...byRate].map(([rate, { valid, total }]) => ({ rate, total, share: (valid / total) * 100 }));
  return (
    <figure className="chart success" aria-label="Success against rate">
      <figcaption>
        <b>Valid share at each rate</b>
      </figcaption>
      <div className="chart-plot">
        <WhenIdle>
          <ResponsiveContainer initialDimension={{ width: 200, height: 100 }}>
            <ScatterChart title="Success against rate" margin={{ top: 8, right: 12, bottom: 0, left: 0 }}>
              <CartesianGrid vertical={false} stroke="var(--line)" />
              <XAxis {...AXIS} dataKey="rate" type="number" unit="/s" height={22} tickCount={4} />
              <YAxis {...AXIS} dataKey="share" type="number" unit="%" domain={[0, 100]} tickCount={3} width={44} />
              <ZAxis dataKey="total" range={[14, 70]} />
              {limit !== null && <ReferenceLine x={limit} stroke="var(--throttled)" strokeDasharray="4 3" />}
              <Scatter data={dots} fill="var(--ok)" isAnimationActive={false} />
            </ScatterChart>
          </ResponsiveContainer>
        </WhenIdle>
      </div>
    </figure>
  );
}
