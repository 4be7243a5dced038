// The library's `crawl`, while it runs.
import { UsageError } from '../protocol/errors.ts';
import type { Config } from '../protocol/settings.ts';
import { type CrawlProgress, type CrawlSteering, progressOf, statusOf } from '../protocol/status.ts';
import type { RunSummary } from '../protocol/views.ts';
import { checkConfig } from '../settings/check-config.ts';
import { type Engine, unattendedEngine } from './engine.ts';
import { applyChanges, findTarget, withChanges } from './steering.ts';

interface Listeners {
  signal?: AbortSignal;
  onProgress?(progress: CrawlProgress): void;
}

function steeringOf(engine: Engine): CrawlSteering {
  const crawling = (): Engine => {
    if (!engine.isCrawling) throw new UsageError('The crawl has ended. "andante resume" continues it.');
    return engine;
  };
  const change = async (changes: Config, typed: string | undefined): Promise<void> => {
    const outline = await crawling().request('outline', {});
    const target = typed === undefined ? null : findTarget(outline, typed);
    await applyChanges(engine, outline.config, withChanges(outline.config, changes, target));
  };
  const setPaused = async (paused: boolean, target: string | undefined): Promise<void> => {
    if (target === undefined) return crawling().request(paused ? 'pause' : 'resume', {});
    const targets = [findTarget(await crawling().request('outline', {}), target)];
    await engine.request('tune', { targets, override: { paused } });
  };
  return {
    status: async () => statusOf(await crawling().request('snapshot', {})),
    pause: (target) => setPaused(true, target),
    resume: (target) => setPaused(false, target),
    stop: async () => void (engine.isCrawling && (await engine.request('stop', {}))),
    async set(settings, target) {
      if (settings.seeds) throw new UsageError('Seeds are no setting. Queue them with add().');
      await change(checkConfig(settings), target);
    },
    async add(urls) {
      const { added, refused, problems } = await crawling().request('addUrls', { urls: [urls].flat() });
      return { added, refused: [...problems.map(({ text, reason }) => ({ url: text, reason })), ...refused] };
    },
    why: async (url) => (await crawling().request('why', { url })).answer,
  };
}

/** Resolves once the crawl has begun. */
export async function startSteeredCrawl(
  dir: string,
  config: Config,
  { signal, onProgress }: Listeners,
): Promise<{ steering: CrawlSteering; summary: Promise<RunSummary> }> {
  signal?.throwIfAborted();
  const { engine, ended } = unattendedEngine();
  const stop = (): void => void engine.request('stop', {}).catch(() => {});
  const thrown: unknown[] = [];
  engine.on('message', (event) => {
    const run = event.type === 'update' ? event.run : event.type === 'snapshot' ? event.snapshot.run : null;
    try {
      if (run && thrown.length === 0) onProgress?.(progressOf(run));
    } catch (error) {
      thrown.push(error);
      stop();
    }
  });
  signal?.addEventListener('abort', stop);
  const started = engine.request('start', { dir, config });
  const summary = started
    .then(async () => {
      const { failure } = await ended;
      if (thrown.length > 0) throw thrown[0];
      if (failure !== null) throw new Error(failure);
      return engine.request('summary', {});
    })
    .finally(() => {
      signal?.removeEventListener('abort', stop);
      return engine.request('close', {});
    });
  await started.catch(() => summary);
  return { steering: steeringOf(engine), summary };
}
