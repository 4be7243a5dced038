import './recent.css';
import { FolderOpen, SquareArrowOutUpRight } from 'lucide-react';
import type { ReactElement } from 'react';
import type { ListedCollection } from '../../src/protocol/desktop.ts';
import { dateTime, formatBytes, formatCount, formatRate } from '../../src/protocol/format.ts';
import { openCollection, perform } from '../shared/actions.ts';
import { callDesktop } from '../shared/bridge.ts';
import { isBrowser, runAction, useApp, useIsRemote, useRemote } from '../shared/store.ts';
import { useLoad } from '../shared/use-query.ts';

const REFRESH_MS = 1000;

function detailsOf({ state, live, bytes, openedAtMs }: ListedCollection): string[] {
  if (!live) return [formatBytes(bytes), dateTime(openedAtMs).slice(0, 10)];
  const counts = [`${formatCount(live.saved)} saved`, `${formatCount(live.queued)} queued`];
  return state === 'Crawling' ? [formatRate(live.rate), ...counts] : counts;
}

export function CollectionList({ onChosen }: { onChosen?(): void }): ReactElement {
  const connection = useRemote(({ attachment }) => attachment?.state);
  const { data, error } = useLoad(`home ${connection}`, () => callDesktop('home', {}), REFRESH_MS);
  const openDir = useApp((state) => state.collection?.dir);
  const choose = (work: () => Promise<unknown>): void => {
    onChosen?.();
    runAction(work);
  };
  const elsewhere = `in a new ${isBrowser ? 'tab' : 'window'}`;
  return (
    <>
      {error && <p className="quiet padded">{error}</p>}
      {data?.recent.length === 0 && (
        <p className="quiet padded">Each crawl is kept in a folder of WARC files. Yours will be listed here.</p>
      )}
      <ul className="collection-list">
        {data?.recent.map((listed) => {
          const { dir, name, state } = listed;
          return (
            <li key={dir} className="row">
              <button
                type="button"
                title={dir}
                aria-current={dir === openDir || undefined}
                onClick={() => choose(() => openCollection(dir))}
              >
                <b className="clip">{name}</b>
                <span className="quiet">
                  <span data-state={state}>{state}</span> · {detailsOf(listed).join(' · ')}
                </span>
              </button>
              {state === 'Interrupted' && (
                <button
                  type="button"
                  className="primary"
                  onClick={() => choose(() => openCollection(dir).then(() => perform('togglePause')))}
                >
                  Resume
                </button>
              )}
              <button
                type="button"
                className="elsewhere"
                title={`Open ${name} ${elsewhere}`}
                aria-label={`Open ${elsewhere}`}
                onClick={() => choose(() => callDesktop('newWindow', { dir }))}
              >
                <SquareArrowOutUpRight size={14} />
              </button>
            </li>
          );
        })}
      </ul>
    </>
  );
}

export function Recent(): ReactElement {
  const isRemote = useIsRemote();
  const title = isRemote ? 'Collections on the server' : 'Recent collections';
  return (
    <section className="card recent" aria-label={title}>
      <div className="toolbar">
        <h2 className="grow" style={{ flex: 1 }}>
          {title}
        </h2>
        {!isRemote && (
          <button type="button" onClick={() => perform('open')}>
            <FolderOpen size={14} />
            Open…
          </button>
        )}
      </div>
      <CollectionList />
    </section>
  );
}
