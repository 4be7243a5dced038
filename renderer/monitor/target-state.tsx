import { Check, CirclePause, CircleSlash, Clock, Gauge, type LucideIcon, MoveRight, TrendingUp } from 'lucide-react';
import { type ReactElement, useEffect, useState } from 'react';
import { formatDuration } from '../../src/protocol/format.ts';
import { type PaceState, type TargetView, totalOf, validShare } from '../../src/protocol/views.ts';

const LOOKS: Partial<Record<PaceState, [LucideIcon, tone: string]>> = {
  climbing: [TrendingUp, ''],
  recovering: [TrendingUp, 'warn'],
  probing: [TrendingUp, ''],
  cruising: [MoveRight, ''],
  holding: [Clock, 'warn'],
  waiting: [Clock, 'quiet'],
  capacity: [Gauge, 'warn'],
  paused: [CirclePause, 'quiet'],
  parked: [CircleSlash, 'bad'],
  capped: [Check, 'quiet'],
  idle: [Check, 'quiet'],
};

export function isTroubled({ state, verdicts }: TargetView): boolean {
  return state === 'parked' || state === 'holding' || (totalOf(verdicts) >= 10 && (validShare(verdicts) ?? 1) < 0.9);
}

export function Countdown({ untilMs }: { untilMs: number }): ReactElement {
  const [, setTicks] = useState(0);
  useEffect(() => {
    const timer = setInterval(() => setTicks((ticks) => ticks + 1), 500);
    return () => clearInterval(timer);
  }, []);
  return <span style={{ flex: 'none' }}>{formatDuration(Math.ceil((untilMs - Date.now()) / 1000) * 1000)} left</span>;
}

export function TargetState({ target: { state, stateText, untilMs } }: { target: TargetView }): ReactElement {
  const [Icon, tone] = LOOKS[state] ?? [Gauge, ''];
  return (
    <span className={`row ${tone}`} style={{ gap: 5 }} title={stateText}>
      <Icon size={13} className={tone || 'quiet'} />
      <span className="clip">
        {stateText}
        {untilMs !== null && ':'}
      </span>
      {untilMs !== null && <Countdown untilMs={untilMs} />}
    </span>
  );
}
