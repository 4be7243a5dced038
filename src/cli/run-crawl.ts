import { UNFETCHED_SEEDS_LISTED } from '../collection/runs.ts';
import { type Engine, unattendedEngine } from '../engine/engine.ts';
import type { SeedBatches } from '../engine/start-run.ts';
import { DIRECT } from '../pacing/exits/exit.ts';
import { LOGIN_FAILED, PARKED_BY_USER } from '../protocol/families.ts';
import { thingsToCheck } from '../protocol/findings.ts';
import {
  formatBytes,
  formatCost,
  formatCount,
  formatDuration,
  formatRate,
  formatShare,
  plural,
} from '../protocol/format.ts';
import { pagesSaved } from '../protocol/status.ts';
import { challengesOf, shownValidShare } from '../protocol/verdicts.ts';
import type { Decision, EndReason, RunSummary, RunView, TargetView } from '../protocol/views.ts';
import { FLAGS_AFTER_MS, limitInlining, printable, quoted, warn } from '../system/process.ts';
import type { ListenFlags } from './flags.ts';
import { EXIT, findingLines, onInterrupt, resumeCommand, say, toJson, writeOut } from './output.ts';

function exitCodeOf({ endReason, seedFetched, parked }: RunSummary, hasFleetFetched: boolean): number {
  if (endReason === 'stopped') return EXIT.interrupted;
  const refused = parked.filter(({ reason }) => reason.startsWith(LOGIN_FAILED));
  for (const { target, reason } of refused) warn(`error: ${target}: ${reason}.`);
  if (refused.length > 0) return EXIT.failed;
  // The others may have left a worker nothing to do.
  if (seedFetched || hasFleetFetched) return EXIT.done;
  warn('No seed could be fetched.');
  return EXIT.failed;
}

/** Starts a run with `begin`, shows its progress until it ends, prints its summary and returns the exit code. */
export async function runCrawl(
  { dir, json, moreSeeds, listen }: { dir: string; json?: boolean; moreSeeds: SeedBatches; listen?: ListenFlags },
  begin: (engine: Engine) => Promise<void>,
): Promise<number> {
  setTimeout(limitInlining, FLAGS_AFTER_MS).unref();
  const monitor = listen && (await (await import('./serving.ts')).serveCrawl(dir, listen));
  const { engine, ended } = unattendedEngine(moreSeeds);
  const progress = new ProgressLine(process.stderr);
  engine.on(
    'message',
    (event) => event.type === 'update' && progress.update(event.run, event.targets, event.decisions),
  );
  let hasBegun = false;
  let isInterrupted = false;
  const stopListening = onInterrupt(() => {
    isInterrupted = true;
    progress.say(
      hasBegun
        ? 'Stopping… Press Ctrl-C again to quit at once; the crawl stays resumable either way.'
        : 'Stopping once the seeds are queued… Press Ctrl-C again to quit without them.',
    );
    if (hasBegun) engine.interrupt().catch(() => {});
  });

  try {
    await begin(engine);
    hasBegun = true;
    if (isInterrupted) await engine.interrupt();
    progress.clear();
    await monitor?.show();
    const { failure, hasFleetFetched } = await ended;
    if (failure !== null)
      throw new Error(`${failure}\nWhat was saved is safe. To continue: andante resume ${quoted(dir)}`);
    progress.clear();
    const summary = await engine.request('summary', {});
    await (json ? writeOut(`${toJson(summary)}\n`) : say(summaryText(summary, dir)));
    return exitCodeOf(summary, hasFleetFetched);
  } finally {
    await engine.request('close', {});
    await monitor?.close();
    stopListening();
  }
}

const PLAIN_EVERY_MS = 5000;
const PLAIN_REASONS = 2;
const SHOWN_TARGETS = 8;

function clock(activeMs: number): string {
  const seconds = Math.floor(activeMs / 1000);
  const parts = [Math.floor(seconds / 3600), Math.floor(seconds / 60) % 60, seconds % 60];
  return parts.map((part) => String(part).padStart(2, '0')).join(':');
}

