import type { HistoryPoint } from '../../src/protocol/rows.ts';
import { useApp } from './store.ts';
import { useQuery } from './use-query.ts';

const NO_POINTS: HistoryPoint[] = [];

/** The run's history, or one target's, over the range that all charts share. */
export function useHistory(target: string | null): HistoryPoint[] {
  const lastMs = useApp((state) => state.chartRangeMs);
  return useQuery('history', { target, lastMs, maxPoints: 150 }, 1000).data ?? NO_POINTS;
}
