import { useMemo } from 'react';
import { create } from 'zustand';
import type { Config } from '../../src/protocol/settings.ts';
import { useApp } from '../shared/store.ts';

/** Only the keys that were edited, so that applying them later does not take back a slider moved meanwhile. */
const useEdits = create<{ dir: string | undefined; edits: Config | null }>(() => ({ dir: undefined, edits: null }));

function differences(from: Record<string, unknown>, to: Record<string, unknown>): Config | null {
  const keys = Object.keys({ ...from, ...to }).filter((key) => JSON.stringify(from[key]) !== JSON.stringify(to[key]));
  return keys.length === 0 ? null : Object.fromEntries(keys.map((key) => [key, to[key]]));
}

/** Settings that are not applied yet. They survive a look at another screen. */
export function useDraft(): [draft: Config | null, setDraft: (draft: Config | null) => void] {
  const saved = useApp((state) => state.config);
  const dir = useApp((state) => state.collection?.dir);
  const edits = useEdits((state) => (state.dir === dir ? state.edits : null));
  const draft = useMemo(
    () =>
      edits && Object.fromEntries(Object.entries({ ...saved, ...edits }).filter(([, value]) => value !== undefined)),
    [saved, edits],
  );
  return [draft, (next) => useEdits.setState({ dir, edits: next && differences(saved, next) })];
}
