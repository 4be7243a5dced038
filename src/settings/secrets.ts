// A stored config names each secret as ${NAME}. The values live in memory and in the environment only.

import { existsSync, realpathSync } from 'node:fs';
import { basename, dirname, join, resolve } from 'node:path';
import { UsageError } from '../protocol/errors.ts';
import { ALWAYS_SECRET, isSecretHeader } from '../protocol/headers.ts';
import { isRecord, valueAt } from '../protocol/patch.ts';
import type { Settings } from '../protocol/settings.ts';
import { type Config, PASSWORD_VARIABLE, type ProxyConfig, type TargetOverride } from '../protocol/settings.ts';
import { PROXY_VARIABLES, proxiesIn, type Variables } from './proxy-environment.ts';
import { readProxy } from './proxy-list.ts';
import { overrideOf } from './resolve.ts';
import { formatProxyUrl, parseProxyUrl, splitAtPassword } from './server-urls.ts';

export type SecretValues = Record<string, string>;

const REFERENCE = /\$\{([A-Za-z_]\w*)\}/g;
const ONLY_A_REFERENCE = /^\$\{[A-Za-z_]\w*\}$/;
const LISTED_MISSING = 10;

/** The name of the secret that a target signs in with, as `${NAME}`. */
export const passwordOf = ({ loginPassword }: TargetOverride): string => loginPassword ?? `\${${PASSWORD_VARIABLE}}`;

function mapValues(record: object, change: (value: unknown, key: string) => unknown): Record<string, unknown> {
  return Object.fromEntries(Object.entries(record).map(([key, value]) => [key, change(value, key)]));
}

export function secretNamesIn(config: object): Set<string> {
  return new Set([...JSON.stringify(config).matchAll(REFERENCE)].map(([, name = '']) => name));
}

/** A generated name is made from a host, so it says nothing of whose secret it is. */
const isGeneratedName = (name: string): boolean => /^ANDANTE_(HEADER|PROXY|REDIS|PASSWORD)_/.test(name);

interface Naming {
  /**
   * The settings that are stored already. Release 1 stored headers of unknown names in clear. Such a one stays as it
   * is, since that may be the only copy, and the run could not be resumed without it.
   */
  stored?: Config;
  /** Whether a name must not be given to this value. */
  isTaken?(name: string, value: string): boolean;
  prefix?: string;
}

/**
 * Replaces each secret that is written out with a name for it, and returns the values apart.
 * The config need not have been checked: what has the wrong shape is left for the check to refuse.
 */
