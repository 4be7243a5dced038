import { Fragment, type ReactElement } from 'react';
import type { ReplayState } from '../../src/protocol/desktop.ts';
import { callEngine } from '../shared/bridge.ts';
import { Empty, Scroller } from '../shared/parts.tsx';
import { queueUrls } from '../shared/queue-urls.ts';
import { runAction, useApp } from '../shared/store.ts';
import { UrlText } from '../shared/url-text.tsx';

function queue(urls: string[]): void {
  runAction(() =>
    queueUrls(urls, async () => {
      const { added, refused } = await callEngine('queueMissing', { urls });
      return { count: added, refused };
    }),
  );
}

interface MissingProps {
  urls: string[];
  queries: ReplayState['missingQueries'];
  near: ReplayState['near'];
}

export function MissingList({ urls, queries, near }: MissingProps): ReactElement {
  const hasRun = useApp(({ run }) => run !== null);
  if (urls.length + queries.length + near.length === 0)
    return <Empty title="Everything that this page asked for is archived" />;
  return (
    <Scroller label="Not archived" className="padded links missing">
      {urls.length > 0 && (
        <h3 className="row">
          <span className="grow">The page asked for these, and they are not archived.</span>
          <button type="button" disabled={!hasRun} onClick={() => queue(urls)}>
            Queue all
          </button>
        </h3>
      )}
      {urls.map((url) => (
        <p key={url} className="row">
          <span className="clip grow">
            <UrlText url={url} />
          </span>
          <button type="button" className="link" disabled={!hasRun} onClick={() => queue([url])}>
            Queue
          </button>
        </p>
      ))}
      {queries.length > 0 && <h3>These have no archived answer. Only rendering the page can capture them.</h3>}
      {queries.map(({ method, url }) => (
        <p key={`${method} ${url}`} className="row">
          <span className="quiet">{method}</span>
          <span className="clip grow">
            <UrlText url={url} />
          </span>
        </p>
      ))}
      {near.length > 0 && <h3>Near matches: the archived request differs only in a cache buster or the like.</h3>}
      {near.map(({ url, archivedUrl }) => (
        <Fragment key={url}>
          <UrlText url={url} />
          {archivedUrl !== url && (
            <p className="row">
              <span className="quiet">answered by</span>
              <span className="clip grow">
                <UrlText url={archivedUrl} />
              </span>
            </p>
          )}
        </Fragment>
      ))}
    </Scroller>
  );
}
