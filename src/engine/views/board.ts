import { listTraps, listUrls, robotsTrouble } from '../../collection/urls.ts';
import type { Run } from '../../crawl/run/run.ts';
import { Allowances } from '../../crawl/state/allowances.ts';
import type { RunState } from '../../crawl/state/run-state.ts';
import type { Meter } from '../../crawl/state/statistics.ts';
import type { UrlCounts } from '../../frontier/run-urls.ts';
import type { ExitView } from '../../protocol/exits.ts';
import type { UrlRow } from '../../protocol/rows.ts';
import { totalOf, validShare } from '../../protocol/verdicts.ts';
import type { RunSummary, RunView, Tally, TargetView } from '../../protocol/views.ts';
import { systemClock } from '../../system/clock.ts';
import { exitStanding, exitViews } from './exit-views.ts';

/** A target that has been due for this long without its turn is held back by us, not by its pace. */
const STARVED_MS = 500;

type Standing = Pick<TargetView, 'state' | 'stateText' | 'untilMs'>;

/** Describes a run for its clients, whether it is crawling (`run`) or has ended (null). */
export class Board {
  constructor(
    readonly state: RunState,
    readonly run: Run | null,
  ) {}

  runView(): RunView {
    const { db, record, statistics } = this.state;
    const indexedBytes = db.get<{ bytes: number }>('SELECT total(indexed_bytes) AS bytes FROM files')?.bytes ?? 0;
    return {
      id: record.id,
      ...(this.run?.status ?? { state: 'ended', pauseReason: null }),
      endReason: this.run ? null : (record.endReason ?? 'crashed'),
      startedAtMs: record.startedAtMs,
      activeMs: this.run?.stopwatch.activeMs ?? record.activeMs,
      atMs: systemClock.nowMs(),
      diskBytes: indexedBytes,
      totals: this.tally(statistics.whole, this.state.counts(null)),
    };
  }

  targetNames(): string[] {
    return this.state.targets();
  }

  allTargets(): TargetView[] {
    return this.targetNames().map((name) => this.targetView(name));
  }

  targetView(name: string): TargetView {
    const { statistics, limiter } = this.state;
    const nowMs = systemClock.nowMs();
    const [meter, counts] = [statistics.of(name), this.state.counts(name)];
    const { inFlight: _slots, ...pace } = limiter.view(name, nowMs);
    const view = { name, ...pace, ...this.standing(name, pace, counts, nowMs), ...this.tally(meter, counts) };
    const isSending = !['holding', 'paused', 'parked', 'idle', 'capped'].includes(view.state);
    return { ...view, rate: isSending ? view.rate : 0, latencyMs: meter.latencyMs, spark: meter.spark(nowMs) };
  }

  exits(): ExitView[] {
    return exitViews(this.state, this.run?.exits ?? null, systemClock.nowMs());
  }

  inFlight(): UrlRow[] {
    return [...(this.run?.visitor.inFlight ?? [])].map(({ id, url, target, kind, depth, attempts, referrerId }) => {
      const referrer = this.state.db.get<{ url: string }>('SELECT url FROM urls WHERE id = ?', referrerId)?.url ?? null;
      return { id, url, target, kind, depth, attempts, referrer, state: 'in-flight', reason: null, dueAtMs: null };
    });
  }

