import { audit } from '../../analysis/audit/audit.ts';
import { hasLiveWriter } from '../../collection/collection.ts';
import { listFamilies } from '../../collection/family-table.ts';
import { hasFetchedSeed, indexedBytes, possiblyParkedTargets, unfetchedSeeds } from '../../collection/runs.ts';
import { listTraps, robotsTrouble } from '../../collection/urls.ts';
import { CrawlLimits } from '../../crawl/crawl-limits.ts';
import type { Crawler } from '../../crawl/crawler.ts';
import type { Run } from '../../crawl/run.ts';
import type { Meter } from '../../crawl/statistics.ts';
import type { UrlCounts } from '../../frontier/run-urls.ts';
import type { ExitView } from '../../protocol/exits.ts';
import { plural } from '../../protocol/format.ts';
import type { UrlRow } from '../../protocol/rows.ts';
import { totalOf, validShare } from '../../protocol/verdicts.ts';
import type { RunSummary, TargetView } from '../../protocol/views.ts';
import type { Activity, Figures } from './board.ts';
import { exitViews, statusByExits } from './exit-views.ts';

/** A target that has been due for this long without its turn is held back by us, not by its pace. */
const STARVED_MS = 500;
const SLOW_ANSWER_MS = 3000;

type Status = Pick<TargetView, 'state' | 'stateText' | 'untilMs'>;

const status = (state: Status['state'], stateText: string, untilMs: number | null = null): Status => ({
  state,
  stateText,
  untilMs,
});

/** The figures of this process's run, whether it is crawling or has ended (no `crawler`). */
export class LocalFigures implements Figures {
  private readonly limits: CrawlLimits;
  /** A run with no end on record has crashed, unless another process holds the lock. */
  private readonly isLocked: boolean;

  constructor(
    private readonly parts: Omit<Run, 'secrets' | 'log'>,
    private readonly crawler: Crawler | null,
  ) {
    this.limits = new CrawlLimits(parts);
    this.isLocked = !crawler && parts.record.endReason === null && hasLiveWriter(parts.collection.dir);
  }

  run(): ReturnType<Figures['run']> {
    const { crawler, isLocked } = this;
    const { collection, record, statistics } = this.parts;
    return {
      ...(crawler?.status ?? { state: 'ended', pauseReason: null }),
      endReason: crawler || isLocked ? null : (record.endReason ?? 'crashed'),
      ...(isLocked && { isLocked }),
      startedAtMs: record.startedAtMs,
      activeMs: crawler?.activeMs ?? record.activeMs,
      diskBytes: indexedBytes(collection.db),
      totals: this.activityOf(statistics.whole),
    };
  }

  target(name: string, counts: UrlCounts): ReturnType<Figures['target']> {
    const { statistics, limiter, clock } = this.parts;
    const [meter, nowMs] = [statistics.of(name), clock.nowMs()];
    const pace = limiter.view(name, nowMs);
    // Node 20 takes several times as long to spread these, which shows with thousands of targets.
    const view = Object.assign({}, pace, this.statusOf(name, pace, counts, nowMs), this.activityOf(meter));
    const isSending = !['holding', 'paused', 'parked', 'idle', 'capped'].includes(view.state);
    return Object.assign(view, {
      rate: isSending ? view.rate : 0,
      latencyMs: meter.latencyMs,
      spark: meter.spark(nowMs),
    });
  }

  isMoving({ name, state, inFlight, refusalsLeft, tuning }: TargetView): boolean {
    const isRefilling = (refusalsLeft ?? Infinity) < (tuning.refusalBudget ?? 0);
    return (
      state === 'capacity' ||
      inFlight > 0 ||
      isRefilling ||
      this.parts.statistics.of(name).isRecentlyActive(this.parts.clock.nowMs())
    );
  }

  exits(): ExitView[] {
    return exitViews(this.parts, this.crawler?.exitLimiter ?? null);
  }

  inFlight(): UrlRow[] {
    return (this.crawler?.leasesInFlight() ?? []).map(({ id, url, target, kind, depth, attempts, referrer = null }) => {
      return { id, url, target, kind, depth, attempts, referrer, state: 'in-flight', reason: null, dueAtMs: null };
    });
  }

