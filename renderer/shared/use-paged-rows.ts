import { useCallback, useRef, useState } from 'react';
import { useApp, useIsLive } from './store.ts';
import { useLoad } from './use-query.ts';

const PAGE_ROWS = 50;
/** Chromium cannot lay out a taller list. Filters reach the rest. */
const MAX_LISTED_ROWS = 500_000;

export interface PagedRows<Row> {
  total: number | undefined;
  count: number;
  error: string | null;
  rowAt(index: number): Row | undefined;
  indexOf(matches: (row: Row) => boolean): number;
  onRange(firstIndex: number, lastIndex: number): void;
  onHover(isOver: boolean): void;
}

/**
 * Holds only the stretch of a long list that is in view. With `holdsStill`, it does not refresh under the pointer, unless
 * that has rested for `maxHoldMs`.
 */
export function usePagedRows<Row>(
  filterKey: string,
  load: (offset: number, limit: number) => Promise<{ total: number; rows: Row[] }>,
  options: { liveMs: number | null; holdsStill: boolean; maxHoldMs?: number },
): PagedRows<Row> {
  const [{ offset, limit }, setWindow] = useState({ offset: 0, limit: PAGE_ROWS * 2 });
  const revision = useApp((state) => state.revision);
  const isLive = useIsLive();
  const heldUntilMs = useRef(0);
  const key = JSON.stringify([filterKey, offset, limit, revision, isLive]);
  const shown = useRef<{ key: string; offset: number; total: number; rows: Row[] } | null>(null);
  const { data, error } = useLoad(
    key,
    async () => {
      const holds = (): boolean => options.holdsStill && Date.now() < heldUntilMs.current && shown.current?.key === key;
      const page = holds() ? null : await load(offset, limit);
      if (page && !holds()) shown.current = { key, offset, ...page };
      return shown.current;
    },
    isLive ? options.liveMs : null,
  );
  const onRange = useCallback((firstIndex: number, lastIndex: number) => {
    const start = Math.max(0, Math.floor(firstIndex / PAGE_ROWS) - 1) * PAGE_ROWS;
    const size = Math.min(1000, (Math.ceil((lastIndex + 1) / PAGE_ROWS) + 1) * PAGE_ROWS - start);
    setWindow((old) => (old.offset === start && old.limit === size ? old : { offset: start, limit: size }));
  }, []);
  return {
    total: data?.total,
    count: Math.min(MAX_LISTED_ROWS, data?.total ?? 0),
    error,
    rowAt: (index) => data?.rows[index - data.offset],
    indexOf(matches) {
      const index = data?.rows.findIndex(matches) ?? -1;
      return index < 0 ? -1 : index + (data?.offset ?? 0);
    },
    onRange,
    onHover(isOver) {
      heldUntilMs.current = isOver ? Date.now() + (options.maxHoldMs ?? Infinity) : 0;
    },
  };
}
