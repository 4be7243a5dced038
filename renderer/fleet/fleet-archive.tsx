import './fleet.css';
import type { ReactElement } from 'react';
import { useApp } from '../shared/store.ts';
import { WorkerTable } from './worker-table.tsx';

/** For a POSIX shell. Names and folders come from the workers, and must stay words when pasted. */
function quoted(word: string): string {
  const path = word.startsWith('-') ? `./${word}` : word;
  return /^[\w./:@+-]+$/.test(path) ? path : `'${path.replaceAll("'", `'\\''`)}'`;
}

/** Stands in for the Archive and Extract screens while a whole fleet is watched. */
export function FleetArchive(): ReactElement {
  const { name = '', workers = [] } = useApp(({ run }) => run?.fleet) ?? {};
  const folders = [...new Set(workers.map(({ dir }) => dir))];
  return (
    <div className="screen">
      <section className="card stack fleet-archive" aria-label="Merging the fleet's captures">
        <h2>The captures are in the workers' collections</h2>
        <p>
          Each worker writes WARC files of its own. To replay, search and extract from all of them, copy their folders
          to one machine and merge them:
        </p>
        <pre>
          andante import {[`${name}-merged`, ...folders].map(quoted).join(' ')}
          {folders.length === 0 && ' FOLDER…'}
        </pre>
        <p className="quiet">
          Then open that collection. This is safe while the workers crawl, and a repeat adds only what is new.
        </p>
      </section>
      <div className="card grow">
        <WorkerTable workers={workers} />
      </div>
    </div>
  );
}
