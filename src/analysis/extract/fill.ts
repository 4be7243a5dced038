import type { ExtractedRow, FillRate } from '../../protocol/analysis.ts';

/** Counts, for each run, the pages read and the fields that had a value. */
export class FillCounter {
  private readonly byRun = new Map<number | null, FillRate>();

  add(run: number | null, { values, error }: ExtractedRow): void {
    if (error !== null) return;
    const { pages = 0, filled = [] } = this.byRun.get(run) ?? {};
    const counts = values.map((value, index) => (filled[index] ?? 0) + (value ? 1 : 0));
    this.byRun.set(run, { run, pages: pages + 1, filled: counts });
  }

  /** Imported captures first, then the runs in order. */
  get rates(): FillRate[] {
    return [...this.byRun.values()].sort((a, b) => (a.run ?? 0) - (b.run ?? 0));
  }
}
