// How a run stands, as `andante status --json` prints it and the library reports it.
import type { Config } from './settings.ts';
import { totalOf, type VerdictCounts, validShare } from './verdicts.ts';
import type { EndReason, PaceState, RunView, Snapshot, Tally, TargetView } from './views.ts';

interface Figures {
  saved: number;
  savedMedia: number;
  queued: number;
  failed: number;
  skipped: number;
  inFlight: number;
  requests: number;
  bytes: number;
  /** Requests a second over the last few seconds. */
  rate: number;
  validShare: number | null;
  verdicts: Partial<VerdictCounts>;
}

export interface CrawlProgress extends Figures {
  /** Null for a collection that nothing has been crawled into. */
  run: number | null;
  /** `locked`: a process that cannot be asked is writing to the collection. */
  state: RunView['state'] | 'locked';
  endReason: EndReason | null;
  /** Why the crawl has paused by itself, such as a full disk. */
  pauseReason: string | null;
  /** Spent crawling, without pauses. */
  seconds: number;
}

interface TargetStatus extends Figures {
  name: string;
  state: PaceState;
  stateText: string;
  /** When its hold or wait ends, in ISO 8601. */
  until: string | null;
  maxRate: number | null;
  allowedRate: number | null;
  learnedLimit: number | null;
}

export interface CrawlStatus extends CrawlProgress {
  collection: string;
  targets: TargetStatus[];
}

/** A `target` is a host, a URL on it, or a group such as `*.example.com`. Without one, the whole crawl is meant. */
export interface CrawlSteering {
  status(): Promise<CrawlStatus>;
  pause(target?: string): Promise<void>;
  resume(target?: string): Promise<void>;
  /** Ends the crawl cleanly, and leaves it resumable. */
  stop(): Promise<void>;
  /** Takes keys of the settings file. */
  set(settings: Config, target?: string): Promise<void>;
  add(urls: string | string[]): Promise<{ added: number; refused: { url: string; reason: string }[] }>;
  /** What became of a URL, or which rule would stop it. */
  why(url: string): Promise<string>;
}

function figuresOf(tally: Partial<Tally> = {}): Figures {
  const { saved = 0, savedMedia = 0, queued = 0, failed = 0, skipped = 0, inFlight = 0, bytes = 0, rate = 0 } = tally;
  const { verdicts } = tally;
  const requests = verdicts ? totalOf(verdicts) : 0;
  const share = verdicts ? validShare(verdicts) : null;
  return {
    saved,
    savedMedia,
    queued,
    failed,
    skipped,
    inFlight,
    requests,
    bytes,
    rate,
    validShare: share,
    verdicts: verdicts ?? {},
  };
}

export function progressOf(run: RunView | null): CrawlProgress {
  const { id = null, state = 'ended', endReason = null, pauseReason = null, activeMs = 0 } = run ?? {};
  return {
    run: id,
    state: run?.isLocked ? 'locked' : state,
    endReason,
    pauseReason,
    seconds: Math.round(activeMs / 100) / 10,
    ...figuresOf(run?.totals),
  };
}

function targetStatus(view: TargetView): TargetStatus {
  const { name, state, stateText, untilMs, tuning, allowedRate, learnedLimit } = view;
  const until = untilMs === null ? null : new Date(untilMs).toJSON();
  return { name, state, stateText, until, maxRate: tuning.maxRate, allowedRate, learnedLimit, ...figuresOf(view) };
}

export function statusOf({ collection, run, targets }: Snapshot): CrawlStatus {
  return { collection: collection?.dir ?? '', ...progressOf(run), targets: targets.map(targetStatus) };
}

/** The figure that a person is shown as "pages saved". */
export function pagesSaved({ saved, savedMedia = 0 }: Pick<Tally, 'saved' | 'savedMedia'>): number {
  return saved - savedMedia;
}

/** Null for an exit that has no price. */
export function costOf({ bytes, pricePerGb }: { bytes: number; pricePerGb: number | null }): number | null {
  return pricePerGb === null ? null : (bytes / 1e9) * pricePerGb;
}
