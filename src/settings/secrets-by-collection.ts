import { existsSync, realpathSync } from 'node:fs';
import { basename, dirname, join, resolve } from 'node:path';
import type { Config } from '../protocol/settings.ts';
import { isGeneratedName, Secrets, type SecretValues, secretNamesIn } from './secrets.ts';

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
  adopt({ dir, config }: Opened): void {
    const [folder, secrets] = [realFolder(dir), this.of(dir)];
    const values = secrets.valuesFor(config);
    secrets.provide(values);
    if (this.reported.get(folder) !== JSON.stringify(values)) this.listener?.(folder, values);
    this.reported.set(folder, JSON.stringify(values));
  }
}
