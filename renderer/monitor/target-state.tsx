import { Check, CirclePause, CircleSlash, Clock, Gauge, type LucideIcon, MoveRight, TrendingUp } from 'lucide-react';
import type { ReactElement } from 'react';
import { totalOf, validShare } from '../../src/protocol/verdicts.ts';
import type { PaceState, TargetView } from '../../src/protocol/views.ts';
import { StateLine } from '../shared/state-line.tsx';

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

export function hasProblems({ state, verdicts }: TargetView): boolean {
  return state === 'parked' || state === 'holding' || (totalOf(verdicts) >= 10 && (validShare(verdicts) ?? 1) < 0.9);
}

export function TargetState({ target: { state, stateText, untilMs } }: { target: TargetView }): ReactElement {
  const [icon, tone] = LOOKS[state] ?? [Gauge, ''];
  return <StateLine icon={icon} tone={tone} iconTone={tone || 'quiet'} text={stateText} untilMs={untilMs} />;
}
