import { Check, CircleDashed, CircleMinus, Clock } from 'lucide-react';
import type { ReactElement, ReactNode } from 'react';
import type { ExitView } from '../../src/protocol/exits.ts';
import { formatBytes, formatCost, formatCount, formatShare, plural } from '../../src/protocol/format.ts';
import { totalOf, validShare } from '../../src/protocol/verdicts.ts';
import { StateLine } from '../shared/state-line.tsx';

const LOOKS = {
  untried: [CircleDashed, 'quiet'],
  healthy: [Check, ''],
  resting: [Clock, 'bad'],
  removed: [CircleMinus, 'quiet'],
} as const;

/** 2 while it rests for all targets, and 1 while it rests for some. */
export const restLevel = ({ state, restingFor }: ExitView): number =>
  state === 'resting' ? 2 : Math.min(1, restingFor.length);

function Health({ exit }: { exit: ExitView }): ReactElement {
  const { state, stateText, untilMs, restingFor } = exit;
  const first = state === 'resting' ? undefined : restingFor[0];
  const [icon, tone] = first ? [Clock, 'warn'] : LOOKS[state];
  const text = first
    ? `Resting for ${restingFor.length > 1 ? plural(restingFor.length, 'target') : first.target}`
    : stateText;
  const endMs = first && restingFor.length === 1 ? first.untilMs : untilMs;
  return <StateLine icon={icon} tone={tone} text={text} untilMs={endMs} />;
}

export interface ExitColumn {
  title: string;
  width: string;
  isNumber?: boolean;
  sortValue(exit: ExitView): string | number;
  show(exit: ExitView): ReactNode;
}

const words = (title: string, width: string, of: (exit: ExitView) => string | null): ExitColumn => ({
  title,
  width,
  sortValue: (exit) => of(exit) ?? '',
  show: (exit) => <span title={of(exit) ?? undefined}>{of(exit) ?? '–'}</span>,
});

const figure = (
  title: string,
  widthPx: number,
  of: (exit: ExitView) => number | null,
  format: (value: number) => string,
): ExitColumn => ({
  title,
  width: `${widthPx}px`,
  isNumber: true,
  sortValue: (exit) => of(exit) ?? -1,
  show(exit) {
    const value = of(exit);
    return value === null ? '–' : format(value);
  },
});

export const EXIT_COLUMNS: ExitColumn[] = [
  words('Exit', 'minmax(90px, 1fr)', ({ label }) => label),
  words('Country', '56px', ({ country }) => country),
  words('Address', 'minmax(96px, 1.3fr)', ({ address }) => address || null),
  {
    title: 'Health',
    width: 'minmax(140px, 2.4fr)',
    sortValue: (exit) => -restLevel(exit),
    show: (exit) => <Health exit={exit} />,
  },
  figure(
    'Latency',
    60,
    ({ latencyMs }) => latencyMs,
    (latencyMs) => `${formatCount(Math.round(latencyMs))} ms`,
  ),
  figure('Valid', 48, ({ verdicts }) => validShare(verdicts), formatShare),
  figure('Requests', 66, ({ verdicts }) => totalOf(verdicts), formatCount),
  figure('Failures', 60, ({ failures }) => failures, formatCount),
  figure('Traffic', 60, ({ bytes }) => bytes, formatBytes),
  figure('Cost', 62, ({ cost }) => cost, formatCost),
];
