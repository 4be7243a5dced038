// What an engine is given, and what it tells its listeners.
import type { Machine } from '../crawl/crawler.ts';
import type { RunOptions } from '../crawl/run.ts';
import type { EndReason, EngineEvent } from '../protocol/views.ts';
import type { SeedBatches } from './start-run.ts';

export interface EngineOptions extends Machine, RunOptions {
  /** No monitor is watching unless one attaches, so events' snapshots leave the targets out and updates hold only a few. */
  isBrief?: boolean;
  /** More seeds for the first run that is started or resumed. */
  moreSeeds?: SeedBatches;
}

export interface RunEnd {
  dir: string;
  runId: number;
  reason: EndReason;
  /** Why it crashed, if it did. */
  failure: string | null;
  /** It was a worker's, and some worker of its fleet has fetched something. */
  hasFleetFetched: boolean;
}

export interface EngineEvents {
  /** The protocol's own events, for clients. */
  message: [EngineEvent];
  runStarted: [{ dir: string; runId: number }];
  /** Comes once the collection is free for another writer. */
  runEnded: [RunEnd];
  targetParked: [{ dir: string; target: string; reason: string }];
}