function totalsLine({ totals, activeMs, pauseReason }: RunView): string {
  const { queued, rate, verdicts } = totals;
  const figures = [
    `${formatCount(pagesSaved(totals))} saved`,
    `${formatCount(queued)} queued`,
    pauseReason ?? formatRate(rate),
    `${formatShare(shownValidShare(totals))} valid`,
    `${verdicts.throttled} throttled`,
    `${challengesOf(verdicts)} challenged`,
  ];
  return `${clock(activeMs)}  ${figures.join(', ')}`;
}

function stateOf({ stateText, untilMs }: TargetView, { atMs }: RunView): string {
  return untilMs === null ? stateText : `${stateText}: ${Math.max(0, Math.ceil((untilMs - atMs) / 1000))} s left`;
}

/** On a terminal, a block that is redrawn under the log. Elsewhere, plain lines. */
export class ProgressLine {
  private readonly targets = new Map<string, TargetView>();
  private drawnLines = 0;
  private printedAtMs = Date.now();

  constructor(private readonly stream: NodeJS.WriteStream) {}

  update(run: RunView, targets: TargetView[], decisions: Decision[]): void {
    const log = decisions.map(({ target, text }) => `${target ? `${target}: ` : ''}${text}`);
    for (const target of targets) {
      if (target.state === 'idle') this.targets.delete(target.name);
      else this.targets.set(target.name, target);
    }
    if (!this.stream.isTTY || process.env.TERM === 'dumb') {
      if (Date.now() - this.printedAtMs >= PLAIN_EVERY_MS) {
        this.printedAtMs = Date.now();
        log.push(totalsLine(run) + this.reasonsForWaiting(run));
      }
      this.print(log, []);
      return;
    }
    const shown = [...this.targets.values()].slice(0, Math.min(SHOWN_TARGETS, (this.stream.rows || 24) - 4));
    const width = Math.min(32, Math.max(...shown.map(({ name }) => name.length)));
    const rows = shown.map(
      (target) => `  ${target.name.padEnd(width)} ${formatRate(target.rate).padStart(7)}  ${stateOf(target, run)}`,
    );
    if (this.targets.size > shown.length) rows.push(`  and ${formatCount(this.targets.size - shown.length)} more`);
    this.print(log, [totalsLine(run), ...rows]);
  }

  say(text: string): void {
    this.print([text], []);
  }

  clear(): void {
    this.print([], []);
  }

  /** A plain line has no rows below it to say why a target is sending nothing. */
  private reasonsForWaiting(run: RunView): string {
    const waiting = [...this.targets.values()].filter(({ rate }) => rate === 0);
    const reasons = waiting.slice(0, PLAIN_REASONS).map((target) => `${target.name}: ${stateOf(target, run)}`);
    if (waiting.length > PLAIN_REASONS) reasons.push(`${formatCount(waiting.length - PLAIN_REASONS)} more wait`);
    return reasons.length > 0 ? `. ${reasons.join('; ')}` : '';
  }

  private print(log: string[], block: string[]): void {
    const erase = this.drawnLines > 0 ? `\x1b[${this.drawnLines}F\x1b[J` : '';
    // A wrapped line would make the count of lines to erase wrong.
    const fitted = block.map((line) => line.slice(0, (this.stream.columns || 80) - 1));
    const text = [...log, ...fitted].map((line) => `${printable(line)}\n`).join('');
    if (erase || text) this.stream.write(erase + text);
    this.drawnLines = block.length;
  }
}

const LISTED = 10;
const LISTED_EXAMPLES = 3;

const ENDINGS: Record<EndReason, string> = {
  done: 'Done',
  parked: 'Ended with only parked targets left',
  'max-pages': 'Reached the page limit',
  duration: 'Reached the time limit',
  'max-spend': 'Reached the spending cap',
  capped: "Reached the targets' caps",
  stopped: 'Stopped',
  crashed: 'Failed',
};

