import { useEffect, useRef, useState } from 'react';
import { messageOf } from '../../src/protocol/errors.ts';
import type { Input, Output, RequestName } from '../../src/protocol/requests.ts';
import { callEngine } from './bridge.ts';
import { useApp, useIsLive } from './store.ts';

export interface Loaded<Data> {
  /** The last answer, which stays on show while the next is on its way. */
  data: Data | undefined;
  error: string | null;
  isCurrent: boolean;
}

/** Loads whenever `key` changes, and again `refreshMs` after each answer if that is set. A null key loads nothing. */
export function useLoad<Data>(
  key: string | null,
  load: () => Promise<Data>,
  refreshMs: number | null = null,
): Loaded<Data> {
  const [state, setState] = useState<{ key: string | null; data?: Data; error: string | null }>({
    key: null,
    error: null,
  });
  const latest = useRef({ load, refreshMs });
  latest.current = { load, refreshMs };
  const isRefreshing = refreshMs !== null;
  useEffect(() => {
    if (key === null) return;
    let isWanted = true;
    let timer: number | undefined;
    let lastTookMs = 0;
    const refresh = async (): Promise<void> => {
      const startedAtMs = performance.now();
      const next = await latest.current.load().then(
        (data) => ({ data, error: null }),
        (error: unknown) => ({ data: undefined, error: messageOf(error) }),
      );
      if (!isWanted) return;
      setState({ key, ...next });
      // A slow query is repeated less often, so that it cannot keep the query thread to itself. One slow answer does
      // not count: the first has to wait for the thread to start.
      const tookMs = performance.now() - startedAtMs;
      const waitMs = Math.max(latest.current.refreshMs ?? 0, Math.min(tookMs, lastTookMs) * 4);
      lastTookMs = tookMs;
      if (isRefreshing) timer = window.setTimeout(refresh, waitMs);
    };
    void refresh();
    return () => {
      isWanted = false;
      clearTimeout(timer);
    };
  }, [key, isRefreshing]);
  return {
    data: key === null ? undefined : state.data,
    error: key === null ? null : state.error,
    isCurrent: state.key === key,
  };
}

/** An engine query that is repeated every `liveMs` while the crawl is running. */
export function useQuery<Name extends RequestName>(
  name: Name,
  input: Input<Name> | null,
  liveMs: number | null = null,
): Loaded<Output<Name>> {
  const revision = useApp((state) => state.revision);
  const isLive = useIsLive();
  const key = input && JSON.stringify([name, input, revision]);
  return useLoad(key, () => callEngine(name, input as Input<Name>), isLive ? liveMs : null);
}

export function useDebounced<Value>(value: Value, delayMs = 250): Value {
  const [settled, setSettled] = useState(value);
  useEffect(() => {
    const timer = setTimeout(() => setSettled(value), delayMs);
    return () => clearTimeout(timer);
  }, [value, delayMs]);
  return settled;
}
