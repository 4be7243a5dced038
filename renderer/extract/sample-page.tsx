import { MousePointerClick } from 'lucide-react';
import { type ReactElement, useMemo, useState } from 'react';
import type { ExtractedRow } from '../../src/protocol/analysis.ts';
import { callDesktop } from '../shared/bridge.ts';
import { ReplayFrame } from '../shared/replay-frame.tsx';
import { isBrowser, runAction, useApp } from '../shared/store.ts';
import { addField } from './use-recipe.ts';

/** Scripts are off, so that what can be clicked is what a selector will find in the saved HTML. */
export function SamplePage({ row: { url, timeMs, captureId } }: { row: ExtractedRow }): ReactElement {
  const shown = useMemo(() => ({ url, timeMs, captureId, scripts: false }), [url, timeMs, captureId]);
  const currentUrl = useApp(({ replays }) => replays.main?.url);
  const [isPicking, setPicking] = useState(false);
  const toggle = async (): Promise<void> => {
    setPicking(!isPicking);
    const picked = await callDesktop('replayPick', { isOn: !isPicking }).finally(() => setPicking(false));
    if (picked) addField(picked.name, picked.spec);
  };
  return (
    <section className="card sample" aria-label="Sample page">
      <div className="toolbar">
        {!isBrowser && (
          <button
            type="button"
            className={isPicking ? 'primary' : undefined}
            aria-pressed={isPicking}
            disabled={!currentUrl}
            onClick={() => runAction(toggle)}
          >
            <MousePointerClick size={14} />
            {isPicking ? 'Click an element below' : 'Pick an element'}
          </button>
        )}
        <span className="clip grow quiet">{currentUrl ?? url}</span>
        {isBrowser && (
          <span className="quiet" style={{ flex: 'none' }}>
            Picking needs the desktop app
          </span>
        )}
      </div>
      <ReplayFrame slot="main" shown={shown} />
    </section>
  );
}