/** `total` is null where only the first of a list are known. */
function section(title: string, total: number | null, lines: string[]): string[] {
  if (lines.length === 0) return [];
  const more = total === null ? ['and many more'] : total > LISTED ? [`and ${formatCount(total - LISTED)} more`] : [];
  return [`${title}:`, ...[...lines.slice(0, LISTED), ...more].map((line) => `  ${line}`)];
}

function exitLine({ label, country, requests, validShare, failures, bytes, cost }: RunSummary['exits'][0]): string {
  const figures = [plural(requests, 'request'), requests > 0 && `${formatShare(validShare)} valid`, formatBytes(bytes)];
  const extras = [failures > 0 && plural(failures, 'proxy failure'), cost !== null && `cost ${formatCost(cost)}`];
  return `${label}${country ? ` (${country})` : ''}: ${[...figures, ...extras].filter(Boolean).join(', ')}`;
}

function summaryText(summary: RunSummary, dir: string): string {
  const { savedMedia, requests, bytes, seconds, verdicts, failed, skipped, queued, endReason, findings } = summary;
  const withReason = ({ url, reason }: { url: string; reason: string }): string => `${url}: ${reason}`;
  const parkedByUser = summary.parked.filter(({ reason }) => reason.includes(PARKED_BY_USER)).slice(0, LISTED);
  const unpark = parkedByUser.map(({ target }) => ` --unpark ${quoted(target)}`);
  const media = savedMedia ? ` and ${plural(savedMedia, 'media file')}` : '';
  const exits = summary.exits.some(({ label }) => label !== DIRECT) ? summary.exits : [];
  const cost = exits.reduce((sum, exit) => sum + (exit.cost ?? 0), 0);
  return [
    `${ENDINGS[endReason]}: ${plural(pagesSaved(summary), 'page')}${media} saved to ${dir} in ${formatDuration(seconds * 1000)}.`,
    `${plural(requests, 'request')}, ${formatBytes(bytes)}, ${formatShare(shownValidShare(summary))} valid; ` +
      `${verdicts.throttled} throttled, ${challengesOf(verdicts)} challenged, ${formatCount(failed)} failed, ${formatCount(skipped)} skipped.`,
    ...section(cost > 0 ? `Exits, which cost ${formatCost(cost)}` : 'Exits', exits.length, exits.map(exitLine)),
    ...section('Failed', failed, summary.failedUrls.map(withReason)),
    ...section(
      'Seeds not fetched',
      summary.unfetchedSeeds.length < UNFETCHED_SEEDS_LISTED ? summary.unfetchedSeeds.length : null,
      summary.unfetchedSeeds.map(withReason),
    ),
    ...section(
      'Parked',
      summary.parked.length,
      summary.parked.map(({ target, reason, queued }) => `${target} (${formatCount(queued)} queued): ${reason}`),
    ),
    ...section(
      'Traps held back',
      summary.traps.length,
      summary.traps.map(
        ({ reason, pattern, count }) =>
          `${plural(count, 'URL')}. ${reason} To exclude them: --exclude ${quoted(pattern)}`,
      ),
    ),
    ...section(
      'Families held (--release-family PATTERN fetches one, and --everything all)',
      summary.heldFamilies.length,
      summary.heldFamilies.map(
        ({ pattern, held, reason }) => `${pattern} (${plural(held, 'URL')}): ${reason ?? 'You held it.'}`,
      ),
    ),
    ...(summary.resumable
      ? [`${plural(queued, 'URL')} still queued. To continue: ${resumeCommand(dir, endReason)}${unpark.join('')}`]
      : []),
    ...(findings.length > 0 ? ['', `${thingsToCheck(findings)}:`] : []),
    ...findingLines(findings, dir, LISTED_EXAMPLES),
  ].join('\n');
}
