import { create } from 'zustand';
import { useApp } from './store.ts';

/** The URL whose links the Links screen shows, and the collection that it was chosen in. */
export const useLinkFocus = create<{ url: string; dir: string | undefined }>(() => ({ url: '', dir: undefined }));

export function showLinks(url: string): void {
  useLinkFocus.setState({ url, dir: useApp.getState().collection?.dir });
  useApp.setState({ screen: 'links' });
}
