import type { TargetSettings } from '../protocol/settings.ts';
import { targetSettings } from '../settings/resolve.ts';
import type { Run } from './run.ts';

/** Commits are grouped, so a fast target needs this many more URLs under way than it has in flight. */
const UNCOMMITTED_PER_TARGET = 48;

/** What the user's page and byte limits still allow. */
export class CrawlLimits {
  private wasOutOfPages = false;

  /** `hasRoomFor` is false while too many of a target's pages wait for the browser. */
  constructor(
    private readonly run: Pick<Run, 'settings' | 'statistics'>,
    private readonly hasRoomFor: (target: string) => boolean = () => true,
  ) {}

  /** Over all targets (null), or for one. */
  pagesLeft(target: string | null): number {
    const { statistics, settings } = this.run;
    if (target !== null && !this.hasRoomFor(target)) return 0;
    const { counts, pagesUncommitted } = target === null ? statistics.whole : statistics.of(target);
    const limit = target === null ? settings.current.maxPages : this.capsOf(target).maxTargetPages;
    return Math.max(0, (limit ?? Infinity) - counts.pagesTried - pagesUncommitted);
  }

  /** True when the page limit has been reached, or has had a page given back, since the last call. */
  pageLimitChanged(): boolean {
    const wasOut = this.wasOutOfPages;
    this.wasOutOfPages = this.pagesLeft(null) === 0;
    return wasOut !== this.wasOutOfPages;
  }

  isOutOfBytes(target: string): boolean {
    return this.run.statistics.of(target).counts.bytes >= (this.capsOf(target).maxTargetBytes ?? Infinity);
  }

  /** Depth-first has to see a page's links before it can choose the next page. */
  maxUncommitted(target: string): number {
    const { concurrency, maxTargetBytes } = this.capsOf(target);
    return (
      concurrency + (this.run.settings.current.order === 'dfs' || maxTargetBytes !== null ? 0 : UNCOMMITTED_PER_TARGET)
    );
  }

  private capsOf(target: string): TargetSettings {
    return targetSettings(this.run.settings.current, target);
  }
}
