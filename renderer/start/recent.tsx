import { FolderOpen } from 'lucide-react';
import type { ReactElement } from 'react';
import { dateTime, formatBytes } from '../../src/protocol/format.ts';
import { openCollection, perform } from '../shared/actions.ts';
import { callDesktop } from '../shared/bridge.ts';
import { runAction, useApp, useIsRemote, useRemote } from '../shared/store.ts';
import { useLoad } from '../shared/use-query.ts';

export function CollectionList({ onChosen }: { onChosen?(): void }): ReactElement {
  const connection = useRemote(({ attachment }) => attachment?.state);
  const { data, error } = useLoad(`home ${connection}`, () => callDesktop('home', {}));
  const openDir = useApp((state) => state.collection?.dir);
  const choose = (work: () => Promise<unknown>): void => {
    onChosen?.();
    runAction(work);
  };
  return (
    <>
      {error && <p className="quiet padded">{error}</p>}
      {data?.recent.length === 0 && (
        <p className="quiet padded">Each crawl is kept in a folder of WARC files. Yours will be listed here.</p>
      )}
      <ul>
        {data?.recent.map(({ dir, name, bytes, openedAtMs, state }) => (
          <li key={dir} className="row">
            <button
              type="button"
              title={dir}
              onClick={() => choose(async () => (dir === openDir ? perform('showMonitor') : openCollection(dir)))}
            >
              <b className="clip">{name}</b>
              <span className="quiet">
                {dir === openDir ? (
                  'Open'
                ) : (
                  <span className={state === 'Interrupted' ? 'warn' : undefined}>{state}</span>
                )}{' '}
                · {formatBytes(bytes)} · {dateTime(openedAtMs).slice(0, 10)}
              </span>
            </button>
            {state === 'Interrupted' && dir !== openDir && (
              <button
                type="button"
                className="primary resume"
                onClick={() => choose(() => openCollection(dir).then(() => perform('togglePause')))}
              >
                Resume
              </button>
            )}
          </li>
        ))}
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
