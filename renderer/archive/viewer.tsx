import {
  ArrowLeft,
  ArrowRight,
  CloudDownload,
  Columns2,
  FileDown,
  ImageDown,
  Monitor,
  RotateCw,
  Smartphone,
} from 'lucide-react';
import { type ReactElement, useState } from 'react';
import { create } from 'zustand';
import { dateTime } from '../../src/protocol/format.ts';
import type { CaptureRow } from '../../src/protocol/rows.ts';
import { callDesktop, callEngine } from '../shared/bridge.ts';
import { exitText } from '../shared/exit-filter.tsx';
import { Empty, IconButton, Tabs } from '../shared/parts.tsx';
import { fetchAgain } from '../shared/queue-urls.ts';
import { ReplayFrame, stepReplay } from '../shared/replay-frame.tsx';
import type { ReplayRequest } from '../shared/simple-replay.tsx';
import { isBrowser, notify, runAction, useApp } from '../shared/store.ts';
import { useQuery } from '../shared/use-query.ts';
import type { Pair } from './comparison.tsx';
import { Inspector, type InspectorTab } from './inspector.tsx';
import { MissingList } from './missing-list.tsx';
import { ScriptsNotice, ScriptsSwitch, useMayRunScripts } from './script-consent.tsx';

const WIDTHS_PX = { phone: 390, desktop: 1280 };

/** Remembered from one capture to the next. */
const useViewer = create<{ tab: 'replay' | 'missing' | InspectorTab; scripts: boolean; pageWidth: number | null }>(
  () => ({ tab: 'replay', scripts: true, pageWidth: null }),
);

function shownFor({ url, timeMs, id }: CaptureRow): ReplayRequest {
  return { url, timeMs, captureId: id, scripts: useViewer.getState().scripts };
}

function save(format: 'png' | 'pdf'): void {
  runAction(async () => {
    const path = await callDesktop('replaySave', { format });
    if (path) notify(`Saved ${path}`);
  });
}

function AddressBar({ url, onVisit }: { url: string; onVisit(url: string): void }): ReactElement {
  const [typed, setTyped] = useState<string | null>(null);
  const go = async (): Promise<void> => {
    const [address] = (await callEngine('readSeeds', { text: typed ?? url })).urls;
    if (!address) throw new Error(`"${typed}" is not a web address.`);
    setTyped(null);
    onVisit(address);
  };
  return (
    <input
      aria-label="Address"
      className="grow"
      value={typed ?? url}
      onChange={(event) => setTyped(event.target.value)}
      onBlur={() => setTyped(null)}
      onKeyDown={({ key }) => key === 'Enter' && runAction(go)}
    />
  );
}

