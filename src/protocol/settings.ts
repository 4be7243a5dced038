// The settings' types and defaults. Their schemas are apart, since a command that only reads would spend 50 ms on zod.
import type { PresetName, Settings } from './settings-schema.ts';

export type {
  Config,
  PresetName,
  ProxyConfig,
  Settings,
  TargetOverride,
  TargetSettings,
  Tuning,
  ValidationRule,
} from './settings-schema.ts';

export const PASSWORD_VARIABLE = 'ANDANTE_LOGIN_PASSWORD';

/** The settings that pace a target. */
export const PACE_KEYS = [
  'rate',
  'minRate',
  'maxRate',
  'concurrency',
  'burst',
  'mode',
  'refusalBudget',
  'hourlyBudget',
  'dailyBudget',
  'maxWaitSeconds',
  'patienceSeconds',
] as const;
/** The settings that a target inherits from the crawl. */
export const INHERITED_KEYS = [
  ...PACE_KEYS,
  'exitRate',
  'stickySeconds',
  'stickyRequests',
  'maxTargetPages',
  'maxTargetBytes',
  'render',
  'rules',
] as const;

type Preset = Pick<Settings, 'rate' | 'minRate' | 'maxRate' | 'concurrency' | 'burst' | 'refusalBudget'>;

export const PRESETS: Record<PresetName, Preset> = {
  gentle: { rate: 0.5, minRate: 0.05, maxRate: 1, concurrency: 1, burst: 1, refusalBudget: 4 },
  standard: { rate: 1, minRate: 0.2, maxRate: 10, concurrency: 4, burst: 2, refusalBudget: 4 },
  'own-site': { rate: null, minRate: 1, maxRate: null, concurrency: 16, burst: 16, refusalBudget: null },
};

const MIB = 1024 * 1024;

export function defaultSettings(preset: PresetName = 'standard'): Settings {
  return {
    seeds: [],
    preset,
    ...PRESETS[preset],
    mode: 'adaptive',
    hourlyBudget: null,
    dailyBudget: null,
    maxWaitSeconds: 3600,
    patienceSeconds: 1800,
    exitRate: null,
    stickySeconds: null,
    stickyRequests: null,
    maxTargetPages: null,
    maxTargetBytes: null,
    render: 'never',
    rules: [],
    scope: 'host',
    order: 'bfs',
    maxPages: null,
    maxDepth: null,
    duration: null,
    include: [],
    exclude: [],
    requisites: true,
    sitemaps: false,
    checkLinks: false,
    stripTracking: true,
    holdTraps: true,
    everything: false,
    families: {},
    obeyNofollow: false,
    allowPrivate: false,
    userAgent: null,
    contact: null,
    operator: null,
    cookies: true,
    caFile: null,
    proxies: [],
    pricePerGb: null,
    maxSpend: null,
    redis: null,
    browser: null,
    renderSeconds: 30,
    maxScrolls: 200,
    maxPageRequests: 1000,
    maxAttempts: 3,
    maxRedirects: 20,
    maxSockets: 256,
    connectTimeoutSeconds: 15,
    headerTimeoutSeconds: 30,
    stallTimeoutSeconds: 30,
    totalTimeoutSeconds: 3600,
    streamTimeoutSeconds: 30,
    maxBodyBytes: 10_000_000_000,
    maxDecodedBytes: 64 * MIB,
    maxParseBytes: 32 * MIB,
    maxHeaderBytes: 256 * 1024,
    maxUrlLength: 8192,
    maxLinksPerPage: 200_000,
    maxPlaylistBytes: 500_000_000,
    maxSitemapBytes: 64 * MIB,
    maxSitemapDepth: 5,
    warcSize: 1_000_000_000,
    warcAgeSeconds: 86_400,
    minFreeBytes: 200_000_000,
    targets: {},
  };
}

/** 10.000 is ten to some and ten thousand to others. Rates and prices are exempt, since they often have decimals. */
export function thousandsDoubt(key: string, typed: string): string | undefined {
  if (/rate$|^price|^version$/i.test(key) || !/^[1-9]\d{0,2}\.\d\d0$/.test(typed)) return undefined;
  return `${typed} could mean ${Number(typed)} or ${typed.replace('.', '')}. Write the one that you mean.`;
}
