import { distance as editDistance } from 'fastest-levenshtein';
import type { z } from 'zod';
import { boundProblem } from '../protocol/bad-input.ts';
import { UsageError } from '../protocol/errors.ts';
import { ALWAYS_SECRET } from '../protocol/headers.ts';
import type { Config, TargetOverride } from '../protocol/settings.ts';
import { configSchema, proxySchema, targetOverrideSchema, validationRuleSchema } from '../protocol/settings-schema.ts';
import { compileUrlPattern } from './pattern.ts';
import { checkProxy, readProxy } from './proxy-list.ts';
import { isRedisUrl } from './server-urls.ts';

/** Turns a key's path into the name that the user knows it by, such as a flag. */
type KeyNamer = (path: string) => string;

function nearest(typed: string, known: string[]): string | undefined {
  const plain = (word: string): string => word.toLowerCase().replace(/[-_ ]/g, '').slice(0, 60);
  const distance = (word: string): number => {
    const [a, b] = [plain(typed), plain(word)];
    return Math.min(editDistance(a, b), a.length > 3 && (a.includes(b) || b.includes(a)) ? 2.5 : Infinity);
  };
  return known
    .filter((word) => distance(word) <= Math.min(3, typed.length / 2))
    .sort((a, b) => distance(a) - distance(b))[0];
}

function unknownKey(key: string, path: PropertyKey[]): string {
  const nested = path[0] === 'proxies' ? proxySchema : targetOverrideSchema;
  const schema = path.includes('rules') ? validationRuleSchema : path.length > 0 ? nested : configSchema;
  const where = path.length > 0 ? ` in ${path.join('.')}` : '';
  if (schema === proxySchema) {
    return `A key${where} is unknown. A proxy has url, label, country and pricePerGb, and its password goes in url.`;
  }
  if (schema === configSchema && key in targetOverrideSchema.shape) {
    return `"${key}" is set for a named target: put it under targets, then the host name.`;
  }
  if (schema === targetOverrideSchema && key in configSchema.shape) {
    return `"${key}"${where} applies to the whole crawl: move it to the top level.`;
  }
  const suggestion = nearest(key, Object.keys(schema.shape));
  return `Unknown key "${key}"${where}. ${suggestion ? `Did you mean "${suggestion}"?` : 'docs/settings.md lists the keys.'}`;
}

const EXPECTED: Record<string, string> = {
  number: 'a number, with a point for decimals and no unit or thousands separator',
  int: 'a whole number',
  boolean: 'true or false',
  string: 'text',
  array: 'a list',
  object: 'a set of "key: value" lines',
  record: 'a set of "host: settings" entries',
};

const QUOTED: Record<string, RegExp> = { number: /^"\d+(\.\d+)?"$/, boolean: /^"(true|false)"$/ };

/** What was given in its place is described and not quoted wherever it might hold a secret. */
function shown({ input, path }: z.core.$ZodIssue): string {
  if (input === undefined) return 'missing';
  const isHolder = path.length === 0 || (path[0] === 'targets' && path.length <= 2);
  const mayBeSecret = path.some((key) => ['proxies', 'redis', 'headers', 'loginPassword'].includes(String(key)));
  if (input === null || path.at(-1) === 'pricePerGb' || !(isHolder || mayBeSecret)) {
    return JSON.stringify(input).slice(0, 80);
  }
  if (typeof input === 'number') return 'a number (put it in quotes if it is text)';
  return EXPECTED[Array.isArray(input) ? 'array' : typeof input] ?? 'something else';
}

function explain(issue: z.core.$ZodIssue, nameOf: KeyNamer): string[] {
  const name = nameOf(issue.path.join('.')) || 'The settings';
  const given = shown(issue);
  switch (issue.code) {
    case 'unrecognized_keys':
      return issue.keys.map((key) => unknownKey(key, issue.path));
    case 'invalid_type':
      if (QUOTED[issue.expected]?.test(given)) {
        return [`${name} is the text ${given}. Remove the quotes.`];
      }
      return [`${name} must be ${EXPECTED[issue.expected] ?? issue.expected}, but is ${given}.`];
    case 'invalid_value': {
      const suggestion = nearest(String(issue.input), issue.values.map(String));
      const hint = suggestion ? ` Did you mean "${suggestion}"?` : '';
      return [`${name} must be one of ${issue.values.join(', ')}, but is ${given}.${hint}`];
    }
    default:
      return [boundProblem(issue, name) ?? `${name} ${issue.message.replace(/^Invalid input$/, 'is not valid')}.`];
  }
}

