import { create } from 'zustand';
import type { Attachment } from '../../src/protocol/desktop.ts';
import type { FileTypes } from '../../src/protocol/file-jobs.ts';

export type RemoteDialog =
  | { name: 'attach' | 'collections' | 'fleet' | 'secrets' }
  | { name: 'format'; kinds: FileTypes; choose(extension: string | null): void };

export const useRemote = create<{ attachment: Attachment | null; dialog: RemoteDialog | null }>(() => ({
  attachment: null,
  dialog: null,
}));

/** Otherwise this is the desktop app, whose preload has put its bridge here. */
export const isBrowser = !('andante' in window);

export const closeDialog = (): void => useRemote.setState({ dialog: null });

export function useIsRemote(): boolean {
  return useRemote(({ attachment }) => attachment !== null);
}
