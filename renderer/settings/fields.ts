import { z } from 'zod';
import type { ProxyConfig, Settings, TargetOverride } from '../../src/protocol/settings.ts';
import { configSchema, targetOverrideSchema } from '../../src/protocol/settings-schema.ts';

type Key = Exclude<keyof Settings, 'seeds' | 'targets' | 'families'>;

/** Typed so that a new setting cannot be left off the screen. */
const LABELS: Record<Key | keyof TargetOverride, [group: string, label: string]> = {
  preset: ['Pace', 'Preset'],
  mode: ['Pace', 'Mode'],
  rate: ['Pace', 'Starting rate'],
  minRate: ['Pace', 'Floor'],
  maxRate: ['Pace', 'Ceiling'],
  concurrency: ['Pace', 'In-flight cap'],
  burst: ['Pace', 'Burst'],
  refusalBudget: ['Pace', 'Refusal budget'],
  hourlyBudget: ['Pace', 'Hourly budget'],
  dailyBudget: ['Pace', 'Daily budget'],
  maxWaitSeconds: ['Pace', 'Longest wait'],
  patienceSeconds: ['Pace', 'Patience'],
  scope: ['Scope', 'Scope'],
  order: ['Scope', 'Order'],
  maxPages: ['Scope', 'Page limit'],
  maxDepth: ['Scope', 'Depth limit'],
  duration: ['Scope', 'Time limit'],
  maxTargetPages: ['Scope', 'Pages per target'],
  maxTargetBytes: ['Scope', 'Bytes per target'],
  include: ['Scope', 'Include'],
  exclude: ['Scope', 'Exclude'],
  requisites: ['Scope', 'Requisites'],
  sitemaps: ['Scope', 'Sitemaps'],
  checkLinks: ['Scope', 'Check off-site links'],
  stripTracking: ['Scope', 'Strip tracking'],
  holdTraps: ['Scope', 'Hold back traps'],
  everything: ['Scope', 'Fetch everything'],
  obeyNofollow: ['Scope', 'Obey nofollow'],
  allowPrivate: ['Scope', 'Private addresses'],
  render: ['Browser', 'Render pages'],
  browser: ['Browser', 'Program'],
  renderSeconds: ['Browser', 'Time for a page'],
  maxScrolls: ['Browser', 'Screens to scroll'],
  maxPageRequests: ['Browser', 'Requests per page'],
  rules: ['Validation', 'Rules for all targets'],
  contact: ['Identity', 'Contact'],
  operator: ['Identity', 'Operator'],
  userAgent: ['Identity', 'User-Agent'],
  proxies: ['Exits', 'Proxies'],
  exitRate: ['Exits', 'Ceiling per exit'],
  stickySeconds: ['Exits', 'Sticky for'],
  stickyRequests: ['Exits', 'Sticky requests'],
  pricePerGb: ['Exits', 'Price per GB'],
  maxSpend: ['Exits', 'Spending cap'],
  redis: ['Shared budget', 'Redis'],
  cookies: ['Network', 'Cookies'],
  caFile: ['Network', 'Extra authorities'],
  maxAttempts: ['Network', 'Attempts'],
  maxRedirects: ['Network', 'Redirects'],
  maxSockets: ['Network', 'Sockets'],
  connectTimeoutSeconds: ['Network', 'Connect time-out'],
  headerTimeoutSeconds: ['Network', 'Header time-out'],
  stallTimeoutSeconds: ['Network', 'Stall time-out'],
  totalTimeoutSeconds: ['Network', 'Total time-out'],
  streamTimeoutSeconds: ['Network', 'Stream time-out'],
  maxBodyBytes: ['Size limits', 'Body'],
  maxDecodedBytes: ['Size limits', 'Decoded body'],
  maxParseBytes: ['Size limits', 'Parsed part'],
  maxHeaderBytes: ['Size limits', 'Response head'],
  maxUrlLength: ['Size limits', 'URL length'],
  maxLinksPerPage: ['Size limits', 'Links per page'],
  maxPlaylistBytes: ['Size limits', 'One stream'],
  maxSitemapBytes: ['Size limits', 'Sitemap'],
  maxSitemapDepth: ['Size limits', 'Sitemap depth'],
  warcSize: ['Storage', 'WARC file size'],
  warcAgeSeconds: ['Storage', 'WARC file age'],
  minFreeBytes: ['Storage', 'Free space'],
  paused: ['Target', 'Paused'],
  ignoreRobots: ['Target', 'Ignore robots.txt'],
  headers: ['Target', 'Headers'],
  publicHeaders: ['Target', 'Not secret'],
  cookiesFile: ['Target', 'Cookies file'],
  loginUrl: ['Target', 'Login page'],
  loginUser: ['Target', 'User name'],
  loginPassword: ['Target', 'Password'],
  insecureTls: ['Target', 'Accept invalid TLS'],
};

