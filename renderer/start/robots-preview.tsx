import { CircleAlert, CircleCheck, CircleSlash } from 'lucide-react';
import { type ReactElement, useEffect, useRef, useState } from 'react';
import type { Config } from '../../src/protocol/settings.ts';
import { callEngine } from '../shared/bridge.ts';
import { Problem } from '../shared/parts.tsx';
import { useLoad } from '../shared/use-query.ts';

const CHECKED_SEEDS = 20;
const AFTER_PASTE_MS = 1500;

/** Checks pasted seeds by itself, and typed ones on request: a half-typed name is someone else's host. */
export function RobotsPreview({ urls, config }: { urls: string[]; config: Config }): ReactElement | null {
  const first = urls.slice(0, CHECKED_SEEDS);
  const key = first.join(' ');
  const [wantedKey, setWantedKey] = useState<string | null>(null);
  const pastedAtMs = useRef(0);
  useEffect(() => {
    const listening = new AbortController();
    const mark = ({ type }: Event): void => {
      pastedAtMs.current = type === 'keydown' ? 0 : Date.now();
    };
    for (const type of ['paste', 'drop', 'keydown'])
      addEventListener(type, mark, { capture: true, signal: listening.signal });
    return () => listening.abort();
  }, []);
  useEffect(() => {
    if (Date.now() - pastedAtMs.current < AFTER_PASTE_MS) setWantedKey(key);
  }, [key]);
  const { data, error, isCurrent } = useLoad(key && key === wantedKey ? key : null, () =>
    callEngine('previewSeeds', { urls: first, config }),
  );

  if (urls.length === 0) return null;
  if (key !== wantedKey) {
    return (
      <button type="button" className="link robots-preview" onClick={() => setWantedKey(key)}>
        Check what robots.txt says
      </button>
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