  summary(): RunSummary {
    const { record, queues, settings } = this.parts;
    const { db, dir } = this.parts.collection;
    const {
      totals: { verdicts, saved, savedMedia, bytes },
      endReason,
      activeMs,
    } = this.run();
    const { queued, failed, skipped } = queues.counts(null);
    const failedUrls = queues.localUrls.list({ state: 'failed', target: null, search: '' }, 0, 100).rows;
    const mayBeParked = new Set([...possiblyParkedTargets(db, record.id), ...Object.keys(settings.current.targets)]);
    return {
      collection: dir,
      run: record.id,
      endReason: endReason ?? 'stopped',
      resumable: queued > 0,
      seedFetched: saved > 0 || hasFetchedSeed(db, record.id),
      seconds: Math.round(activeMs / 100) / 10,
      saved,
      savedMedia,
      requests: totalOf(verdicts),
      bytes,
      queued,
      failed,
      skipped,
      validShare: validShare(verdicts),
      verdicts,
      failedUrls: failedUrls.map(({ url, reason }) => ({ url, reason: reason ?? '' })),
      unfetchedSeeds: unfetchedSeeds(db, record.id).map(({ url, target, state, reason }) => {
        const robots = state === 'waiting' ? robotsTrouble(db, record.id, target) : undefined;
        return { url, reason: robots?.reason ?? reason ?? '' };
      }),
      parked: [...mayBeParked].sort().flatMap((target) => {
        const counts = queues.counts(target);
        const { state, stateText } = this.target(target, counts);
        if (counts.queued === 0 || (state !== 'parked' && state !== 'paused')) return [];
        return [{ target, reason: stateText.replace(/^Parked: /, ''), queued: counts.queued }];
      }),
      exits: this.exits().map(({ label, country, verdicts, failures, bytes, cost }) => {
        return { label, country, requests: totalOf(verdicts), validShare: validShare(verdicts), failures, bytes, cost };
      }),
      traps: listTraps(db, record.id).map((trap) => ({ ...trap })),
      heldFamilies: listFamilies(db, record.id, null, 100).flatMap((family) => (family.held > 0 ? { ...family } : [])),
      findings: audit(db),
    };
  }

  private activityOf(meter: Meter): Activity {
    const { verdicts, saved, savedMedia = 0, bytes } = meter.counts;
    const rate = this.crawler?.status.state === 'crawling' ? meter.rate(this.parts.clock.nowMs()) : 0;
    return { verdicts: { ...verdicts }, saved, savedMedia, bytes, inFlight: meter.inFlight, rate };
  }

  /** The limiter's own account stands unless something outside it binds first. */
  private statusOf(name: string, pace: Status, counts: UrlCounts, nowMs: number): Status {
    const { crawler, limits } = this;
    const { collection, record, statistics } = this.parts;
    const scheduled = crawler?.scheduleOf(name);
    if (pace.state === 'paused') return pace;
    if (counts.queued === 0 && statistics.of(name).inFlight === 0)
      return status('idle', crawler ? 'Nothing queued' : counts.done > 0 ? 'Done' : 'Nothing saved');
    if (pace.state === 'parked') return pace;
    const robots = counts.waiting === counts.queued ? robotsTrouble(collection.db, record.id, name) : undefined;
    if (robots && (!scheduled || scheduled.state === 'parked')) return status('parked', `Parked: ${robots.reason}`);
    if (limits.isOutOfBytes(name)) return status('capped', 'Reached its byte cap');
    if (limits.pagesLeft(name) === 0) return status('capped', 'Reached its page cap');
    if (limits.pagesLeft(null) === 0 && (!scheduled || scheduled.state === 'idle'))
      return status('capped', 'The page limit is reached');
    if (pace.state === 'holding') return pace;
    if (this.isLocked) return status('waiting', 'In use by another process');
    if (!crawler) return status('idle', 'Stopped');
    const { state } = crawler.status;
    if (state !== 'crawling') return status('waiting', state === 'paused' ? 'The crawl is paused' : 'Stopping');
    const byExits = statusByExits(crawler.exitLimiter, name, nowMs);
    if (byExits?.state === 'holding') return byExits;
    if (robots) return status('holding', robots.reason, robots.dueAtMs);
    if (scheduled?.readingRobots || (counts.waiting === counts.queued && counts.waiting > 0))
      return status('waiting', 'Reading robots.txt');
    if (scheduled?.state === 'retry-wait') return status('waiting', 'Waiting to retry', scheduled.dueAtMs);
    const meter = statistics.of(name);
    if (meter.inFlight > 0 && meter.silentMs(nowMs) > SLOW_ANSWER_MS && meter.rate(nowMs) === 0)
      return status('waiting', `Waiting for ${plural(meter.inFlight, 'slow answer')}`);
    const shortage =
      scheduled?.state === 'ready' && nowMs - scheduled.readySinceMs > STARVED_MS ? crawler.shortage : null;
    return shortage ? status('capacity', `Held back by our own ${shortage}`) : (byExits ?? pace);
  }
}