export interface SettingField {
  key: string;
  group: string;
  label: string;
  help: string;
  kind: 'number' | 'text' | 'switch' | 'choice' | 'lines' | 'rules' | 'proxies' | 'headers' | 'address';
  choices: string[];
  isNullable: boolean;
  unit: string;
  /** It is read once, when a run starts or resumes. */
  needsRestart: boolean;
}

const SPECIAL_KINDS: Record<string, SettingField['kind']> = {
  rules: 'rules',
  proxies: 'proxies',
  headers: 'headers',
  redis: 'address',
};
const READ_ONCE = ['caFile', 'redis'];
const SESSION_KEYS = ['headers', 'publicHeaders', 'cookiesFile', 'stickySeconds', 'stickyRequests', 'exitRate'];

function unitOf(key: string): string {
  if (/^rate$|Rate$/.test(key)) return '/s';
  if (/Seconds$|^duration$/.test(key)) return 's';
  return /Bytes$|^warcSize$/.test(key) ? 'bytes' : '';
}

function fieldsOf(shape: Record<string, z.ZodOptional<z.ZodType>>): SettingField[] {
  return Object.entries(LABELS).flatMap(([key, [group, label]]) => {
    const declared = shape[key]?.unwrap();
    if (!declared) return [];
    const type = declared instanceof z.ZodNullable ? (declared.unwrap() as z.ZodType) : declared;
    const kinds: Record<string, SettingField['kind']> = {
      number: 'number',
      boolean: 'switch',
      enum: 'choice',
      array: 'lines',
    };
    const choices = type instanceof z.ZodEnum ? type.options.map(String) : [];
    const facts = {
      kind: SPECIAL_KINDS[key] ?? kinds[type.type] ?? 'text',
      choices,
      isNullable: type !== declared,
      unit: unitOf(key),
    };
    return [{ key, group, label, help: declared.description ?? '', ...facts, needsRestart: READ_ONCE.includes(key) }];
  });
}

export function withValue<Values extends object>(values: Values, key: string, value: unknown): Values {
  const { [key]: _old, ...rest } = values as Record<string, unknown>;
  return (value === undefined ? rest : { ...rest, [key]: value }) as Values;
}

export const CONFIG_FIELDS = fieldsOf(configSchema.shape);
const TARGET_FIELDS = fieldsOf(targetOverrideSchema.shape);
export const TUNING_FIELDS = TARGET_FIELDS.filter(
  ({ key }) => !['rules', 'paused', ...SESSION_KEYS].includes(key) && !key.startsWith('login'),
);
/** How Andante appears to one target. */
export const SESSION_FIELDS = SESSION_KEYS.flatMap((key) => TARGET_FIELDS.filter((field) => field.key === key));

/** Without the user name and password. */
export function addressOf({ url }: ProxyConfig): string {
  return url.replace(/^(\w+:\/\/)?.*@/, '$1');
}