  summary(): RunSummary {
    const { db, record, collection } = this.state;
    const { totals, endReason, activeMs } = this.runView();
    const { verdicts, saved, bytes, queued, failed, skipped } = totals;
    const listed = (state: 'failed' | 'skipped'): UrlRow[] =>
      listUrls(db, record.id, { state, target: null, search: '' }, 0, 100);
    // A seed that only redirects has not been fetched until its destination has.
    const fetchedSeed = `SELECT 1 FROM urls INDEXED BY urls_seeds WHERE run_id = ? AND is_seed = 1
      AND (reread = 1 OR state = 'done' AND coalesce(reason, '') NOT LIKE 'Redirects to %') LIMIT 1`;
    const stuckSeeds = `SELECT url, target, state, reason FROM urls INDEXED BY urls_skipped_seeds
      WHERE run_id = ?1 AND is_seed = 1 AND state = 'skipped'
      UNION ALL SELECT url, target, state, reason FROM urls INDEXED BY urls_by_queue
      WHERE run_id = ?1 AND is_seed = 1 AND state = 'waiting' LIMIT 100`;
    const parked = this.targetsInTrouble().filter(
      ({ state, queued }) => queued > 0 && (state === 'parked' || state === 'paused'),
    );
    return {
      collection: collection.dir,
      run: record.id,
      endReason: endReason ?? 'stopped',
      resumable: queued > 0,
      seedFetched: saved > 0 || db.get(fetchedSeed, record.id) !== undefined,
      seconds: Math.round(activeMs / 100) / 10,
      saved,
      requests: totalOf(verdicts),
      bytes,
      queued,
      failed,
      skipped,
      validShare: validShare(verdicts),
      verdicts,
      failedUrls: listed('failed').map(({ url, reason }) => ({ url, reason: reason ?? '' })),
      unfetchedSeeds: db.all<UrlRow>(stuckSeeds, record.id).map(({ url, target, state, reason }) => {
        const trouble = state === 'waiting' ? robotsTrouble(db, record.id, target) : undefined;
        return { url, reason: trouble?.reason ?? reason ?? '' };
      }),
      parked: parked.map(({ name, stateText, queued }) => ({
        target: name,
        reason: stateText.replace(/^Parked: /, ''),
        queued,
      })),
      exits: this.exits().map(({ label, country, verdicts, failures, bytes, cost }) => {
        return { label, country, requests: totalOf(verdicts), validShare: validShare(verdicts), failures, bytes, cost };
      }),
      traps: listTraps(db, record.id).map((trap) => ({ ...trap })),
    };
  }

  /** Every target that may be parked or paused, without a look at the thousands that cannot be. */
  private targetsInTrouble(): TargetView[] {
    const { db, record, settings } = this.state;
    const sql = `SELECT target FROM pace_memories WHERE memory LIKE '%parkedReason%' OR memory LIKE '%"hold"%'
      UNION SELECT target FROM urls INDEXED BY urls_robots WHERE run_id = ? AND state = 'retrying' AND errand != ''`;
    const names = new Set([
      ...db.all<{ target: string }>(sql, record.id).map(({ target }) => target),
      ...Object.keys(settings.targets),
    ]);
    return [...names].sort().map((name) => this.targetView(name));
  }

  private tally(meter: Meter, { queued, failed, skipped }: UrlCounts): Tally {
    const { verdicts, saved, bytes } = meter.counts;
    const rate = this.run?.status.state === 'crawling' ? meter.rate(systemClock.nowMs()) : 0;
    return { verdicts: { ...verdicts }, saved, bytes, queued, failed, skipped, inFlight: meter.inFlight, rate };
  }

  /** The pace's own account stands unless something outside it binds first. */
  private standing(name: string, pace: Standing, counts: UrlCounts, nowMs: number): Standing {
    const { db, record, statistics } = this.state;
    const say = (state: Standing['state'], stateText: string, untilMs: number | null = null): Standing => ({
      state,
      stateText,
      untilMs,
    });
    const lane = this.run?.scheduler.laneOf(name);
    if (pace.state === 'paused') return pace;
    if (counts.queued === 0 && statistics.of(name).inFlight === 0)
      return say('idle', this.run ? 'Nothing queued' : 'Done');
    if (pace.state === 'parked') return pace;
    const robots = counts.waiting === counts.queued ? robotsTrouble(db, record.id, name) : undefined;
    if (robots && (!lane || lane.state === 'parked')) return say('parked', `Parked: ${robots.reason}`);
    const allowances = new Allowances(this.state);
    if (allowances.isOutOfBytes(name)) return say('capped', 'Reached its byte cap');
    if (allowances.pagesLeft(name) === 0) return say('capped', 'Reached its page cap');
    if (allowances.pagesLeft(null) === 0 && (!lane || lane.state === 'idle'))
      return say('capped', 'The page limit is reached');
    if (pace.state === 'holding') return pace;
    if (!this.run) return say('idle', 'Stopped');
    if (this.run.status.state !== 'crawling')
      return say('waiting', this.run.status.state === 'paused' ? 'The crawl is paused' : 'Stopping');
    const byExits = exitStanding(this.run.exits, name, nowMs);
    if (byExits?.state === 'holding') return byExits;
    if (robots) return say('holding', robots.reason, robots.dueAtMs);
    if (counts.waiting === counts.queued && counts.waiting > 0) return say('waiting', 'Reading robots.txt');
    if (lane?.state === 'retry-wait') return say('waiting', 'Waiting to retry', lane.dueAtMs);
    const shortage = lane?.state === 'ready' && nowMs - lane.readySinceMs > STARVED_MS ? this.run.shortage : null;
    return shortage ? say('capacity', `Held back by our own ${shortage}`) : (byExits ?? pace);
  }
}
