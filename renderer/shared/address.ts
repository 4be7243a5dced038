// The page's address names its collection and screen, so that a reload or a bookmark comes back to them.
import { windowTitle } from '../../src/protocol/format.ts';
import { isBrowser, SCREEN_NAMES, type Screen, useApp, useRemote } from './store.ts';

const atLoad = new URLSearchParams(location.search);

export const screenAtLoad: Screen | undefined = SCREEN_NAMES.find((name) => name === atLoad.get('screen'));

/** An alert's link names a capture. 0 for none. */
export const captureAtLoad = Math.trunc(Number(atLoad.get('capture'))) || 0;

/** Null for none. Undefined when the address does not say, and the server's current one is shown. */
export const collectionAtLoad =
  atLoad.get('collection') ?? (screenAtLoad === 'start' || history.state?.isEmpty ? null : undefined);

/** A server's collections go by their names in its folder. */
export function addressOf(dir: string | null, screen?: Screen): string {
  const root = useRemote.getState().attachment?.root;
  const collection = root && dir?.startsWith(root) ? dir.slice(root.length).replace(/^[/\\]/, '') : dir;
  return `?${new URLSearchParams({ ...(collection && { collection }), ...(screen && { screen }) })}`;
}

export function keepAddress(): void {
  let shown = '';
  useApp.subscribe(({ isConnected, collection, run, screen }) => {
    const address = addressOf(run?.fleet ? null : (collection?.dir ?? null), screen);
    if (!isConnected || address === shown) return;
    shown = address;
    // With nothing open the address is the server's plain one, and only a reload of this tab has to know better.
    history.replaceState({ isEmpty: !collection }, '', collection ? address : location.pathname);
    if (isBrowser) document.title = windowTitle(collection);
  });
}
