// The requests that steer a run, written once for a collection's own run and for a fleet.

import { setImmediate as nextTurn } from 'node:timers/promises';
import type { RunUrls } from '../frontier/run-urls.ts';
import { UsageError } from '../protocol/errors.ts';
import { applyPatch } from '../protocol/patch.ts';
import type { commandSchemas, Handlers, Input, Output } from '../protocol/requests.ts';
import type { Config, TargetOverride } from '../protocol/settings.ts';
import type { Snapshot } from '../protocol/views.ts';
import { mergeConfig } from '../settings/resolve.ts';
import { parseSeedUrl } from '../settings/seed-url.ts';
import { checkSeeds, readSeeds, type SeedList } from '../settings/seeds.ts';
import type { Board } from './views/board.ts';

const URLS_PER_TURN = 5000;

/** The queues as an edit sees them. */
export interface EditableUrls {
  urls: RunUrls;
  addSeeds(urls: string[]): unknown;
  /** For each URL, null once it is queued, or else the reason why it cannot be. */
  fetchAgain(urls: string[]): (string | null)[] | Promise<(string | null)[]>;
}

/** A back end: an open collection, or a fleet in Redis. */
export interface RunControl {
  /** The collection that queries read. */
  readonly dir: string;
  /** Null while a collection has no run. */
  readonly board: Board | null;
  snapshot(): Snapshot;
  pause(): Promise<void>;
  /** `overlay` is laid over the settings of a run that has ended. */
  resume(overlay: unknown): Promise<void>;
  stop(): Promise<void>;
  editConfig(edit: (config: Config) => Config): Promise<Output<'edit'>>;
  setParked(targets: string[], isParked: boolean): Promise<void>;
  editUrls<Result>(edit: (queues: EditableUrls) => Promise<Result>): Promise<Result>;
  close(): Promise<void>;
}

type RunRequest =
  | 'pause'
  | 'resume'
  | 'stop'
  | 'tune'
  | 'edit'
  | 'configure'
  | 'park'
  | 'unpark'
  | 'addUrls'
  | 'editUrls'
  | 'fetchAgain'
  | 'why';

export function runHandlers(control: () => RunControl): Pick<Handlers<typeof commandSchemas>, RunRequest> {
  return {
    pause: () => control().pause(),
    resume: ({ config = {} }) => control().resume(config),
    stop: () => control().stop(),
    tune: ({ targets, override }) => control().editConfig((config) => withTuning(config, targets, override)),
    edit: (edit) => control().editConfig((config) => withPatch(config, edit)),
    configure: ({ config }) => control().editConfig(() => config),
    park: ({ targets }) => control().setParked(targets, true),
    unpark: ({ targets }) => control().setParked(targets, false),
    addUrls: ({ text = '', urls }) =>
      control().editUrls(async (queues) => addUrls(queues, urls ? checkSeeds(urls) : await readSeeds(text))),
    editUrls: ({ action, ids }) => control().editUrls(async ({ urls }) => ({ changed: await urls.edit(action, ids) })),
    fetchAgain: ({ urls }) => control().editUrls((queues) => fetchAgain(queues, urls)),
    why({ url }) {
      const { board, dir } = control();
      if (!board) throw new UsageError(`${dir} has no run yet.`);
      return board.why(url);
    },
  };
}

/** A long list is taken a slice at a time, with breaks for the crawl. */
async function* inSlices(urls: string[], size: number): AsyncGenerator<string[]> {
  for (let start = 0; start < urls.length; start += size) {
    if (start > 0) await nextTurn();
    yield urls.slice(start, start + size);
  }
}

async function addUrls(queues: EditableUrls, { urls: seeds, problems }: SeedList): Promise<Output<'addUrls'>> {
  const hasEnded = (state?: string): boolean => state === 'failed' || state === 'skipped';
  const [wanted, ended, refused]: [string[], string[], Output<'addUrls'>['refused']] = [[], [], []];
  for await (const urls of inSlices(seeds, URLS_PER_TURN)) {
    const before = await queues.urls.lookUp(urls);
    wanted.push(...urls.filter((url) => !before.has(url) || hasEnded(before.get(url)?.state)));
  }
  await queues.addSeeds(seeds);
  let waiting = 0;
  const countWaiting = async (urls: string[], endedUrls: string[]): Promise<void> => {
    for (const [url, { state }] of await queues.urls.lookUp(urls)) {
      if (state === 'waiting') waiting++;
      else if (hasEnded(state)) endedUrls.push(url);
    }
  };
  for await (const urls of inSlices(wanted, URLS_PER_TURN)) await countWaiting(urls, ended);
  // Being made a seed does not bring back a URL that has failed, or that the user has removed.
  for await (const urls of inSlices(ended, URLS_PER_TURN / 5)) {
    const reasons = await queues.fetchAgain(urls);
    refused.push(...urls.flatMap((url, index) => (reasons[index] ? { url, reason: reasons[index] } : [])));
    await countWaiting(urls, []);
  }
  return { added: wanted.length - refused.length, waiting, known: seeds.length - wanted.length, refused, problems };
}

async function fetchAgain(queues: EditableUrls, typed: string[]): Promise<Output<'fetchAgain'>> {
  const [valid, refused] = [new Set<string>(), [] as Output<'fetchAgain'>['refused']];
  for (const url of typed) {
    const parsed = parseSeedUrl(url);
    if ('problem' in parsed) refused.push({ url, reason: parsed.problem });
    else valid.add(parsed.url);
  }
  const reasons = await queues.fetchAgain([...valid]);
  for (const [index, url] of [...valid].entries()) if (reasons[index]) refused.push({ url, reason: reasons[index] });
  return { queued: reasons.filter((reason) => reason === null).length, refused };
}

/** A client that saw another proxy left did not mean to go direct, so that needs its word. */
function withPatch(config: Config, { patch, mayGoDirect }: Input<'edit'>): Config {
  const patched = applyPatch(config, patch);
  if (config.proxies?.length && !patched.proxies?.length && !mayGoDirect) {
    throw new UsageError(
      'Nothing was changed: no proxy would be left, and requests would go direct. If you mean that, remove the last one on the Exits screen.',
    );
  }
  return patched;
}

/** The config with `override` laid over the named targets, or with null, over what all targets share. */
function withTuning(config: Config, targets: string[] | null, override: TargetOverride): Config {
  if (targets !== null) {
    const named = { ...config.targets };
    for (const name of targets) named[name] = mergeConfig(named[name] ?? {}, override);
    return { ...config, targets: named };
  }
  // "For all" means all, so the targets' own values for these keys give way.
  const others = Object.entries(config.targets ?? {}).map(([name, own]) => [
    name,
    Object.fromEntries(Object.entries(own).filter(([key]) => !(key in override))),
  ]);
  return { ...mergeConfig(config, override), targets: Object.fromEntries(others) };
}
