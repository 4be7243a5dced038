import type { Config } from '../../protocol/settings.ts';

/** These describe one machine, so each worker has its own. All other settings are the fleet's. */
export const OWN_KEYS = new Set<string>([
  'redis',
  'proxies',
  'caFile',
  'browser',
  'duration',
  'maxSockets',
  'warcSize',
  'warcAgeSeconds',
  'minFreeBytes',
] satisfies (keyof Config)[]);

const pick = (config: Config, isWanted: (key: keyof Config) => boolean): Config =>
  Object.fromEntries(Object.entries(config).filter(([key]) => isWanted(key as keyof Config)));

/** Proxies are the fleet's too, so that a worker that names none does not go direct. */
export function fleetSettings(given: Config): Config {
  return pick(given, (key) => key === 'proxies' || !OWN_KEYS.has(key));
}

/**
 * A worker that is started again with the flags of before must not undo what has been tuned since. So only what
 * differs from `givenBefore` counts: as its own settings, or as changes for the whole fleet.
 */
export function sortSettings(given: Config, givenBefore: Config): { own: Config; changes: Config } {
  const news = pick(given, (key) => JSON.stringify(given[key]) !== JSON.stringify(givenBefore[key]));
  return { own: pick(news, (key) => OWN_KEYS.has(key)), changes: pick(news, (key) => !OWN_KEYS.has(key)) };
}
