// A stored config names each secret as ${NAME}. The values live in memory and in the environment only.
import { UsageError } from '../protocol/errors.ts';
import type { Config } from '../protocol/settings.ts';

export type SecretValues = Record<string, string>;

const REFERENCE = /\$\{([A-Za-z_]\w*)\}/g;
const URL_PASSWORD = /^(\w+:\/\/([^:/]*):)(.+)(@([^@/]+)(?:\/[^@]*)?)$/;

const nameFor = (...parts: string[]): string =>
  ['ANDANTE', ...parts.filter(Boolean)].join('_').replace(/\W+/g, '_').toUpperCase();

/** Replaces each secret that is written out with a name for it, and returns the values apart. */
export function splitSecrets(config: Config): { config: Config; values: SecretValues } {
  const values: SecretValues = {};
  const named = (name: string, value: string): string => {
    if (value.search(REFERENCE) >= 0) return value;
    values[name] = value;
    return `\${${name}}`;
  };
  const withoutPassword = (kind: string, url: string): string =>
    url.replace(
      URL_PASSWORD,
      (_all, start, user, password, end, host) => start + named(nameFor(kind, host, user), password) + end,
    );
  const split = { ...config };
  if (config.redis) split.redis = withoutPassword('redis', config.redis);
  if (config.proxies)
    split.proxies = config.proxies.map((proxy) => ({ ...proxy, url: withoutPassword('proxy', proxy.url) }));
  return { config: split, values };
}

/** The values of the secrets that one engine knows. */
export class Secrets {
  private readonly values = new Map<string, string>();

  constructor(private readonly environment: Record<string, string | undefined> = process.env) {}

  provide(values: SecretValues): void {
    for (const [name, value] of Object.entries(values)) this.values.set(name, value);
  }

  /** Takes the values out of a config, which is then safe to store. */
  keep(config: Config): Config {
    const split = splitSecrets(config);
    this.provide(split.values);
    return split.config;
  }

  /** The names that this config uses and that have no value, each with what it is for. */
  missing(config: Config): { name: string; purpose: string }[] {
    const uses = [
      { text: config.redis ?? '', purpose: 'the password of Redis' },
      ...(config.proxies ?? []).map(({ url, label }) => ({ text: url, purpose: `the password of proxy ${label}` })),
    ];
    return uses
      .flatMap(({ text, purpose }) => [...text.matchAll(REFERENCE)].map(([, name = '']) => ({ name, purpose })))
      .filter(({ name }) => this.lookUp(name) === undefined);
  }

  /** Throws unless every secret that the config names has a value. */
  require(config: Config): void {
    const lines = this.missing(config).map(({ name, purpose }) => `  ${name}: ${purpose}`);
    if (lines.length > 0)
      throw new UsageError(['This run needs secrets that are not stored. Set:', ...lines].join('\n'));
  }

  reveal(text: string): string {
    return text.replace(REFERENCE, (reference, name: string) => this.lookUp(name) ?? reference);
  }

  private lookUp(name: string): string | undefined {
    return this.values.get(name) ?? this.environment[name];
  }
}
