import type { ReactElement } from 'react';
import { ANY_CAPTURE } from '../../src/protocol/analysis.ts';
import { clockTime } from '../../src/protocol/format.ts';
import type { CaptureRow } from '../../src/protocol/rows.ts';
import type { ValidationRule } from '../../src/protocol/settings.ts';
import { isRefusal, isValid, VERDICTS } from '../../src/protocol/verdicts.ts';
import { callEngine } from '../shared/bridge.ts';
import { Empty, Problem, Scroller, VerdictBadge } from '../shared/parts.tsx';
import { runAction, showCapture } from '../shared/store.ts';
import { UrlText } from '../shared/url-text.tsx';
import { useQuery } from '../shared/use-query.ts';
import { phraseOf } from './rules-tab.tsx';

const BAD_VERDICTS = VERDICTS.filter((verdict) => !isValid(verdict));

export function BadResponsesTab({
  name,
  onSuggest,
}: {
  name: string;
  onSuggest(rule: ValidationRule): void;
}): ReactElement {
  const { data, error } = useQuery(
    'captures',
    { filter: { ...ANY_CAPTURE, target: name, verdicts: BAD_VERDICTS }, newestFirst: true, offset: 0, limit: 50 },
    2000,
  );
  const accept = async ({ id, title }: CaptureRow): Promise<void> =>
    onSuggest({ type: 'accept-text', value: phraseOf(title, (await callEngine('inspectCapture', { id })).text) });
  if (error) return <Problem text={error} />;
  if (!data?.rows.length) return <Empty title={data ? 'No bad responses' : 'Loading…'} />;
  return (
    <Scroller label="Last bad responses">
      <ol className="decisions">
        {data.rows.map((capture) => (
          <li key={capture.id}>
            <time className="quiet">{clockTime(capture.timeMs)}</time>
            <span style={{ flex: 'none', width: 104 }}>
              <VerdictBadge verdict={capture.verdict} />
            </span>
            <span className="clip grow">
              <UrlText url={capture.url} />
            </span>
            <span className="clip grow quiet" title={capture.reason ?? undefined}>
              {capture.reason}
            </span>
            {isRefusal(capture.verdict) && capture.status < 300 && (
              <button type="button" className="link" onClick={() => runAction(() => accept(capture))}>
                This is fine
              </button>
            )}
            <button type="button" className="link" onClick={() => showCapture(capture)}>
              Replay
            </button>
          </li>
        ))}
      </ol>
    </Scroller>
  );
}