export function Viewer({ opened, onCompare }: { opened: CaptureRow; onCompare(pair: Pair): void }): ReactElement {
  const { tab, scripts, pageWidth } = useViewer();
  const [shown, setShown] = useState(() => shownFor(opened));
  // Each choice of a row is a new object, and brings its page back from wherever links have led.
  const [chosen, setChosen] = useState(opened);
  if (chosen !== opened) {
    setChosen(opened);
    setShown(shownFor(opened));
  }
  const mayRunScripts = useMayRunScripts();
  const replay = useApp(({ replays }) => replays.main);
  // The page may have moved on by a link; the inspector follows it, except past a redirect that was opened on purpose.
  const staysPut = !replay || (opened.verdict === 'redirect' && shown.captureId === opened.id && !replay.canGoBack);
  const captureId = staysPut || replay.failure ? shown.captureId : replay.captureId;
  const { data } = useQuery('capture', captureId === null ? null : { id: captureId }, 2000);
  const hasRun = useApp(({ run }) => run !== null);
  const url = replay?.url ?? shown.url;
  const show = (change: Partial<ReplayRequest>): void =>
    setShown({ ...shown, url, captureId: replay?.captureId ?? captureId, ...change });
  const visit = (address: string): void => {
    show({ url: address, captureId: null });
    useViewer.setState({ tab: 'replay' });
  };
  const setScripts = (isOn: boolean): void => {
    useViewer.setState({ scripts: isOn });
    show({ scripts: isOn });
  };
  const timeline = data?.timeline ?? [];
  const goodOthers = timeline.filter(({ id, verdict }) => id !== captureId && verdict === 'ok');
  const other = goodOthers.findLast(({ timeMs }) => timeMs <= (data?.capture.timeMs ?? 0)) ?? goodOthers[0];
  const compare = (): void => {
    const [before, after] = [other, data?.capture].sort((a, b) => (a?.timeMs ?? 0) - (b?.timeMs ?? 0));
    if (before && after) onCompare({ beforeId: before.id, afterId: after.id });
  };
  const width = (name: keyof typeof WIDTHS_PX, icon: typeof Monitor): ReactElement => (
    <IconButton
      icon={icon}
      label={`Show at ${name} width`}
      aria-pressed={pageWidth === WIDTHS_PX[name]}
      onClick={() =>
        useViewer.setState({ tab: 'replay', pageWidth: pageWidth === WIDTHS_PX[name] ? null : WIDTHS_PX[name] })
      }
    />
  );
  const canSave = tab === 'replay' && !replay?.failure;
  const missing = replay?.missing.filter((address) => !address.endsWith('/favicon.ico')) ?? [];
  const missingCount = missing.length + (replay?.missingQueries.length ?? 0);
  const missingTab = (
    <span className={missingCount > 0 ? 'warn' : undefined}>Missing{missingCount > 0 && ` ${missingCount}`}</span>
  );

  return (
    <section className="card" aria-label="Replay">
      <div className="toolbar" style={{ gap: 4 }}>
        <IconButton icon={ArrowLeft} label="Back" disabled={!replay?.canGoBack} onClick={() => stepReplay('back')} />
        <IconButton
          icon={ArrowRight}
          label="Forward"
          disabled={!replay?.canGoForward}
          onClick={() => stepReplay('forward')}
        />
        <IconButton icon={RotateCw} label="Reload" onClick={() => show({})} />
        <AddressBar url={url} onVisit={visit} />
        {data && (
          <select
            aria-label="Timeline of this URL's captures"
            style={{ flex: 'none' }}
            value={data.capture.id}
            onChange={({ target }) => setShown(shownFor(timeline[target.selectedIndex] as CaptureRow))}
          >
            {timeline.map(({ id, timeMs, verdict, ...exit }, index) => (
              <option key={id} value={id}>
                {dateTime(timeMs)}
                {exitText(exit) && `, ${exitText(exit)}`}
                {verdict !== 'ok' && `, ${verdict}`}
                {timeline.length > 1 && ` (${index + 1} of ${timeline.length})`}
              </option>
            ))}
          </select>
        )}
        <IconButton
          icon={CloudDownload}
          label="Fetch again from the site"
          disabled={data?.capture.method !== 'GET' || !hasRun}
          onClick={() => data && fetchAgain(data.capture.url)}
        />
        <IconButton icon={Columns2} label="Compare with the capture before" disabled={!other} onClick={compare} />
      </div>
      <div className="toolbar viewer-tools">
        <Tabs
          label="View"
          tabs={{
            replay: 'Replay',
            ...((data?.capture.domDigest || tab === 'rendered') && { rendered: 'Rendered' }),
            details: 'Details',
            headers: 'Headers',
            source: 'Source',
            text: 'Text',
            markdown: 'Markdown',
            links: 'Links',
            missing: missingTab,
          }}
          current={tab}
          onChange={(next) => useViewer.setState({ tab: next })}
        />
        <div className="row">
          {isBrowser ? (
            <span
              className="quiet clip"
              style={{ marginRight: 6 }}
              title="A browser replays pages without their scripts, as they were rendered if the crawl did that. Attach the desktop app to run them, or to save a page as PNG or PDF."
            >
              {replay?.isRendered ? 'Rendered DOM' : 'No scripts'}
            </span>
          ) : (
            <ScriptsSwitch isOn={scripts && mayRunScripts} onChange={setScripts} />
          )}
          {width('phone', Smartphone)}
          {width('desktop', Monitor)}
          {!isBrowser && (
            <>
              <IconButton icon={ImageDown} label="Save as PNG" disabled={!canSave} onClick={() => save('png')} />
              <IconButton icon={FileDown} label="Save as PDF" disabled={!canSave} onClick={() => save('pdf')} />
            </>
          )}
        </div>
      </div>
      <ScriptsNotice onChange={setScripts} />
      <ReplayFrame slot="main" shown={shown} pageWidth={pageWidth} isHidden={tab !== 'replay'} />
      {tab === 'missing' && (
        <MissingList urls={missing} queries={replay?.missingQueries ?? []} near={replay?.near ?? []} />
      )}
      {tab !== 'replay' &&
        tab !== 'missing' &&
        (data ? (
          <Inspector tab={tab} capture={data.capture} onVisit={visit} />
        ) : (
          <Empty title="This address is not archived" />
        ))}
    </section>
  );
}
