import { CircleAlert, CircleCheck, CircleSlash } from 'lucide-react';
import { type ReactElement, useState } from 'react';
import type { Config } from '../../src/protocol/settings.ts';
import { callEngine } from '../shared/bridge.ts';
import { Problem } from '../shared/parts.tsx';
import { useLoad } from '../shared/use-query.ts';

const CHECKED_SEEDS = 20;

/** Only on request: a half-typed name is someone else's host, and the proxies may not have been added yet. */
export function RobotsPreview({ urls, config }: { urls: string[]; config: Config }): ReactElement | null {
  const first = urls.slice(0, CHECKED_SEEDS);
  const key = JSON.stringify([first, config.proxies]);
  const [wantedKey, setWantedKey] = useState<string | null>(null);
  if (wantedKey !== null && wantedKey !== key) setWantedKey(null);
  const { data, error, isCurrent } = useLoad(key === wantedKey ? key : null, () =>
    callEngine('previewSeeds', { urls: first, config }),
  );

  if (urls.length === 0) return null;
  if (key !== wantedKey) {
    return (
      <p className="row robots-preview">
        <button type="button" className="link" onClick={() => setWantedKey(key)}>
          Check what robots.txt says
        </button>
        <span className="quiet">{config.proxies?.length ? 'through your proxies' : 'Nothing has been sent yet.'}</span>
      </p>
    );
  }
  return (
    <div className="robots-preview" role="status">
      {!isCurrent && <p className="quiet">Reading robots.txt…</p>}
      <Problem text={error} />
      {isCurrent &&
        data?.map(({ url, isAllowed, text }) => {
          const [Icon, tone] =
            isAllowed === null ? [CircleAlert, 'warn'] : isAllowed ? [CircleCheck, 'quiet'] : [CircleSlash, 'bad'];
          return (
            <p key={url} className="row" title={`${url}: ${text}`}>
              <Icon size={13} className={tone} />
              <span className="clip">{url}</span>
              <span className={`clip ${tone}`} style={{ flex: 'none', maxWidth: '65%' }}>
                {text}
              </span>
            </p>
          );
        })}
      {urls.length > first.length && <p className="quiet">The rest are checked as the crawl reaches them.</p>}
    </div>
  );
}
