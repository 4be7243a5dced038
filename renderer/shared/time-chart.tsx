import type { ReactElement, ReactNode } from 'react';
import { Area, Bar, CartesianGrid, ComposedChart, Line, ResponsiveContainer, Tooltip, XAxis, YAxis } from 'recharts';
import { clockTime, dateTime } from '../../src/protocol/format.ts';
import type { HistoryPoint } from '../../src/protocol/rows.ts';
import { Swatch } from './parts.tsx';
import { useApp } from './store.ts';
import { useQuery } from './use-query.ts';
import { WhenIdle } from './when-idle.tsx';

const TICK_STEPS_SECONDS = [
  5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 21_600, 43_200, 86_400, 172_800, 604_800,
];
const SHORTEST_SPAN_MS = 30_000;
const compact = new Intl.NumberFormat('en-US', { notation: 'compact', maximumSignificantDigits: 3 });

const withUnit = (value: number, unit: string): string =>
  unit === ' ms' && value >= 1000 ? `${compact.format(value / 1000)} s` : compact.format(value) + unit;

export const AXIS = { tickLine: false, axisLine: false, tick: { fill: 'var(--quiet)' } } as const;

export type Point = { atMs: number } & Record<string, number | null>;

export interface Series {
  key: string;
  name: string;
  color: string;
  shape: 'stack' | 'bar' | 'line' | 'step' | 'dashed';
}

interface Props {
  title: string;
  unit: string;
  points: Point[];
  series: Series[];
  /** Series that the legend leaves out still show in the tooltip. */
  legend?: Series[];
  max?: number;
  ticks?: number;
  children?: ReactNode;
}

function timeTicks(fromMs: number, toMs: number, count: number): number[] {
  const stepMs = (TICK_STEPS_SECONDS.find((seconds) => seconds * 1000 * count >= toMs - fromMs) ?? 2_592_000) * 1000;
  const firstMs = Math.ceil(fromMs / stepMs) * stepMs;
  return Array.from({ length: Math.floor((toMs - firstMs) / stepMs) + 1 }, (_, index) => firstMs + index * stepMs);
}

function draw({ key, name, color, shape }: Series): ReactElement {
  const common = { dataKey: key, name, isAnimationActive: false };
  if (shape === 'bar') return <Bar key={key} {...common} stackId="bars" fill={color} barSize={3} />;
  if (shape === 'stack')
    return (
      <Area key={key} {...common} stackId="areas" stroke="none" fill={color} fillOpacity={0.75} activeDot={false} />
    );
  const dashes = shape === 'dashed' ? '4 3' : undefined;
  const type = shape === 'line' ? 'linear' : 'stepAfter';
  return (
    <Line
      key={key}
      {...common}
      type={type}
      stroke={color}
      strokeWidth={1.5}
      strokeDasharray={dashes}
      dot={false}
      activeDot={{ r: 2 }}
      connectNulls={shape === 'line'}
    />
  );
}

/** All time charts share one cursor, and none of them animates. */
export function TimeChart({
  title,
  unit,
  points,
  series,
  legend = [],
  max,
  ticks: fewestTicks = 2,
  children,
}: Props): ReactElement {
  const ticks = fewestTicks * Math.max(1, Math.floor(innerWidth / 1100));
  const fromMs = points[0]?.atMs ?? Date.now();
  const toMs = Math.max(points.at(-1)?.atMs ?? 0, fromMs + SHORTEST_SPAN_MS);
  const spanMs = toMs - fromMs;
  const tickText = (atMs: number): string =>
    spanMs > 2 * 86_400_000 ? dateTime(atMs).slice(5, 10) : clockTime(atMs).slice(0, spanMs / ticks > 30_000 ? 5 : 8);
  const tip = ({ label }: { label?: string | number }): ReactElement | null => {
    const point = points.find(({ atMs }) => atMs === label);
    const shown = series.filter(
      ({ key, shape }) => point?.[key] != null && (point[key] !== 0 || (shape !== 'stack' && shape !== 'bar')),
    );
    return point ? (
      <div className="chart-tip">
        <span className="quiet">{clockTime(point.atMs)}</span>
        {shown.map(({ key, name, color }) => (
          <div key={key}>
            <Swatch color={color}>{name}</Swatch>
            {withUnit(point[key] as number, unit)}
          </div>
        ))}
      </div>
    ) : null;
  };
  return (
    <figure className="chart" aria-label={title}>
      <figcaption>
        <b>{title}</b>
        {legend.map(({ key, name, color }) => (
          <span key={key} className="legend">
            <Swatch color={color}>{name}</Swatch>
          </span>
        ))}
      </figcaption>
      <div className="chart-plot">
        <WhenIdle>
          <ResponsiveContainer initialDimension={{ width: 200, height: 100 }}>
            <ComposedChart
              data={points}
              syncId="time"
              syncMethod="value"
              title={title}
              margin={{ top: 6, right: 6, bottom: 0, left: 0 }}
            >
              <CartesianGrid vertical={false} stroke="var(--line)" />
              <XAxis
                {...AXIS}
                dataKey="atMs"
                type="number"
                domain={[fromMs, toMs]}
                ticks={timeTicks(fromMs, toMs, ticks)}
                tickFormatter={tickText}
                height={22}
                allowDataOverflow
              />
              <YAxis
                {...AXIS}
                width={unit.length > 2 ? 54 : 44}
                domain={[0, max ?? 'auto']}
                tickCount={3}
                allowDecimals={unit === '/s'}
                tickFormatter={(value: number) => withUnit(value, unit)}
              />
              <Tooltip content={tip} isAnimationActive={false} cursor={{ stroke: 'var(--quiet)' }} />
              {series.map(draw)}
              {children}
            </ComposedChart>
          </ResponsiveContainer>
        </WhenIdle>
      </div>
    </figure>
  );
}

const NO_POINTS: HistoryPoint[] = [];

/** The run's history, or one target's, over the range that all charts share. */
export function useHistory(target: string | null): HistoryPoint[] {
  const lastMs = useApp((state) => state.chartRangeMs);
  return useQuery('history', { target, lastMs, maxPoints: 150 }, 1000).data ?? NO_POINTS;
}
