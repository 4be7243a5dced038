import { DIRECT } from '../pacing/exits/exit.ts';
import { formatBytes, formatCost, formatCount, formatDuration, formatShare, plural } from '../protocol/format.ts';
import { challengesOf } from '../protocol/verdicts.ts';
import type { EndReason, RunSummary } from '../protocol/views.ts';
import { quoted } from './output.ts';

const LISTED = 10;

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
const RESUME_FLAGS: Partial<Record<EndReason, string>> = {
  'max-pages': ' --max-pages N',
  duration: ' --duration SECONDS',
  'max-spend': ' --max-spend SUM',
};

function section(title: string, total: number, lines: string[]): string[] {
  if (lines.length === 0) return [];
  const more = total > LISTED ? [`and ${formatCount(total - LISTED)} more`] : [];
  return [`${title}:`, ...[...lines.slice(0, LISTED), ...more].map((line) => `  ${line}`)];
}

function exitLine({ label, country, requests, validShare, failures, bytes, cost }: RunSummary['exits'][0]): string {
  const figures = [plural(requests, 'request'), requests > 0 && `${formatShare(validShare)} valid`, formatBytes(bytes)];
  const extras = [failures > 0 && plural(failures, 'proxy failure'), cost !== null && `cost ${formatCost(cost)}`];
  return `${label}${country ? ` (${country})` : ''}: ${[...figures, ...extras].filter(Boolean).join(', ')}`;
}

export function summaryText(summary: RunSummary, dir: string): string {
  const { saved, requests, bytes, seconds, verdicts, failed, skipped, queued, endReason } = summary;
  const withReason = ({ url, reason }: { url: string; reason: string }): string => `${url}: ${reason}`;
  const proxies = summary.exits.filter(({ label }) => label !== DIRECT);
  const cost = proxies.reduce((sum, exit) => sum + (exit.cost ?? 0), 0);
  return [
    `${ENDINGS[endReason]}: ${plural(saved, 'page')} saved to ${dir} in ${formatDuration(seconds * 1000)}.`,
    `${plural(requests, 'request')}, ${formatBytes(bytes)}, ${formatShare(summary.validShare)} valid; ` +
      `${verdicts.throttled} throttled, ${challengesOf(verdicts)} challenged, ${formatCount(failed)} failed, ${formatCount(skipped)} skipped.`,
    ...section(cost > 0 ? `Exits, which cost ${formatCost(cost)}` : 'Exits', proxies.length, proxies.map(exitLine)),
    ...section('Failed', failed, summary.failedUrls.map(withReason)),
    ...section('Seeds not fetched', summary.unfetchedSeeds.length, summary.unfetchedSeeds.map(withReason)),
    ...section(
      'Parked',
      summary.parked.length,
      summary.parked.map(({ target, reason, queued }) => `${target} (${formatCount(queued)} queued): ${reason}`),
    ),
    ...section(
      'Traps held back',
      summary.traps.length,
      summary.traps.map(
        ({ reason, pattern, count }) => `${plural(count, 'URL')}. ${reason} To exclude them: --exclude '${pattern}'`,
      ),
    ),
    ...(summary.resumable
      ? [
          `${plural(queued, 'URL')} still queued. To continue: andante resume ${quoted(dir)}${RESUME_FLAGS[endReason] ?? ''}`,
        ]
      : []),
  ].join('\n');
}
