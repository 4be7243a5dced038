// The commands that tell how a run stands, whether it is crawling or has stopped.
import type { Command } from 'commander';
import { hasLiveWriter } from '../collection/collection.ts';
import { formatBytes, formatCount, formatDuration, formatRate, formatShare, plural } from '../protocol/format.ts';
import type { Output } from '../protocol/requests.ts';
import { type CrawlStatus, pagesSaved } from '../protocol/status.ts';
import { quoted, warn } from '../system/process.ts';
import { resumeCommand, say, toJson, writeLines } from './output.ts';
import { liveOrStopped, unreachable } from './reach-crawl.ts';

const LISTED_TARGETS = 50;

const STATES: Record<string, string> = {
  crawling: 'Crawling',
  paused: 'Paused',
  stopping: 'Stopping',
  locked: 'Being written to',
  done: 'Done',
  parked: 'Ended with only parked targets left',
  'max-pages': 'Ended at the page limit',
  duration: 'Ended at the time limit',
  'max-spend': 'Ended at the spending cap',
  capped: "Ended at the targets' caps",
  stopped: 'Stopped',
  crashed: 'Interrupted',
};

function targetTable(targets: CrawlStatus['targets']): string[] {
  const busiest = targets.toSorted((a, b) => b.rate - a.rate || b.queued - a.queued).slice(0, LISTED_TARGETS);
  const rows = busiest.map((target) => [
    target.name,
    ...[pagesSaved(target), target.queued, target.failed].map(formatCount),
    formatRate(target.rate),
    target.maxRate === null ? 'none' : formatRate(target.maxRate),
    target.stateText + (target.until ? ` (${formatDuration(Date.parse(target.until) - Date.now())} left)` : ''),
  ]);
  rows.unshift(['Target', 'Saved', 'Queued', 'Failed', 'Rate', 'Ceiling', 'State']);
  const widthOf = (column: number): number => Math.max(...rows.map((row) => row[column]?.length ?? 0));
  const lines = rows.map((row) =>
    row.map((cell, column) => (column % 6 === 0 ? cell.padEnd(widthOf(column)) : cell.padStart(widthOf(column)))),
  );
  const more = targets.length - busiest.length;
  return [
    ...lines.map((cells) => cells.join('  ').trimEnd()),
    ...(more > 0 ? [`and ${formatCount(more)} more, which --json lists`] : []),
  ];
}

function statusLines(status: CrawlStatus, dir: string): string[] {
  const { run, state, endReason, pauseReason, seconds, queued, failed, skipped, requests, bytes, rate } = status;
  if (run === null)
    return [`Nothing has been crawled into ${dir}. To list any imported captures: andante ls ${quoted(dir)}`];
  const now = state === 'crawling' ? ` at ${formatRate(rate)}` : '';
  const canResume = (state === 'ended' && queued > 0) || (state === 'paused' && pauseReason === null);
  return [
    `${STATES[endReason ?? state]}${now}: run ${run}, after ${formatDuration(seconds * 1000)} of crawling.${pauseReason ? ` ${pauseReason}` : ''}`,
    `${plural(pagesSaved(status), 'page')} saved, ${formatCount(queued)} queued, ${formatCount(failed)} failed, ${formatCount(skipped)} skipped; ` +
      `${plural(requests, 'request')}, ${formatBytes(bytes)}, ${formatShare(status.validShare)} valid.`,
    '',
    ...targetTable(status.targets),
    ...(canResume ? ['', `To continue: ${resumeCommand(dir, endReason)}`] : []),
  ];
}

function askStatus(dir: string): Promise<CrawlStatus> {
  const saved = async (): Promise<CrawlStatus> => {
    const status = (await import('../engine/views/saved-run.ts')).savedStatus(dir);
    if (hasLiveWriter(dir)) warn(`${unreachable(dir)} These are the figures as last saved.`);
    return status;
  };
  return liveOrStopped(dir, (writer) => writer.status(), saved);
}

export function askWhy(dir: string, url: string): Promise<Output<'why'>> {
  const saved = async (): Promise<Output<'why'>> => (await import('../engine/views/saved-run.ts')).savedWhy(dir, url);
  return liveOrStopped(dir, (writer) => writer.request('why', { url }), saved);
}

export function addStatus(program: Command): void {
  program
    .command('status')
    .description("show how a collection's run stands, target by target, while it crawls or afterwards")
    .argument('<dir>', 'the collection')
    .option('--json', 'print it as JSON')
    .action(async (dir: string, { json }: { json?: boolean }) => {
      const status = await askStatus(dir);
      await (json ? writeLines([toJson(status)]) : say(statusLines(status, dir)));
    });
}

export function addWhy(program: Command): void {
  program
    .command('why')
    .description('tell what became of a URL, or which rule would stop it')
    .argument('<dir>', 'the collection')
    .argument('<url>')
    .option('--json', 'print it as JSON')
    .action(async (dir: string, url: string, { json }: { json?: boolean }) => {
      const { capture: row, ...why } = await askWhy(dir, url);
      const capture = row && {
        url: row.url,
        time: new Date(row.timeMs).toISOString(),
        status: row.status,
        verdict: row.verdict,
        reason: row.reason,
      };
      if (json) return writeLines([toJson({ ...why, capture })]);
      const lines = [
        why.answer,
        ...(capture
          ? [`Its best capture is from ${capture.time}: ${capture.status ?? 'no status'}, ${capture.verdict}.`]
          : []),
        ...why.referrers.map((referrer, index) => `${index === 0 ? 'Found on' : '  linked from'} ${referrer}`),
      ];
      await say(lines);
    });
}
