import { FolderOpen } from 'lucide-react';
import type { ReactElement } from 'react';
import { formatBytes } from '../../src/protocol/format.ts';
import { ask, askDesktop } from '../shared/bridge.ts';
import { attempt, useApp } from '../shared/store.ts';
import { dateTime } from '../shared/time.ts';
import { useLoad } from '../shared/use-query.ts';
import { openCollection, perform } from '../shell/actions.ts';

export function Recent(): ReactElement {
  const { data } = useLoad('home', () => askDesktop('home', {}));
  const openDir = useApp((state) => state.collection?.dir);
  return (
    <section className="card recent" aria-label="Recent collections">
      <div className="toolbar">
        <h2 className="grow" style={{ flex: 1 }}>
          Recent collections
        </h2>
        <button type="button" onClick={() => perform('open')}>
          <FolderOpen size={14} />
          Open…
        </button>
      </div>
      {data?.recent.length === 0 && (
        <p className="quiet padded">Each crawl is kept in a folder of WARC files. Yours will be listed here.</p>
      )}
      <ul>
        {data?.recent.map(({ dir, name, bytes, openedAtMs, state }) => (
          <li key={dir} className="row">
            <button
              type="button"
              title={dir}
              onClick={() => (dir === openDir ? perform('showMonitor') : attempt(() => openCollection(dir)))}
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
                onClick={() => attempt(() => openCollection(dir).then(() => ask('resume', {})))}
              >
                Resume
              </button>
            )}
          </li>
        ))}
      </ul>
    </section>
  );
}
