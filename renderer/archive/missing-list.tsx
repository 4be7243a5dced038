import type { ReactElement } from 'react';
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

export function MissingList({ urls }: { urls: string[] }): ReactElement {
  if (urls.length === 0) return <Empty title="Everything that this page asked for is archived" />;
  return (
    <Scroller label="Not archived" className="padded links">
      <p className="row" style={{ marginBottom: 8 }}>
        <b className="grow">The page asked for these, and they are not archived.</b>
        <button type="button" onClick={() => queue(urls)}>
          Queue all
        </button>
      </p>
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
    </Scroller>
  );
}
