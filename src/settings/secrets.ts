// A stored config names each secret as ${NAME}. The values live in memory and in the environment only.

import { isCredential } from '../protocol/credentials.ts';
import { UsageError } from '../protocol/errors.ts';
import { isRecord } from '../protocol/is-record.ts';
import type { Config, ProxyConfig } from '../protocol/settings.ts';
import { PROXY_VARIABLES, proxiesIn, type Variables } from './proxy-environment.ts';
import { readProxy } from './proxy-list.ts';
import { formatProxyUrl, parseProxyUrl } from './proxy-url.ts';
import { aroundPassword } from './redis-url.ts';

export type SecretValues = Record<string, string>;

const REFERENCE = /\$\{([A-Za-z_]\w*)\}/g;
const ONLY_A_REFERENCE = /^\$\{[A-Za-z_]\w*\}$/;
const LISTED_MISSING = 10;

function mapValues(record: object, change: (value: unknown, key: string) => unknown): Record<string, unknown> {
  return Object.fromEntries(Object.entries(record).map(([key, value]) => [key, change(value, key)]));
}

/**
 * Replaces each secret that is written out with a name for it, and returns the values apart.
 * The config need not have been checked: what has the wrong shape is left for the check to refuse.
 */
export function splitSecrets(config: Config): { config: Config; values: SecretValues } {
  const values: SecretValues = {};
  if (!isRecord(config)) return { config, values };
  const inUse = new Set([...JSON.stringify(config).matchAll(REFERENCE)].map(([, name]) => name));
  const named = (value: string, ...parts: (string | number)[]): string => {
    if (value === '' || ONLY_A_REFERENCE.test(value)) return value;
    const stem = ['ANDANTE', ...parts]
      .join('_')
      .toUpperCase()
      .match(/[A-Z\d]+/g)
      ?.join('_');
    let name = `${stem}`;
    for (let count = 2; inUse.has(name) || (values[name] ?? value) !== value; count++) name = `${stem}_${count}`;
    values[name] = value;
    return `\${${name}}`;
  };
  const splitProxy = (given: unknown): unknown => {
    const proxy = typeof given === 'string' ? readProxy(given) : given;
    if (!isRecord(proxy) || typeof proxy.url !== 'string') return given;
    const address = parseProxyUrl(proxy.url);
    if ('problem' in address) return given;
    const { host, port, user, password } = address;
    // Some gateways take an API key as the user name, with no password.
    const hidden = password
      ? { password: named(password, 'proxy', host, port, user) }
      : { user: named(user, 'proxy', host, port) };
    return { ...proxy, url: formatProxyUrl({ ...address, ...hidden }) };
  };
  const splitTarget = (override: unknown, target: string): unknown => {
    if (!isRecord(override) || !isRecord(override.headers)) return override;
    const headers = mapValues(override.headers, (value, name) =>
      typeof value === 'string' && isCredential(name, value) && value.search(REFERENCE) < 0
        ? named(value, 'header', target, name)
        : value,
    );
    return { ...override, headers };
  };
  const split: Record<string, unknown> = { ...config };
  const redis = typeof config.redis === 'string' ? aroundPassword(config.redis) : null;
  if (redis)
    split.redis = redis.before + named(redis.password, 'redis', redis.after.replace(/[/?].*/, '')) + redis.after;
  if (Array.isArray(config.proxies)) split.proxies = config.proxies.map(splitProxy);
  if (isRecord(config.targets)) split.targets = mapValues(config.targets, splitTarget);
  return { config: split, values };
}

function usesOf({ redis, proxies = [], targets = {} }: Config): { text: string; purpose: string }[] {
  return [
    { text: redis ?? '', purpose: 'the password of Redis' },
    ...proxies.map(({ url, label }) => ({
      text: url,
      purpose: `the password of proxy ${label ?? url.slice(url.lastIndexOf('@') + 1)}`,
    })),
    ...Object.entries(targets).flatMap(([target, { headers = {} }]) =>
      Object.entries(headers).map(([name, text]) => ({ text, purpose: `the ${name} header for ${target}` })),
    ),
  ];
}

/** The values of the secrets that one engine knows. */
export class Secrets {
  private readonly values = new Map<string, string>();
  private fromProxyVariables: ReturnType<typeof splitSecrets>[] | null = null;

  constructor(readonly environment: Variables = process.env) {}

  provide(values: SecretValues): void {
    for (const [name, value] of Object.entries(values)) this.values.set(name, value);
  }

  /** For a trial, whose half-typed passwords must not replace those of a running crawl. */
  copy(): Secrets {
    const copy = new Secrets(this.environment);
    copy.provide(Object.fromEntries(this.values));
    return copy;
  }

  /** Takes the values out of a config, which is then safe to store. */
  keep(config: Config): Config {
    const split = splitSecrets(config);
    this.provide(split.values);
    return split.config;
  }

  /** The names that this config uses and that have no value, each with what it is for. */
  missing(config: Config): { name: string; purpose: string }[] {
    const uses = usesOf(config).flatMap(({ text, purpose }) =>
      [...text.matchAll(REFERENCE)].map(([, name = '']) => ({ name, purpose })),
    );
    return [...new Map(uses.map((use) => [use.name, use])).values()].filter(({ name }) => !this.lookUp(name));
  }

  /** Throws unless every secret that the config names has a value. */
  require(config: Config): void {
    const lines = this.missing(config).map(({ name, purpose }) => `  ${name}: ${purpose}`);
    if (lines.length === 0) return;
    const more = lines.length > LISTED_MISSING ? [`  and ${lines.length - LISTED_MISSING} more`] : [];
    throw new UsageError(
      [
        'This run needs secrets, whose values are never stored:',
        ...lines.slice(0, LISTED_MISSING),
        ...more,
        'Set these environment variables, or give the same --proxy, --proxies, --header, --redis or --config again.',
        'In the window, choose Enter secrets.',
      ].join('\n'),
    );
  }

  /** A URL with its secrets filled in, escaped so that it parses. */
  reveal(url: string): string {
    return ONLY_A_REFERENCE.test(url) ? this.fill(url) : this.fill(url, encodeURIComponent);
  }

  /** Text with its secrets filled in as they are. */
  fill(text: string, escaped = (value: string): string => value): string {
    return text.replace(REFERENCE, (reference, name: string) => {
      const value = this.lookUp(name);
      return value === undefined ? reference : escaped(value);
    });
  }

  /** The environment variable that lists just these proxies, if one does. */
  variableWith(proxies: ProxyConfig[]): string | undefined {
    const listed = JSON.stringify(proxies.map(({ url }) => url));
    const matches = ({ config }: { config: Config }): boolean =>
      JSON.stringify(config.proxies?.map(({ url }) => url)) === listed;
    return PROXY_VARIABLES[this.proxyVariables().findIndex(matches)];
  }

  private proxyVariables(): ReturnType<typeof splitSecrets>[] {
    this.fromProxyVariables ??= PROXY_VARIABLES.map((name) =>
      splitSecrets({ proxies: proxiesIn(this.environment, name).proxies }),
    );
    return this.fromProxyVariables;
  }

  /** A run whose proxies came from the environment finds their passwords there again. */
  private lookUp(name: string): string | undefined {
    const sources = [this.environment, ...this.proxyVariables().map(({ values }) => values)];
    return this.values.get(name) ?? sources.find((source) => Object.hasOwn(source, name))?.[name];
  }
}
