import { formatRate } from '../protocol/format.ts';
import type { Tuning } from '../protocol/settings.ts';
import type { PaceState } from '../protocol/views.ts';
import type { Phase } from './controller.ts';
import type { TargetHealth } from './health.ts';
import type { StatedLimits } from './stated-limits.ts';

const PHASE_TEXT: Record<Phase, string> = {
  climbing: 'Climbing: no limit found yet',
  recovering: 'Recovering after a cut',
  cruising: 'Cruising under its limit',
  probing: 'Trying above its limit',
};

interface Pace {
  health: TargetHealth;
  stated: StatedLimits;
  allowedRate: number;
  othersCeiling: number;
  isSlotBound: boolean;
}

/** Names what keeps a target that is sending from going faster. */
export function describeBottleneck(pace: Pace, { mode, maxRate, concurrency }: Tuning): [PaceState, string] {
  const { controller, latency, breaker } = pace.health;
  const { crawlDelayMs, quota } = pace.stated;
  const binds = (rate: number): boolean => rate < Infinity && rate <= pace.allowedRate * 1.001;
  if (breaker.isOpen) return ['probing', 'Probing, one request at a time'];
  if (binds(1000 / crawlDelayMs)) return ['crawl-delay', `Crawl-delay: ${crawlDelayMs / 1000} s`];
  if (binds(quota.ratePerSecond)) return ['quota', 'Spreading its stated quota'];
  if (pace.isSlotBound) return ['in-flight-cap', `At its cap of ${concurrency} in flight`];
  if (binds(pace.othersCeiling) && !binds(maxRate ?? Infinity)) return ['ceiling', 'At the ceiling of another process'];
  if (mode === 'fixed') return ['ceiling', maxRate === null ? 'Unpaced' : `Fixed at ${formatRate(maxRate)}`];
  if (binds(maxRate ?? Infinity)) return ['ceiling', 'At your ceiling'];
  if (controller.rate === Infinity) return ['ceiling', 'Unpaced'];
  if (latency.capRate <= controller.rate) return ['latency', 'Leaving a slow server room'];
  return [controller.phase, PHASE_TEXT[controller.phase]];
}
