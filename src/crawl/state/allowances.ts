import type { TargetSettings } from '../../protocol/settings.ts';
import { targetSettings } from '../../settings/resolve.ts';
import type { RunState } from './run-state.ts';

/** Commits are grouped, so a fast target needs this many more URLs under way than it has in flight. */
const UNCOMMITTED_PER_TARGET = 48;

/** What the user's page and byte limits still allow. */
export class Allowances {
  private wasOutOfPages = false;

  constructor(private readonly state: RunState) {}

  /** Over all targets (null), or for one. */
  pagesLeft(target: string | null): number {
    const { statistics, settings } = this.state;
    const { counts, pagesUnsettled } = target === null ? statistics.whole : statistics.of(target);
    const limit = target === null ? settings.maxPages : this.capsOf(target).maxTargetPages;
    return Math.max(0, (limit ?? Infinity) - counts.pagesTried - pagesUnsettled);
  }

  /** True when the page limit has been reached, or has had a page given back, since the last call. */
  pageLimitChanged(): boolean {
    const wasOut = this.wasOutOfPages;
    this.wasOutOfPages = this.pagesLeft(null) === 0;
    return wasOut !== this.wasOutOfPages;
  }

  isOutOfBytes(target: string): boolean {
    return this.state.statistics.of(target).counts.bytes >= (this.capsOf(target).maxTargetBytes ?? Infinity);
  }

  /** Depth-first has to see a page's links before it can choose the next page. */
  unsettledLimit(target: string): number {
    const { concurrency, maxTargetBytes } = this.capsOf(target);
    return concurrency + (this.state.settings.order === 'dfs' || maxTargetBytes !== null ? 0 : UNCOMMITTED_PER_TARGET);
  }

  private capsOf(target: string): TargetSettings {
    return targetSettings(this.state.settings, target);
  }
}
