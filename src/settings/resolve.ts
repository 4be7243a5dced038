import {
  type Config,
  defaultSettings,
  INHERITED_KEYS,
  PRESETS,
  type Settings,
  type TargetOverride,
  type TargetSettings,
} from '../protocol/settings.ts';
import { PRODUCT_TOKEN, VERSION } from '../system/process.ts';

type Rates = Pick<Settings, 'rate' | 'minRate' | 'maxRate'>;

/** A run keeps the rules that it was begun with. Under the first, it fetches every family and keeps every parameter. */
export const RULES_VERSION = 2;
const FIRST_DEFAULTS: Config = { everything: true, stripTracking: false };

const NO_OVERRIDE: TargetOverride = Object.freeze({});

function defined<Values extends object>(values: Values): Values {
  return Object.fromEntries(Object.entries(values).filter(([, value]) => value !== undefined)) as Values;
}

/** A start or floor that is given lifts an inherited ceiling; then the ceiling bounds the other two. */
function reconcile(inherited: Rates, given: Partial<Rates>): Rates {
  const { rate, minRate, maxRate } = { ...inherited, ...defined(given) };
  const lifted = given.maxRate === undefined ? Math.max(given.rate ?? 0, given.minRate ?? 0) : 0;
  const ceiling = maxRate === null ? Infinity : Math.max(maxRate, lifted);
  const start = Math.min(Math.max(rate ?? Infinity, given.minRate ?? 0), ceiling);
  return {
    rate: start === Infinity ? null : start,
    minRate: Math.min(minRate, given.minRate === undefined ? start : ceiling),
    maxRate: ceiling === Infinity ? null : ceiling,
  };
}

export function resolveSettings(config: Config): Settings {
  const defaults = defaultSettings(config.preset);
  return { ...defaults, ...defined(config), ...reconcile(defaults, config) };
}

/** `top` wins, key by key, and key by key inside each target. */
export function mergeConfig(base: Config, top: Config): Config {
  const merged = { ...base, ...defined(top) };
  if (top.maxRate === undefined && top.rate && base.maxRate && top.rate > base.maxRate) merged.maxRate = top.rate;
  if (top.maxRate && top.rate === undefined && merged.rate && merged.rate > top.maxRate) merged.rate = top.maxRate;
  if (top.maxRate && top.minRate === undefined && (merged.minRate ?? 0) > top.maxRate) merged.minRate = top.maxRate;
  if (base.families && top.families) merged.families = { ...base.families, ...top.families };
  if (base.targets && top.targets) {
    merged.targets = { ...base.targets };
    for (const [name, override] of Object.entries(top.targets)) {
      merged.targets[name] = { ...base.targets[name], ...defined(override) };
    }
  }
  return merged;
}

export function overrideOf(settings: Settings, target: string): TargetOverride {
  return (Object.hasOwn(settings.targets, target) && settings.targets[target]) || NO_OVERRIDE;
}

const resolvedTargets = new WeakMap<Settings, Map<TargetOverride, TargetSettings>>();

/** Asked for at every request, so it is worked out once. All targets without an override get the same object. */
export function targetSettings(settings: Settings, target: string): TargetSettings {
  const override = overrideOf(settings, target);
  let known = resolvedTargets.get(settings);
  if (!known) {
    known = new Map();
    resolvedTargets.set(settings, known);
  }
  if (!known.has(override)) known.set(override, withOverride(settings, defined(override)));
  return known.get(override) as TargetSettings;
}

function withOverride(settings: Settings, override: TargetOverride): TargetSettings {
  const inherited = Object.fromEntries(INHERITED_KEYS.map((key) => [key, settings[key]]));
  return {
    ...(inherited as Pick<Settings, (typeof INHERITED_KEYS)[number]>),
    paused: false,
    ignoreRobots: false,
    insecureTls: false,
    headers: {},
    publicHeaders: [],
    cookiesFile: null,
    loginUrl: null,
    loginUser: null,
    loginPassword: null,
    ...override,
    ...reconcile(settings, override),
    rules: [...settings.rules, ...(override.rules ?? [])],
  };
}

const offSiteSettings = new WeakMap<Settings, Settings>();

/** Holds the pace to that of the standard preset, where it is faster. A target's own override still counts. */
function forOffSite(settings: Settings): Settings {
  if (!offSiteSettings.has(settings)) {
    const lowest = (Object.keys(PRESETS.standard) as (keyof typeof PRESETS.standard)[]).map((key) => [
      key,
      Math.min(settings[key] ?? Infinity, PRESETS.standard[key] ?? Infinity),
    ]);
    offSiteSettings.set(settings, { ...settings, ...Object.fromEntries(lowest), mode: 'adaptive' });
  }
  return offSiteSettings.get(settings) as Settings;
}

export function userAgentOf({ userAgent, contact }: Settings): string {
  const name = userAgent ?? `${PRODUCT_TOKEN}/${VERSION}`;
  return contact && !name.includes(contact) ? `${name} (+${contact})` : name;
}

/** A run's settings, which can be replaced while it crawls. Each change makes `current` a new object. */
export class RunSettings {
  current: Settings;
  /** Whether a target holds none of the seeds' sites. It is set once the run's scope is known. */
  isOffSite: (target: string) => boolean = () => false;

  /** `config` is what the user chose, without the defaults. */
  constructor(
    public config: Config,
    readonly rulesVersion = RULES_VERSION,
  ) {
    this.current = this.resolved();
  }

  replace(config: Config): void {
    this.config = config;
    this.current = this.resolved();
  }

  /** What a target is paced by. Checking links must not bring the pace of the user's own site to other people's. */
  paceSettings(target: string): TargetSettings {
    const { current } = this;
    return targetSettings(current.checkLinks && this.isOffSite(target) ? forOffSite(current) : current, target);
  }

  private resolved(): Settings {
    return resolveSettings({ ...(this.rulesVersion === 1 && FIRST_DEFAULTS), ...defined(this.config) });
  }
}

/** Whether any target's pages may be run in a browser. */
export function rendersAny({ render = 'never', targets = {} }: Pick<Config, 'render' | 'targets'>): boolean {
  return render !== 'never' || Object.values(targets).some((override) => (override.render ?? 'never') !== 'never');
}
