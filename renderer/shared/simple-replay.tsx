import { type ReactElement, useEffect, useRef, useState } from 'react';
import { type DesktopInput, MAX_MISSING_URLS, type ReplaySlot } from '../../src/protocol/desktop.ts';
import { type ReplayEvent, replayHref } from '../../src/protocol/remote.ts';
import { replayListeners, server } from './server-connection.ts';
import { setReplay, useRemote } from './store.ts';

interface Visit {
  url: string;
  captureId: number | null;
  isRendered?: boolean;
}

const steppers: Partial<Record<ReplaySlot, (by: number) => void>> = {};

export function stepSimpleReplay({ to }: DesktopInput<'replayGo'>): void {
  steppers.main?.(to === 'back' ? -1 : 1);
}

/** A sandboxed frame tells nothing of itself, so its history is kept here, from what the server says it has served. */
function useVisits(slot: ReplaySlot, shown: ReplayProps['shown']): { href: string; loads: number } | null {
  const [loaded, setLoaded] = useState<{ href: string; loads: number } | null>(null);
  const isConnected = useRemote(({ attachment }) => attachment?.state === 'connected');
  const trail = useRef({ shown, visits: [shown] as Visit[], at: 0 });
  useEffect(() => {
    if (!isConnected) return;
    if (trail.current.shown !== shown) trail.current = { shown, visits: [shown], at: 0 };
    const { current } = trail;
    const missing = new Set<string>();
    const near = new Map<string, string>();
    let isAwaited = false;
    let laterSteps = 0;
    const step = (by: number): void => {
      // With two loads under way, the second would be taken for a link that the reader has followed.
      laterSteps += by;
      if (isAwaited) return;
      current.at = Math.max(0, Math.min(current.visits.length - 1, current.at + laterSteps));
      laterSteps = 0;
      isAwaited = true;
      const { url, captureId } = current.visits[current.at] as Visit;
      const href = replayHref({ key: server().replayKey, slot, as: 'page', timeMs: shown.timeMs, url, captureId });
      setLoaded((old) => ({ href, loads: (old?.loads ?? 0) + 1 }));
    };
    const onEvent = (event: ReplayEvent): void => {
      if (event.slot !== slot) return;
      if (event.type === 'replay-visit') {
        if (!isAwaited) {
          // What no link of the page on show has led to was reached by the browser's own Back button.
          const isLink = event.pageId === current.visits[current.at]?.captureId;
          const earlier = isLink
            ? -1
            : current.visits.slice(0, current.at).findLastIndex(({ url }) => url === event.url);
          if (earlier >= 0) current.at = earlier;
          else current.visits.length = ++current.at;
        }
        current.visits[current.at] = { url: event.url, captureId: event.captureId, isRendered: event.isRendered };
        isAwaited = false;
        missing.clear();
        near.clear();
      } else if (event.type === 'replay-near') {
        if (near.size < MAX_MISSING_URLS) near.set(event.url, event.archivedUrl);
      } else if (missing.size < MAX_MISSING_URLS) missing.add(event.url);
      const { visits, at } = current;
      const state = {
        isRendered: false,
        ...(visits[at] as Visit),
        isLoading: false,
        failure: null,
        missing: [...missing],
        missingQueries: [],
        near: [...near].map(([url, archivedUrl]) => ({ url, archivedUrl })),
        canGoBack: at > 0,
        canGoForward: at < visits.length - 1,
      };
      setReplay(slot, state);
      if (laterSteps !== 0) step(0);
    };
    setReplay(slot, null);
    replayListeners.add(onEvent);
    steppers[slot] = step;
    step(0);
    return () => void replayListeners.delete(onEvent);
  }, [slot, shown, isConnected]);
  return loaded;
}

export function SimpleReplay({ slot, shown, pageWidth = null, isHidden = false }: ReplayProps): ReactElement {
  const loaded = useVisits(slot, shown);
  const holder = useRef<HTMLDivElement>(null);
  const [room, setRoom] = useState(0);
  useEffect(() => {
    const observer = new ResizeObserver(([entry]) => setRoom(entry?.contentRect.width ?? 0));
    observer.observe(holder.current as HTMLDivElement);
    return () => observer.disconnect();
  }, []);
  const scale = pageWidth && room > 0 ? Math.min(1, room / pageWidth) : 1;
  return (
    <div ref={holder} className="replay-frame simple-replay" hidden={isHidden}>
      {loaded && (
        <iframe
          key={loaded.loads}
          title="Archived page"
          sandbox=""
          referrerPolicy="no-referrer"
          src={loaded.href}
          style={{ width: pageWidth ?? '100%', height: `${100 / scale}%`, scale }}
        />
      )}
    </div>
  );
}

export type ReplayRequest = Omit<DesktopInput<'replayShow'>, 'slot'>;

export interface ReplayProps {
  slot: ReplaySlot;
  /** A new object loads the page afresh. */
  shown: ReplayRequest;
  pageWidth?: number | null;
  isHidden?: boolean;
}
