import { type ReactElement, useEffect, useRef } from 'react';
import type { DesktopInput } from '../../src/protocol/desktop.ts';
import { callDesktop } from './bridge.ts';
import { Empty } from './parts.tsx';
import { type ReplayProps, SimpleReplay, stepSimpleReplay } from './simple-replay.tsx';
import { isBrowser, setReplay, showFailedAttempt, useApp } from './store.ts';

/** Holds the place of a replay view, which is not part of this page: the main process draws it on top. */
function ReplayPlaceholder({ slot, shown, pageWidth = null, isHidden = false }: ReplayProps): ReactElement {
  const frame = useRef<HTMLDivElement>(null);
  const failure = useApp(({ replays }) => replays[slot]?.failure);
  const isCovered = useApp(({ openDialogs }) => openDialogs > 0) || isHidden;
  useEffect(() => {
    const element = frame.current as HTMLDivElement;
    const place = (): void => {
      const { x, y, width, height } = element.getBoundingClientRect();
      void callDesktop('replayPlace', { slot, bounds: isCovered ? null : { x, y, width, height }, pageWidth });
    };
    const observer = new ResizeObserver(place);
    for (const watched of [element, document.body]) observer.observe(watched);
    return () => observer.disconnect();
  }, [slot, isCovered, pageWidth]);
  useEffect(() => {
    setReplay(slot, null);
    callDesktop('replayShow', { slot, ...shown }).catch((error: Error) => showFailedAttempt(error.message));
  }, [slot, shown]);
  useEffect(() => () => void callDesktop('replayClose', { slot }), [slot]);
  return (
    <div ref={frame} className="replay-frame" hidden={isHidden}>
      {failure && <Empty title="This capture cannot be shown">{failure}</Empty>}
    </div>
  );
}

export const ReplayFrame = isBrowser ? SimpleReplay : ReplayPlaceholder;

export function stepReplay(to: DesktopInput<'replayGo'>['to']): void {
  if (isBrowser) stepSimpleReplay({ to });
  else void callDesktop('replayGo', { to });
}
