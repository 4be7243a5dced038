// Steering as a person words it, for the command line and the library.
import { UsageError } from '../protocol/errors.ts';
import { diff } from '../protocol/patch.ts';
import type { Output } from '../protocol/requests.ts';
import type { Config, TargetOverride } from '../protocol/settings.ts';
import { targetOverrideSchema, tuningSchema } from '../protocol/settings-schema.ts';
import { targetName } from '../settings/check-config.ts';
import { isOfTarget } from '../settings/cookies-file.ts';
import { mergeConfig } from '../settings/resolve.ts';
import type { Engine } from './engine.ts';

const LISTED_TARGETS = 10;

/** The run's target for a name, a host or a URL. A mistyped one would otherwise be tuned without any effect. */
export function findTarget({ targets, config }: Output<'outline'>, typed: string): string {
  const names = [...new Set([...targets, ...Object.keys(config.targets ?? {})])];
  const host = targetName(typed.trim()) ?? URL.parse(typed.includes('://') ? typed : `http://${typed}`)?.hostname;
  const found = host && (names.includes(host) ? host : names.find((name) => isOfTarget(host, name)));
  if (found) return found;
  const listed = names.slice(0, LISTED_TARGETS).join(', ') + (names.length > LISTED_TARGETS ? ' and more' : '');
  throw new UsageError(`${host ?? 'That'} is no target of this run. Its targets are ${listed}.`);
}

/** Lays `changes` over one target's settings, or over the run's. A pace for the run replaces the targets' own. */
export function withChanges(
  config: Config,
  changes: Config,
  target: string | null,
  nameOf = (key: string) => key,
): Config {
  if (target === null) {
    const isKept = ([key]: [string, unknown]): boolean => !(key in changes && key in tuningSchema.shape);
    const targets = Object.entries(config.targets ?? {}).map(([name, own]) => [
      name,
      Object.fromEntries(Object.entries(own).filter(isKept)),
    ]);
    return mergeConfig(config.targets ? { ...config, targets: Object.fromEntries(targets) } : config, changes);
  }
  const { targets = {}, ...own } = changes;
  const general = Object.keys(own).find((key) => !(key in targetOverrideSchema.shape));
  if (general) throw new UsageError(`${nameOf(general)} is for the whole run. Set it without a target.`);
  const override: TargetOverride = mergeConfig(config.targets?.[target] ?? {}, own);
  return mergeConfig(mergeConfig(config, { targets: { [target]: override } }), { targets });
}

/** Sends only what differs, so that what another client changes meanwhile stays. */
export function applyChanges(
  client: Pick<Engine, 'request'>,
  before: Config,
  after: Config,
): Promise<{ note?: string }> {
  return client.request('edit', { patch: diff(before, after), mayGoDirect: after.proxies?.length === 0 });
}
