import { Braces, List, MousePointerClick, Table2, X } from 'lucide-react';
import { type ReactElement, useEffect, useMemo, useRef, useState } from 'react';
import type { Proposal } from '../../src/protocol/analysis.ts';
import { plural } from '../../src/protocol/format.ts';
import { replayHref } from '../../src/protocol/remote.ts';
import type { Output } from '../../src/protocol/requests.ts';
import { callDesktop, callEngine } from '../shared/bridge.ts';
import { IconButton } from '../shared/parts.tsx';
import { ReplayFrame } from '../shared/replay-frame.tsx';
import { server } from '../shared/server-connection.ts';
import { isBrowser, runAction, useApp } from '../shared/store.ts';
import { readableUrl } from '../shared/url-text.tsx';
import { useLoad } from '../shared/use-query.ts';
import { addField, applyProposal, useRecipe } from './use-recipe.ts';

type Page = Output<'previewRecipe'>['pages'][number];
type Picked = Output<'proposeForElement'> & { items: Proposal };

const ICONS = { list: List, table: Table2, jsonld: Braces, json: Braces };

/** In a browser, every click in the page picks. */
function PickingFrame({ page, onPick }: { page: Page; onPick(selector: string): void }): ReactElement {
  const frame = useRef<HTMLIFrameElement>(null);
  useEffect(() => {
    const listener = ({ source, data }: MessageEvent): void => {
      if (source === frame.current?.contentWindow && typeof data?.picked === 'string') onPick(data.picked);
    };
    window.addEventListener('message', listener);
    return () => window.removeEventListener('message', listener);
  });
  const href = `${replayHref({ key: server().replayKey, slot: 'main', as: 'page', ...page })}&pick`;
  return (
    <div className="replay-frame simple-replay">
      <iframe
        key={href}
        ref={frame}
        title="Archived page"
        sandbox="allow-scripts"
        referrerPolicy="no-referrer"
        src={href}
        style={{ width: '100%', height: '100%' }}
      />
    </div>
  );
}

function Offers({ captureId }: { captureId: number }): ReactElement | null {
  const { data, isCurrent } = useLoad(`offers ${captureId}`, () => callEngine('offerRecipes', { id: captureId }));
  return (
    <div className="toolbar offers">
      <span className="quiet">
        {!isCurrent ? 'Reading…' : data?.length ? 'Rows in this page:' : 'This page offers no list, table or JSON-LD.'}
      </span>
      {isCurrent &&
        data?.map((offer) => {
          const Icon = ICONS[offer.kind];
          return (
            <button
              key={offer.label + offer.each}
              type="button"
              title={`${offer.label}\nFields: ${offer.fields.map(({ name }) => name).join(', ')}`}
              onClick={() => applyProposal(offer)}
            >
              <Icon size={13} />
              <span className="clip">{offer.label}</span>
              <span className="quiet">{plural(offer.rows, 'row')}</span>
            </button>
          );
        })}
    </div>
  );
}

function ItemProposal({ picked: { items, field }, onDone }: { picked: Picked; onDone(): void }): ReactElement {
  const names = items.fields.map(({ name }) => name).join(', ');
  const choose = (action: () => void) => (): void => {
    action();
    onDone();
  };
  return (
    <div className="toolbar offers proposal" role="status">
      <span className="clip grow" title={`${items.each}: ${names}`}>
        <b>{plural(items.rows, 'item')} like this</b>, <code>{items.each}</code>, with {names}
      </span>
      <button type="button" className="primary" onClick={choose(() => applyProposal(items))}>
        A row for each
      </button>
      <button type="button" onClick={choose(() => addField(field))}>
        Only this element
      </button>
      <IconButton icon={X} label="Dismiss the proposal" onClick={onDone} />
    </div>
  );
}

/** The page's scripts are off, so that what can be clicked is what a selector will find in the saved HTML. */
export function SamplePage({
  page,
  pages,
  onChoose,
}: {
  page: Page;
  pages: Page[];
  onChoose(page: Page): void;
}): ReactElement {
  const { url, timeMs, captureId } = page;
  const shown = useMemo(() => ({ url, timeMs, captureId, scripts: false }), [url, timeMs, captureId]);
  const replay = useApp(({ replays }) => (isBrowser ? null : replays.main));
  // A link may have been followed in the page.
  const shownId = replay?.captureId ?? captureId;
  const [isPicking, setPicking] = useState(false);
  const [picked, setPicked] = useState<(Picked & { id: number }) | null>(null);
  const propose = async (selector: string): Promise<void> => {
    const { each } = useRecipe.getState().recipe;
    const { field, items } = await callEngine('proposeForElement', {
      id: shownId,
      selector,
      each: each?.trim() || undefined,
    });
    setPicked(items && { field, items, id: shownId });
    if (!items) addField(field);
  };
  const toggle = async (): Promise<void> => {
    setPicking(!isPicking);
    const selector = await callDesktop('replayPick', { isOn: !isPicking }).finally(() => setPicking(false));
    if (selector) await propose(selector);
  };
  const listed = pages.some((other) => other.captureId === shownId)
    ? pages
    : [{ ...page, url: replay?.url ?? url, captureId: shownId }, ...pages];
  return (
    <section className="card sample" aria-label="Sample page">
      <div className="toolbar">
        {isBrowser ? (
          <span className="row" style={{ flex: 'none', gap: 5 }}>
            <MousePointerClick size={14} />
            Click an item below
          </span>
        ) : (
          <button
            type="button"
            className={isPicking ? 'primary' : undefined}
            aria-pressed={isPicking}
            disabled={!replay?.url}
            onClick={() => runAction(toggle)}
          >
            <MousePointerClick size={14} />
            {isPicking ? 'Click an element below' : 'Pick an element'}
          </button>
        )}
        <select
          aria-label="Page to show"
          className="grow"
          value={shownId}
          onChange={({ target }) => onChoose(listed[target.selectedIndex] as Page)}
        >
          {listed.map((one) => (
            <option key={one.captureId} value={one.captureId}>
              {readableUrl(one.url)}
            </option>
          ))}
        </select>
      </div>
      {picked?.id === shownId ? (
        <ItemProposal picked={picked} onDone={() => setPicked(null)} />
      ) : (
        <Offers captureId={shownId} />
      )}
      {isBrowser ? (
        <PickingFrame page={page} onPick={(selector) => runAction(() => propose(selector))} />
      ) : (
        <ReplayFrame slot="main" shown={shown} />
      )}
    </section>
  );
}
