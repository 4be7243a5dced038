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

interface PaceLimits {
  tuning: Tuning;
  health: TargetHealth;
  stated: StatedLimits;
  allowedRate: number;
  loadRate: number;
  othersCeiling: number;
  /** Requests have of late mostly waited for a free slot and not for the rate. */
  isSlotBound: boolean;
}

/** Names what keeps a target that is sending from going faster. */
export function describeBottleneck(limits: PaceLimits): [PaceState, string] {
  const { tuning, health, stated, allowedRate, loadRate, othersCeiling, isSlotBound } = limits;
  const { mode, maxRate, concurrency } = tuning;
  const { controller, latency, breaker } = health;
  const { crawlDelayMs, quota } = stated;
  const binds = (rate: number): boolean => rate < Infinity && rate <= allowedRate * 1.001;
  if (breaker.isOpen) return ['probing', 'Probing, one request at a time'];
  if (binds(1000 / crawlDelayMs)) return ['crawl-delay', `Crawl-delay: ${crawlDelayMs / 1000} s`];
  if (binds(quota.ratePerSecond)) return ['quota', 'Spreading its stated quota'];
  if (binds(loadRate)) return ['latency', 'Leaving a small server room'];
  if (isSlotBound) {
    const isSites = controller.connections < concurrency;
    return [
      'in-flight-cap',
      isSites ? `The site allows ${controller.connections} at once` : `At its cap of ${concurrency} in flight`,
    ];
  }
  if (binds(othersCeiling) && !binds(maxRate ?? Infinity)) return ['ceiling', 'At the ceiling of another process'];
  if (mode === 'fixed') return ['ceiling', maxRate === null ? 'Unpaced' : `Fixed at ${formatRate(maxRate)}`];
  if (binds(maxRate ?? Infinity)) return ['ceiling', 'At your ceiling'];
  if (controller.rate === Infinity) return ['ceiling', 'Unpaced'];
  if (latency.capRate <= controller.rate) return ['latency', 'Leaving a slow server room'];
  return [controller.phase, PHASE_TEXT[controller.phase]];
}
