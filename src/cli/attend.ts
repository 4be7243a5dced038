import { Engine } from '../crawl/engine.ts';
import type { RunSummary } from '../protocol/views.ts';
import { EXIT, printable, toJson, warn, writeOut } from './output.ts';
import { Progress } from './progress.ts';
import { summaryText } from './summary.ts';

/** npm and other wrappers pass on the terminal's Ctrl-C, so one key press can arrive twice. */
const REPEAT_SIGNAL_MS = 1000;
const SIGNALS = ['SIGINT', 'SIGTERM', 'SIGHUP'] as const;

function exitCodeOf({ endReason, seedFetched }: RunSummary, fleetHasFetched: boolean): number {
  if (endReason === 'stopped') return EXIT.interrupted;
  // The others may have left a worker nothing to do.
  if (seedFetched || fleetHasFetched) return EXIT.done;
  warn('No seed could be fetched.');
  return EXIT.failed;
}

/** Starts a run with `begin`, shows its progress until it ends, prints its summary and returns the exit code. */
export async function attend(dir: string, json: boolean, begin: (engine: Engine) => Promise<void>): Promise<number> {
  const engine = new Engine({ unattended: true });
  const progress = new Progress(process.stderr);
  let hasBegun = false;
  const ended = new Promise<void>((resolve, reject) => {
    engine.subscribe((event) => {
      if (event.type === 'update') progress.update(event.run, event.targets, event.decisions);
      else if (event.type === 'failure')
        reject(new Error(`${event.message}\nWhat was saved is safe. To continue: andante resume ${dir}`));
      else if (event.type !== 'snapshot') return;
      else if (event.snapshot.run?.state !== 'ended') hasBegun = true;
      else if (hasBegun) resolve();
    });
  });

  let interruptedAtMs: number | null = null;
  const interrupt = (): void => {
    if (interruptedAtMs !== null) {
      if (Date.now() - interruptedAtMs > REPEAT_SIGNAL_MS) process.exit(EXIT.interrupted);
      return;
    }
    interruptedAtMs = Date.now();
    progress.say('Stopping… Press Ctrl-C again to quit at once; the crawl stays resumable either way.');
    if (hasBegun) engine.request('stop', {}).catch(() => {});
  };
  for (const signal of SIGNALS) process.on(signal, interrupt);

  try {
    await begin(engine);
    if (interruptedAtMs !== null) await engine.request('stop', {});
    await ended;
    progress.clear();
    const summary = await engine.request('summary', {});
    await writeOut(`${json ? toJson(summary) : printable(summaryText(summary, dir))}\n`);
    return exitCodeOf(summary, engine.fleetHasFetched);
  } finally {
    await engine.request('close', {});
    for (const signal of SIGNALS) process.off(signal, interrupt);
  }
}
