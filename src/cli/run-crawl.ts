import type { Engine } from '../engine/engine.ts';
import { unattendedEngine } from '../engine/engine.ts';
import type { SeedBatches } from '../engine/start-run.ts';
import type { RunSummary } from '../protocol/views.ts';
import { printable, warn } from '../system/process.ts';
import { EXIT, quoted, REPEAT_SIGNAL_MS, STOP_SIGNALS, toJson, writeOut } from './output.ts';
import { Progress } from './progress.ts';
import { summaryText } from './summary.ts';

function exitCodeOf({ endReason, seedFetched }: RunSummary, hasFleetFetched: boolean): number {
  if (endReason === 'stopped') return EXIT.interrupted;
  // The others may have left a worker nothing to do.
  if (seedFetched || hasFleetFetched) return EXIT.done;
  warn('No seed could be fetched.');
  return EXIT.failed;
}

/** Starts a run with `begin`, shows its progress until it ends, prints its summary and returns the exit code. */
export async function runCrawl(
  { dir, json, moreSeeds }: { dir: string; json?: boolean; moreSeeds: SeedBatches },
  begin: (engine: Engine) => Promise<void>,
): Promise<number> {
  const { engine, ended } = unattendedEngine(moreSeeds);
  const progress = new Progress(process.stderr);
  engine.on(
    'message',
    (event) => event.type === 'update' && progress.update(event.run, event.targets, event.decisions),
  );
  let hasBegun = false;
  let interruptedAtMs: number | null = null;
  const interrupt = (): void => {
    if (interruptedAtMs !== null) {
      if (Date.now() - interruptedAtMs > REPEAT_SIGNAL_MS) process.exit(EXIT.interrupted);
      return;
    }
    interruptedAtMs = Date.now();
    progress.say(
      hasBegun
        ? 'Stopping… Press Ctrl-C again to quit at once; the crawl stays resumable either way.'
        : 'Stopping once the seeds are queued… Press Ctrl-C again to quit without them.',
    );
    if (hasBegun) engine.request('stop', {}).catch(() => {});
  };
  for (const signal of STOP_SIGNALS) process.on(signal, interrupt);

  try {
    await begin(engine);
    hasBegun = true;
    if (interruptedAtMs !== null) await engine.request('stop', {});
    const { failure, hasFleetFetched } = await ended;
    if (failure !== null)
      throw new Error(`${failure}\nWhat was saved is safe. To continue: andante resume ${quoted(dir)}`);
    progress.clear();
    const summary = await engine.request('summary', {});
    await writeOut(`${json ? toJson(summary) : printable(summaryText(summary, dir))}\n`);
    return exitCodeOf(summary, hasFleetFetched);
  } finally {
    await engine.request('close', {});
    for (const signal of STOP_SIGNALS) process.off(signal, interrupt);
  }
}