export function targetName(key: string): string | null {
  const group = key.startsWith('*.') ? '*.' : '';
  const host = key.slice(group.length).trim();
  if (!/^(\[[\da-f:]+\]|[^\s/:*?#@]+)$/i.test(host) || !URL.parse(`http://${host}`)) return null;
  return group + new URL(`http://${host}`).hostname.replace(/\.$/, '');
}

function rateProblems(rates: TargetOverride, prefix: string, nameOf: KeyNamer): string[] {
  const ceiling = rates.maxRate ?? Infinity;
  return (['rate', 'minRate'] as const)
    .filter((key) => (rates[key] ?? 0) > ceiling)
    .map(
      (key) =>
        `${nameOf(prefix + key)} (${rates[key]}) is above ${nameOf(`${prefix}maxRate`)} (${ceiling}). Lower the one or raise the other.`,
    );
}

/** Returns the config with its target names normalised, or throws with every mistake named. */
export function checkConfig(input: unknown, nameOf: KeyNamer = (path) => path): Config {
  const problems: string[] = [];
  const parsed = configSchema.safeParse(withProxyObjects(input, nameOf, problems), { reportInput: true });
  if (!parsed.success) throw new UsageError(parsed.error.issues.flatMap((issue) => explain(issue, nameOf)).join('\n'));
  const config = checkAccess(parsed.data, nameOf, problems);
  problems.push(...rateProblems(config, '', nameOf));
  for (const key of ['include', 'exclude'] as const) {
    for (const source of config[key] ?? []) {
      try {
        compileUrlPattern(source);
      } catch (error) {
        problems.push(`${nameOf(key)}: ${(error as Error).message}`);
      }
    }
  }
  const targets = Object.entries(config.targets ?? {}).map(([key, override]): [string, TargetOverride] => {
    const name = targetName(key);
    if (name === null) {
      problems.push(
        `"${key}" under targets must be a host name, such as example.com or *.example.com, with no scheme, port or path.`,
      );
    }
    problems.push(...rateProblems(override, `targets.${key}.`, nameOf));
    return [name ?? key, override];
  });
  if (problems.length > 0) throw new UsageError(problems.join('\n'));
  return config.targets ? { ...config, targets: Object.fromEntries(targets) } : config;
}

// The checks below are on settings that may hold a secret. No message of theirs quotes a value.

/** Turns the proxies that are written as one line of text into objects. */
function withProxyObjects(input: unknown, nameOf: KeyNamer, problems: string[]): unknown {
  const given = (input as { proxies?: unknown } | null)?.proxies;
  const list = typeof given === 'string' ? [given] : given;
  if (!Array.isArray(list)) return input;
  const proxies = list.flatMap((entry: unknown, index) => {
    if (typeof entry !== 'string') return [entry];
    const proxy = readProxy(entry);
    if (!('problem' in proxy)) return [proxy];
    problems.push(`${nameOf('proxies')}, number ${index + 1}: ${proxy.problem}`);
    return [];
  });
  return { ...(input as object), proxies };
}

/** Returns the config with its proxies in the stored spelling. */
function checkAccess(config: Config, nameOf: KeyNamer, problems: string[]): Config {
  if (config.redis && !/^\$\{\w+\}$/.test(config.redis) && !isRedisUrl(config.redis)) {
    problems.push(`${nameOf('redis')} must be a URL such as redis://host:6379 or rediss://:password@host:6380/0.`);
  }
  for (const [target, { headers = {}, publicHeaders = [] }] of Object.entries(config.targets ?? {})) {
    for (const name of publicHeaders) {
      const problem = ALWAYS_SECRET.test(name) ? `${name} is always secret. Remove it.` : headerProblem(name, '');
      if (problem) problems.push(`${nameOf(`targets.${target}.publicHeaders`)}: ${problem}`);
    }
    for (const [name, value] of Object.entries(headers)) {
      const problem = headerProblem(name, value);
      if (problem) problems.push(`${nameOf(`targets.${target}.headers`)}: ${problem}`);
    }
  }
  for (const [target, { loginUrl }] of Object.entries(config.targets ?? {})) {
    const [name, url] = [nameOf(`targets.${target}.loginUrl`), URL.parse(loginUrl ?? '')];
    if (loginUrl && (!url || !/^https?:$/.test(url.protocol) || url.username || url.password))
      problems.push(`${name} must be a URL such as https://example.org/login, with no name or password in it.`);
  }
  const proxies = config.proxies?.map((given, index) => {
    const proxy = checkProxy(given);
    if (!('problem' in proxy)) return proxy;
    problems.push(`${nameOf('proxies')}, number ${index + 1}: ${proxy.problem}`);
    return given;
  });
  return proxies ? { ...config, proxies } : config;
}

/** Andante or the proxy writes these, and a wrong one would break the exchange or the archive. */
const RESERVED =
  /^(host|content-length|transfer-encoding|connection|keep-alive|upgrade|te|trailer|expect|accept-encoding|range|if-.*|proxy-.*)$/i;
/** Never quotes a value, nor a name that is not one, since either may be a secret. */
export function headerProblem(name: string, value: string): string | null {
  if (!/^[\w!#$%&'*+.^`|~-]+$/.test(name)) return "A header's name may hold only letters, digits and hyphens.";
  if (RESERVED.test(name)) return `${name} cannot be set, because Andante manages it. Remove it.`;
  return /^[\t\x20-\x7e]*$/.test(value) ? null : `The value of ${name} must be one line of ASCII text.`;
}
