import { type ReactElement, useState } from 'react';
import { Dialog } from '../shared/dialog.tsx';
import { Facts, Problem } from '../shared/parts.tsx';
import { fetchAgain } from '../shared/queue-urls.ts';
import { showCapture } from '../shared/store.ts';
import { useDebounced, useQuery } from '../shared/use-query.ts';

export function WhyDialog({ initial, onClose }: { initial: string; onClose(): void }): ReactElement {
  const [url, setUrl] = useState(initial);
  const typed = useDebounced(url.trim());
  const { data, error } = useQuery('why', typed ? { url: typed } : null, 2000);
  const capture = data?.capture;
  return (
    <Dialog title="What happened to this URL?" onClose={onClose}>
      <input
        aria-label="URL"
        placeholder="Any URL, whether the crawl has met it or not"
        value={url}
        onChange={(event) => setUrl(event.target.value)}
      />
      <Problem text={error} />
      <div className="stack" role="status" style={{ minHeight: 110 }}>
        {data && (
          <>
            <b style={{ overflowWrap: 'anywhere' }}>{data.answer}</b>
            <Facts
              facts={[
                ['Depth', data.depth],
                [
                  'Reached by',
                  data.referrers.length > 0 && data.referrers.map((referrer) => <p key={referrer}>{referrer}</p>),
                ],
              ]}
            />
          </>
        )}
      </div>
      <div className="row">
        <span className="grow" />
        {data && !data.isForbidden && (capture || data.depth !== null) && (
          <button
            type="button"
            onClick={() => {
              onClose();
              fetchAgain(typed);
            }}
          >
            {capture ? 'Fetch again' : 'Fetch now'}
          </button>
        )}
        {capture && (
          <button type="button" onClick={() => showCapture(capture)}>
            Replay
          </button>
        )}
        <button type="button" onClick={onClose}>
          Close
        </button>
      </div>
    </Dialog>
  );
}
