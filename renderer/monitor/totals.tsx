import type { ReactElement } from 'react';
import { formatBytes, formatCount, formatDuration, formatShare, plural, roundRate } from '../../src/protocol/format.ts';
import { pagesSaved } from '../../src/protocol/status.ts';
import { challengesOf, shownValidShare } from '../../src/protocol/verdicts.ts';
import type { RunView, TargetView } from '../../src/protocol/views.ts';
import { type Figure, Figures } from '../shared/parts.tsx';
import { useApp } from '../shared/store.ts';

/** The slowest target decides, and links not yet found can only add to it, so this is a lower bound. */
function timeLeft(
  run: RunView,
  targets: Iterable<TargetView>,
  durationSeconds: number | null | undefined,
  hasPageLimit: boolean,
): string {
  if (run.state !== 'crawling') return '–';
  let longestMs = 0;
  for (const { state, queued, rate, allowedRate, learnedLimit, untilMs } of targets) {
    const pace = rate || allowedRate || learnedLimit;
    if (!pace || state === 'parked' || state === 'paused' || state === 'capped') continue;
    longestMs = Math.max(longestMs, (queued / pace) * 1000 + Math.max(0, (untilMs ?? 0) - run.atMs));
  }
  const deadlineMs = (durationSeconds ?? Infinity) * 1000 - run.activeMs;
  if (deadlineMs < longestMs) return `≤ ${formatDuration(Math.ceil(deadlineMs / 1000) * 1000)}`;
  if (hasPageLimit || longestMs === 0 || run.activeMs < 15_000) return 'unknown';
  return `≥ ${formatDuration(longestMs < 90_000 ? Math.ceil(longestMs / 10_000) * 10_000 : longestMs)}`;
}

export function Totals(): ReactElement {
  const run = useApp((state) => state.run) as RunView;
  const left = useApp(({ targets, config }) =>
    timeLeft(run, targets.values(), config.duration, Boolean(config.maxPages ?? config.maxTargetPages)),
  );
  const { savedMedia, queued, rate, verdicts, bytes, failed } = run.totals;
  const figures: Figure[] = [
    [
      'Pages saved',
      formatCount(pagesSaved(run.totals)),
      savedMedia ? `Without ${plural(savedMedia, 'linked image, video, sound or font file')}` : undefined,
    ],
    ['Queued', formatCount(queued)],
    ['Requests/s', String(roundRate(rate))],
    ['Valid', formatShare(shownValidShare(run.totals)), 'Real pages and redirects, as a share of all requests'],
    ['429s', formatCount(verdicts.throttled), 'Responses that asked us to slow down'],
    ['Challenges', formatCount(challengesOf(verdicts)), 'Challenge, block and suspect pages'],
    ['Failed', formatCount(failed), 'URLs that were given up on'],
    ['Received', formatBytes(bytes)],
    ['On disk', formatBytes(run.diskBytes), "The collection's WARC files"],
    ['Time left', left, 'For what is queued now, at the present pace'],
  ];
  return <Figures figures={figures} />;
}
