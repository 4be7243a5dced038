import { useEffect } from 'react';
import { create } from 'zustand';
import type { WatchView } from '../../src/protocol/watch.ts';
import { callEngine } from './bridge.ts';
import { keepServerNotice } from './kept-notices.ts';
import { useApp, useIsRemote } from './store.ts';
import { useLoad } from './use-query.ts';

const POLL_MS = 2000;

/** The open collection's watch. Undefined until that is known, and null if it has none. */
export const useWatch = create<{ watch: WatchView | null | undefined; error: string | null }>(() => ({
  watch: undefined,
  error: null,
}));

/** The app shows the notices of its own collections. Those of a server's are shown by whoever has one open. */
async function showNotices(): Promise<void> {
  for (const { title, body } of await callEngine('takeNotices', {})) {
    if (globalThis.Notification?.permission === 'granted') new Notification(title, { body });
    keepServerNotice({ title, body });
  }
}

/** Polled, since another process may be the one that keeps the schedule. */
export function useFollowWatch(): void {
  const dir = useApp(({ collection, run }) => (run?.fleet ? null : (collection?.dir ?? null)));
  const revision = useApp((state) => state.revision);
  const isRemote = useIsRemote();
  const load = async (): Promise<{ dir: string | null; watch: WatchView | null }> => {
    const watch = await callEngine('watch', {});
    if (isRemote && watch?.settings.desktop) await showNotices();
    return { dir, watch };
  };
  const { data, error } = useLoad(dir && `${dir} ${revision}`, load, POLL_MS);
  const watch = error ? null : data?.dir === dir ? data.watch : undefined;
  useEffect(() => useWatch.setState({ watch, error }), [watch, error]);
}
