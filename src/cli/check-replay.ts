import { checkReplay } from '../analysis/replay/check.ts';
import { unattendedEngine } from '../engine/engine.ts';
import { CHECKED_PAGES, describeCheck, type ReplayCheck } from '../protocol/findings.ts';
import { plural } from '../protocol/format.ts';
import type { Config } from '../protocol/settings.ts';
import { programPath } from '../settings/config-file.ts';
import { quoted, warn } from '../system/process.ts';
import { onInterrupt } from './output.ts';
import { withCollection } from './reading.ts';
import { ProgressLine } from './run-crawl.ts';

/** A file that was missing may, once it is there, ask for others. */
const MAX_FETCH_ROUNDS = 3;

export interface CheckFlags {
  fetchMissing?: boolean;
  sample?: number;
  browser?: string;
}

async function fetchByResuming(
  dir: string,
  { urls, pages }: ReplayCheck['fetch'],
  config: Config,
  signal: AbortSignal,
): Promise<void> {
  const { engine, ended } = unattendedEngine();
  const progress = new ProgressLine(process.stderr);
  engine.on(
    'message',
    (event) => event.type === 'update' && progress.update(event.run, event.targets, event.decisions),
  );
  const stop = (): void => void engine.request('stop', {}).catch(() => {});
  signal.addEventListener('abort', stop);
  try {
    await engine.request('open', { dir });
    const queued = (await engine.request('snapshot', {})).run?.totals.queued ?? 0;
    const others = queued > 0 ? ` This resumes the run, which has ${plural(queued, 'other URL')} queued.` : '';
    warn(`Fetching ${plural(urls.length + pages.length, 'URL')}.${others}`);
    await engine.request('queueMissing', { urls });
    await engine.request('fetchAgain', { urls: pages });
    signal.throwIfAborted();
    await engine.request('resume', { config });
    const { failure } = await ended;
    if (failure !== null) throw new Error(failure);
    const { endReason } = await engine.request('summary', {});
    if (endReason === 'duration' || endReason === 'max-spend')
      warn(`The run is at its limit. To fetch the rest: andante resume ${quoted(dir)} --${endReason} …`);
  } finally {
    progress.clear();
    signal.removeEventListener('abort', stop);
    await engine.request('close', {});
  }
}

/** The last check's result, or null after an interruption. */
export async function checkAndFetch(dir: string, flags: CheckFlags): Promise<ReplayCheck | null> {
  const interrupt = new AbortController();
  const { signal } = interrupt;
  const stopListening = onInterrupt(() => interrupt.abort());
  const browser = flags.browser && flags.browser !== 'auto' ? programPath(flags.browser) : null;
  const check = (sample: number | string[]): Promise<ReplayCheck> =>
    withCollection(dir, (collection) => checkReplay(collection, { sample, browser }, { signal }));
  try {
    let result = await check(flags.sample ?? CHECKED_PAGES);
    if (result.sandboxProblem) warn(`Chromium ran without its sandbox, because ${result.sandboxProblem}.`);
    const tried = new Set<string>();
    const isNew = (url: string): boolean => !tried.has(url) && Boolean(tried.add(url));
    for (let round = 0; flags.fetchMissing && round < MAX_FETCH_ROUNDS; round++) {
      const fetch = { urls: result.fetch.urls.filter(isNew), pages: result.fetch.pages.filter(isNew) };
      if (fetch.urls.length + fetch.pages.length === 0) break;
      warn(describeCheck(result));
      await fetchByResuming(dir, fetch, flags.browser ? { browser } : {}, signal);
      result = await check(result.pages);
    }
    return result;
  } catch (error) {
    if (signal.aborted) return null;
    throw error;
  } finally {
    stopListening();
  }
}