export function splitSecrets(
  config: Config,
  { stored, isTaken, prefix = 'ANDANTE' }: Naming = {},
): { config: Config; values: SecretValues } {
  const values: SecretValues = {};
  if (!isRecord(config)) return { config, values };
  const inUse = secretNamesIn(config);
  const isFree = (name: string, value: string): boolean =>
    !inUse.has(name) && (values[name] ?? value) === value && !isTaken?.(name, value);
  const named = (value: string, ...parts: (string | number)[]): string => {
    if (value === '' || ONLY_A_REFERENCE.test(value)) return value;
    const stem = [prefix, ...parts]
      .join('_')
      .toUpperCase()
      .match(/[A-Z\d]+/g)
      ?.join('_');
    let name = `${stem}`;
    for (let count = 2; !isFree(name, value); count++) name = `${stem}_${count}`;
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
  const splitTarget = (given: unknown, target: string): unknown => {
    if (!isRecord(given)) return given;
    const { loginPassword: password } = given;
    const override =
      typeof password === 'string' ? { ...given, loginPassword: named(password, 'password', target) } : given;
    if (!isRecord(override.headers)) return override;
    const marked = [override.publicHeaders].flat().map(String);
    const headers = mapValues(override.headers, (value, name) => {
      const staysAsItIs =
        typeof value !== 'string' ||
        !isSecretHeader(name, value, marked) ||
        value.search(REFERENCE) >= 0 ||
        (value === valueAt(stored, ['targets', target, 'headers', name]) &&
          isSecretHeader(name, value, stored?.targets?.[target]?.publicHeaders));
      return staysAsItIs ? value : named(value, 'header', target, name);
    });
    return { ...override, headers };
  };
  const split: Record<string, unknown> = { ...config };
  const redis = typeof config.redis === 'string' ? splitAtPassword(config.redis) : null;
  if (redis)
    split.redis = redis.before + named(redis.password, 'redis', redis.after.replace(/[/?].*/, '')) + redis.after;
  if (Array.isArray(config.proxies)) split.proxies = config.proxies.map(splitProxy);
  if (isRecord(config.targets)) split.targets = mapValues(config.targets, splitTarget);
  return { config: split, values };
}

function secretUsesOf({ redis, proxies = [], targets = {} }: Config): { text: string; purpose: string }[] {
  return [
    { text: redis ?? '', purpose: 'the password of Redis' },
    ...proxies.map(({ url, label }) => ({
      text: url,
      purpose: `the password of proxy ${label ?? url.slice(url.lastIndexOf('@') + 1)}`,
    })),
    ...Object.entries(targets).flatMap(([target, { headers = {} }]) =>
      Object.entries(headers).map(([name, text]) => ({ text, purpose: `the ${name} header for ${target}` })),
    ),
    ...Object.entries(targets)
      .filter(([, { loginUrl, loginUser }]) => loginUrl && loginUser)
      .map(([target, own]) => ({ text: passwordOf(own), purpose: `the password of ${own.loginUser} on ${target}` })),
  ];
}

/** The values of the secrets that one collection knows. */
export class Secrets {
  private ownCookieKey: Uint8Array | null = null;
  private values = new Map<string, string>();
  private fromProxyVariables: ReturnType<typeof splitSecrets>[] | null = null;

  constructor(
    readonly environment: Variables = process.env,
    private readonly parent?: Secrets,
  ) {}

  /** What the stored cookies are encrypted with. Only the app, which has a keychain, gives one. */
  get cookieKey(): Uint8Array | null {
    return this.parent?.cookieKey ?? this.ownCookieKey;
  }

  set cookieKey(key: Uint8Array | null) {
    this.ownCookieKey = key;
  }

  provide(values: SecretValues): void {
    for (const [name, value] of Object.entries(values)) this.values.set(name, value);
  }

  /** A store that inherits these values, and whose own values do not reach this one. */
  child(): Secrets {
    return new Secrets(this.environment, this);
  }

  /** Takes the values out of a config, which is then safe to store. They replace any of the same name. */
  extract(config: Config, stored?: Config, isTaken?: Naming['isTaken']): Config {
    const split = splitSecrets(config, { stored, isTaken });
    this.provide(split.values);
    return split.config;
  }

  /** As `extract`, but a new value gets a new name. So it is not sent until the edit is applied, nor after its Undo. */
  extractEdited(config: Config, stored: Config): Config {
    const inForce = secretNamesIn(stored);
    return this.extract(config, stored, (name, value) => {
      const known = this.lookUp(name);
      return known === undefined ? inForce.has(name) : known !== value;
    });
  }

  /** If `work` fails, the values are as they were before it. */
  async atomically<Result>(work: () => Promise<Result>): Promise<Result> {
    const before = new Map(this.values);
    try {
      return await work();
    } catch (error) {
      this.values = before;
      throw error;
    }
  }

  /** The values that this config names, but for those that come from the environment. */
  valuesFor(config: object): SecretValues {
    const values: SecretValues = {};
    for (const name of secretNamesIn(config)) {
      const value = this.provided(name);
      if (value !== undefined && value !== this.inEnvironment(name)) values[name] = value;
    }
    return values;
  }

  /** The names that this config uses and that have no value, each with what it is for. */
  missing(config: Config): { name: string; purpose: string }[] {
    const uses = secretUsesOf(config).flatMap(({ text, purpose }) =>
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
      ].join('\n'),
    );
  }

  /** The config with values in place of the names that `extract` made up. */
  writtenOut(config: Config): Config {
    const written = (value: unknown, key: string): unknown => {
      if (Array.isArray(value)) return value.map((item) => written(item, key));
      if (isRecord(value)) return mapValues(value, written);
      if (typeof value !== 'string' || ![...value.matchAll(REFERENCE)].some(([, name = '']) => isGeneratedName(name)))
        return value;
      return key === 'url' || key === 'redis' ? this.reveal(value) : this.fill(value);
    };
    return mapValues(config, written);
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

  private provided(name: string): string | undefined {
    return this.values.get(name) ?? this.parent?.provided(name);
  }

  /** A run whose proxies came from the environment finds their passwords there again. */
  private inEnvironment(name: string): string | undefined {
    const sources = [this.environment, ...this.proxyVariables().map(({ values }) => values)];
    return sources.find((source) => Object.hasOwn(source, name))?.[name];
  }

  private lookUp(name: string): string | undefined {
    return this.provided(name) ?? this.inEnvironment(name);
  }
}

/** Called with the secrets that a collection's config uses, whenever they change. `dir` is its real path. */
export type SecretsListener = (dir: string, values: SecretValues) => void;

interface Opened {
  dir: string;
  config: Config;
}

/** A folder's real path: the same before the folder is made and after, and by whichever link it is reached. */
export function realFolder(dir: string): string {
  const path = resolve(dir);
  if (existsSync(path)) return realpathSync.native(path);
  return dirname(path) === path ? path : join(realFolder(dirname(path)), basename(path));
}

/** Two collections that crawl one host use the same names for their secrets, so each has values of its own. */
export class SecretsByCollection {
  private readonly byFolder = new Map<string, Secrets>();
  private readonly reported = new Map<string, string>();

  /** `shared` has the environment, and the values that were provided for no collection in particular. */
  constructor(
    readonly shared: Secrets = new Secrets(),
    private readonly listener?: SecretsListener,
  ) {}

  of(dir: string): Secrets {
    const folder = realFolder(dir);
    if (!this.byFolder.has(folder)) this.byFolder.set(folder, this.shared.child());
    return this.byFolder.get(folder) as Secrets;
  }

  /**
   * Without `dir`, the open collection gets the values that it names. The others, and those under names that the user
   * chose, serve as environment variables do: for any collection that has no value of its own.
   */
  provide(values: SecretValues, dir: string | undefined, opened: Opened | null): void {
    const used = secretNamesIn(opened?.config ?? {});
    for (const [name, value] of Object.entries(values)) {
      const owner = dir ?? (used.has(name) ? opened?.dir : undefined);
      if (owner !== undefined) this.of(owner).provide({ [name]: value });
      if (dir === undefined && !(used.has(name) && isGeneratedName(name))) this.shared.provide({ [name]: value });
    }
    if (opened) this.adopt(opened);
  }

  /** Call when a config has been applied. The shared values that it uses become the collection's own. */
  adopt({ dir, config }: { dir: string; config: object }): void {
    const [folder, secrets] = [realFolder(dir), this.of(dir)];
    const values = secrets.valuesFor(config);
    secrets.provide(values);
    if (this.reported.get(folder) !== JSON.stringify(values)) this.listener?.(folder, values);
    this.reported.set(folder, JSON.stringify(values));
  }
}

/** Whether the user has given this target a login, a cookies file, a Cookie header or an Authorization header. */
export function hasCredentials(settings: Settings, target: string): boolean {
  const { headers, cookiesFile, loginUrl } = overrideOf(settings, target);
  return (
    Boolean(cookiesFile || loginUrl) ||
    Object.entries(headers ?? {}).some(([name, text]) => text && ALWAYS_SECRET.test(name))
  );
}
