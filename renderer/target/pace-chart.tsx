import type { ReactElement } from 'react';
import { ReferenceLine } from 'recharts';
import type { HistoryPoint } from '../../src/protocol/rows.ts';
import { totalOf } from '../../src/protocol/verdicts.ts';
import type { Decision } from '../../src/protocol/views.ts';
import { MARKS } from '../shared/decision-log.tsx';
import { type Series, TimeChart } from '../shared/time-chart.tsx';

const SERIES: Series[] = [
  { key: 'actual', name: 'actual', color: 'var(--edge)', shape: 'stack' },
  { key: 'allowedRate', name: 'allowed', color: 'var(--accent)', shape: 'step' },
  { key: 'learnedLimit', name: 'learned limit', color: 'var(--throttled)', shape: 'dashed' },
];
const MARKED: Decision['kind'][] = ['cut', 'hold', 'park', 'user'];

export function PaceChart({ history, decisions }: { history: HistoryPoint[]; decisions: Decision[] }): ReactElement {
  const points = history.map(({ atMs, seconds, verdicts, allowedRate, learnedLimit }) => ({
    atMs,
    allowedRate,
    learnedLimit,
    actual: totalOf(verdicts) / seconds,
  }));
  const marks = decisions
    .filter(({ kind, atMs }) => MARKED.includes(kind) && atMs >= (points[0]?.atMs ?? Infinity))
    .slice(0, 40);
  return (
    <TimeChart title="Pace" unit="/s" points={points} series={SERIES} legend={SERIES} ticks={5}>
      {marks.map(({ atMs, kind, text }) => {
        const [mark, tone] = MARKS[kind];
        const label = {
          value: mark,
          position: kind === 'hold' ? 'insideBottom' : 'insideTop',
          offset: 0,
          fill: `var(--${tone})`,
          fontSize: 10,
        } as const;
        return (
          <ReferenceLine
            key={`${atMs} ${text}`}
            x={atMs}
            stroke={`var(--${tone})`}
            strokeOpacity={0.25}
            label={label}
          />
        );
      })}
    </TimeChart>
  );
}
