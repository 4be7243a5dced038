import { Fragment, type ReactElement } from 'react';
import type { ReplayState } from '../../src/protocol/desktop.ts';
import { plural } from '../../src/protocol/format.ts';
import { callEngine } from '../shared/bridge.ts';
import { Empty, Scroller } from '../shared/parts.tsx';
import { notify, runAction, useApp } from '../shared/store.ts';
import { UrlText } from '../shared/url-text.tsx';

function queue(urls: string[]): void {
  runAction(async () => {
    const { added } = await callEngine('queueMissing', { urls });
    const hint = useApp.getState().run?.state === 'crawling' ? '' : ' Resume the crawl to fetch them.';
    notify(
      added > 0
        ? `${plural(added, 'URL')} queued.${hint}`
        : 'Nothing was queued: a rule stops it. "Why?" on the Frontier screen says which.',
    );
  });
}

interface MissingProps {
  urls: string[];
  queries: ReplayState['missingQueries'];
  near: ReplayState['near'];
}

export function MissingList({ urls, queries, near }: MissingProps): ReactElement {
  if (urls.length + queries.length + near.length === 0)
    return <Empty title="Everything that this page asked for is archived" />;
  return (
    <Scroller label="Not archived" className="padded links missing">
      {urls.length > 0 && (
        <h3 className="row">
          <span className="grow">The page asked for these, and they are not archived.</span>
          <button type="button" onClick={() => queue(urls)}>
            Queue all
          </button>
        </h3>
      )}
      {urls.map((url) => (
        <p key={url} className="row">
          <span className="clip grow">
            <UrlText url={url} />
          </span>
          <button type="button" className="link" onClick={() => queue([url])}>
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
