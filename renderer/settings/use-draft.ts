import { useMemo, useState } from 'react';
import { create } from 'zustand';
import { applyPatch, diff, type Patch } from '../../src/protocol/patch.ts';
import type { Config } from '../../src/protocol/settings.ts';
import { useApp } from '../shared/store.ts';

/** Settings that are not applied yet. They are kept as a patch, so that they follow what others change meanwhile. */
interface Draft {
  /** The saved config with the patch applied. */
  config: Config;
  patch: Patch;
  /** Null discards the draft. */
  setConfig(config: Config | null): void;
}

const NO_CHANGES: Patch = [];
const useKeptPatch = create<{ dir: string | undefined; patch: Patch }>(() => ({ dir: undefined, patch: NO_CHANGES }));

function usePatched(patch: Patch, setPatch: (patch: Patch) => void): Draft {
  const saved = useApp((state) => state.config);
  const config = useMemo(() => applyPatch(saved, patch), [saved, patch]);
  return { config, patch, setConfig: (next) => setPatch(next ? diff(saved, next) : NO_CHANGES) };
}

/** A draft that ends with its component. */
export function useDraft(): Draft {
  return usePatched(...useState(NO_CHANGES));
}

/** The Settings screen's draft, which survives a look at another screen. */
export function useKeptDraft(): Draft {
  const dir = useApp((state) => state.collection?.dir);
  const patch = useKeptPatch((state) => (state.dir === dir ? state.patch : NO_CHANGES));
  return usePatched(patch, (next) => useKeptPatch.setState({ dir, patch: next }));
}
