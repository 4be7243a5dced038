import type { ExitTally } from '../../collection/runs.ts';
import type { Run } from '../../crawl/run.ts';
import type { Exit } from '../../pacing/exits/exit.ts';
import type { ExitLimiter } from '../../pacing/exits/exit-limiter.ts';
import type { ExitView } from '../../protocol/exits.ts';
import { formatRate } from '../../protocol/format.ts';
import { costOf } from '../../protocol/status.ts';
import { totalOf } from '../../protocol/verdicts.ts';
import type { TargetView } from '../../protocol/views.ts';

const REMOVED = { state: 'removed', stateText: 'No longer in use', untilMs: null } as const;

function healthOf(
  tally: ExitTally,
  exit: Exit | undefined,
  nowMs: number,
): Pick<ExitView, 'state' | 'stateText' | 'untilMs'> {
  if (exit && exit.failures > 0) {
    return { state: 'resting', stateText: exit.cause, untilMs: exit.restsUntilMs > nowMs ? exit.restsUntilMs : null };
  }
  const { verdicts, failures, downCause } = tally;
  if (downCause !== undefined && (exit?.answeredAtMs ?? -Infinity) === -Infinity)
    return { state: 'resting', stateText: `Down when last tried: ${downCause}`, untilMs: null };
  // An ended run has no rests to show.
  if (!exit && verdicts.blocked > 0 && verdicts.ok === 0) {
    return { state: 'resting', stateText: 'Only blocks came back', untilMs: null };
  }
  if (totalOf(verdicts) > verdicts['network-error']) return { state: 'healthy', stateText: 'Healthy', untilMs: null };
  if (failures > 0) return { state: 'resting', stateText: 'No request has got through', untilMs: null };
  return {
    state: 'untried',
    stateText: totalOf(verdicts) > 0 ? 'No site has answered yet' : 'Not used yet',
    untilMs: null,
  };
}

/** `limiter` is null for a run that has ended. */
export function exitViews(
  { exitStatistics, statistics, clock }: Pick<Run, 'exitStatistics' | 'statistics' | 'clock'>,
  limiter: ExitLimiter | null,
): ExitView[] {
  const nowMs = clock.nowMs();
  const exits = new Map(limiter?.exits.map((exit) => [exit.label, exit]));
  const rests = new Map<string, ExitView['restingFor']>();
  for (const { exit, ...rest } of limiter?.rests(nowMs) ?? []) {
    if (!rests.get(exit.label)?.push(rest)) rests.set(exit.label, [rest]);
  }
  const removed = new Map(exitStatistics.removed);
  return [...exitStatistics.current, ...removed].map(([label, tally]) => {
    const { country, address, latencyMs, verdicts, failures, bytes } = tally;
    const exit = exits.get(label);
    return {
      label,
      country,
      address,
      latencyMs,
      failures,
      bytes,
      verdicts: { ...verdicts },
      cost: costOf(tally),
      ...(removed.has(label) ? REMOVED : healthOf(tally, exit, nowMs)),
      inFlight: exit?.proxy ? exit.inFlight : exit ? statistics.whole.inFlight : 0,
      restingFor: rests.get(label) ?? [],
    };
  });
}

/** What the exits do to a target's pace, when it is they that bind. */
export function statusByExits(
  limiter: ExitLimiter,
  target: string,
  nowMs: number,
): Pick<TargetView, 'state' | 'stateText' | 'untilMs'> | null {
  const exits = limiter.stateOf(target);
  if (!exits) return null;
  const untilMs = exits.availableAtMs(limiter.exits, nowMs);
  if (untilMs > nowMs) return { state: 'holding', stateText: 'Waiting for an exit', untilMs };
  const { intervalMs, sticky } = exits.rules;
  if (!exits.waitsForExit || intervalMs === 0) return null;
  const rate = formatRate(1000 / intervalMs);
  return {
    state: 'ceiling',
    stateText: sticky ? `Sticky session at ${rate}` : `At ${rate} for each exit`,
    untilMs: null,
  };
}
