import { saveConfig } from '../collection/runs.ts';
import { formatRate } from '../protocol/format.ts';
import type { Config } from '../protocol/settings.ts';
import { overrideOf } from '../settings/resolve.ts';
import { sendBackEmptyPages } from './fetch-again.ts';
import { requestReview } from './rule-review.ts';
import type { Run } from './run.ts';

const RATE_NAMES: Record<string, string> = { maxRate: 'the ceiling', minRate: 'the floor', rate: 'the starting rate' };

function phrase(key: string, value: unknown): string {
  if (key === 'paused') return value ? 'paused it' : 'resumed it';
  if (key === 'mode') return `switched to ${value} pace`;
  if (key === 'concurrency') return `set the in-flight cap to ${value}`;
  if (key in RATE_NAMES && value !== undefined)
    return `set ${RATE_NAMES[key]} to ${formatRate(value as number | null)}`;
  if (key === 'proxies' && Array.isArray(value)) return `changed the proxies (now ${value.length})`;
  if (key === 'redis' && value) return 'set redis';
  if (value === undefined) return `reset ${key}`;
  return typeof value === 'object' && value !== null ? `changed ${key}` : `set ${key} to ${value ?? 'none'}`;
}

/** A sentence for the decision log, or null when nothing differs. */
function describeChange(before: object, after: object): string | null {
  const [old, now] = [before as Record<string, unknown>, after as Record<string, unknown>];
  const keys = [...new Set([...Object.keys(old), ...Object.keys(now)])];
  const changed = keys.filter((key) => key !== 'targets' && JSON.stringify(old[key]) !== JSON.stringify(now[key]));
  return changed.length > 0 ? `You ${changed.map((key) => phrase(key, now[key])).join(' and ')}.` : null;
}

/** Saves, applies and logs new settings. Returns the targets whose own overrides changed. */
export function applyConfig(
  { collection, record, settings, limiter, queues, statistics, log, clock }: Omit<Run, 'secrets' | 'exitStatistics'>,
  config: Config,
): string[] {
  const { config: before, current: beforeSettings } = settings;
  settings.replace(config);
  limiter.retune(clock.nowMs());
  collection.db.durably(() => {
    saveConfig(collection.db, record.id, config);
    queues.applySettings(beforeSettings);
    // A fleet's pages are spread over its workers, whose queues are in Redis.
    if (queues.membership) return;
    requestReview({ collection, record, settings }, beforeSettings);
    sendBackEmptyPages({ queues, statistics }, beforeSettings);
  });
  const text = describeChange(before, config);
  if (text) log.note('user', text);
  if (before.proxies?.length && !config.proxies?.length)
    log.note('warning', "You removed the last proxy. Requests now go direct, from this machine's own address.");
  const changed: string[] = [];
  for (const target of new Set([...Object.keys(before.targets ?? {}), ...Object.keys(config.targets ?? {})])) {
    const [old, now] = [overrideOf(beforeSettings, target), overrideOf(settings.current, target)];
    const targetText = describeChange(old, now);
    if (!targetText) continue;
    changed.push(target);
    log.note('user', targetText, target);
    if (Boolean(old.ignoreRobots) === Boolean(now.ignoreRobots)) continue;
    const seconds = now.ignoreRobots ? 0 : queues.robots.crawlDelaySeconds(target);
    limiter.apply({ type: 'crawl-delay', target, seconds }, clock.nowMs());
  }
  return changed;
}
