import { create } from 'zustand';
import { type KeptNotice, MAX_KEPT_NOTICES } from '../../src/protocol/desktop.ts';
import type { Notice } from '../../src/protocol/watch.ts';
import { callDesktop } from './bridge.ts';

/** The app keeps its own notices for all its windows. A server's are kept by the page that took them. */
export const useKeptNotices = create<{ ofApp: KeptNotice[]; ofServer: KeptNotice[] }>(() => ({
  ofApp: [],
  ofServer: [],
}));

let serverNotices = 0;

export function keepServerNotice(notice: Notice): void {
  const kept = { ...notice, id: `server ${++serverNotices}`, atMs: Date.now() };
  useKeptNotices.setState(({ ofServer }) => ({ ofServer: [kept, ...ofServer].slice(0, MAX_KEPT_NOTICES) }));
}

export async function dismissNotices(ids: string[]): Promise<void> {
  const { ofApp, ofServer } = useKeptNotices.getState();
  useKeptNotices.setState({ ofServer: ofServer.filter(({ id }) => !ids.includes(id)) });
  if (ofApp.length > 0) await callDesktop('dismissNotices', { ids });
}
