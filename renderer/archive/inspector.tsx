import { type ReactElement, useState } from 'react';
import { dateTime, formatBytes, formatCount, plural } from '../../src/protocol/format.ts';
import type { Output } from '../../src/protocol/requests.ts';
import type { CaptureRow } from '../../src/protocol/rows.ts';
import { isRefusal } from '../../src/protocol/verdicts.ts';
import { Empty, Facts, Problem, Scroller, Tabs, VerdictBadge } from '../shared/parts.tsx';
import { showLinks } from '../shared/show-links.ts';
import { useApp } from '../shared/store.ts';
import { readableUrl, UrlText } from '../shared/url-text.tsx';
import { useQuery } from '../shared/use-query.ts';
import { phraseOf } from '../target/rules-tab.tsx';
import { suggestRule } from '../target/target-panel.tsx';
import { MarkdownTab } from './markdown-tab.tsx';
import { Picture } from './picture.tsx';

export type InspectorTab = 'rendered' | 'details' | 'headers' | 'source' | 'text' | 'markdown' | 'links';

function Notes({ notes }: { notes: string[] }): ReactElement {
  return (
    <ul aria-label="Notes on the page">
      {[...new Set(notes)].map((note) => (
        <li key={note}>{note}</li>
      ))}
    </ul>
  );
}

/** What the crawl's browser saw. */
function Rendered({ id, rendering }: { id: number; rendering: Output<'inspectCapture'>['rendering'] }): ReactElement {
  const [part, setPart] = useState<'screenshot' | 'dom'>('screenshot');
  if (!rendering) return <Empty title="This capture was not rendered">It was fetched without a browser.</Empty>;
  return (
    <>
      <div className="toolbar">
        <Tabs label="Rendered as" tabs={{ screenshot: 'Screenshot', dom: 'DOM' }} current={part} onChange={setPart} />
        <span className="grow" />
        <span className="quiet clip">As the crawl's browser saw it, after {plural(rendering.requests, 'request')}</span>
      </div>
      {rendering.notes.length > 0 && (
        <Scroller label="Notes" className="page-notes">
          <Notes notes={rendering.notes} />
        </Scroller>
      )}
      {part === 'dom' ? (
        <Scroller label="DOM">
          <pre className="plain-text">{rendering.dom}</pre>
        </Scroller>
      ) : (
        <Scroller label="Screenshot" className="screenshot">
          <Picture id={id} size="screenshot" fallback={<Empty title="No screenshot was stored" />} />
        </Scroller>
      )}
    </>
  );
}

function Details({ capture, detail }: { capture: CaptureRow; detail: Output<'inspectCapture'> }): ReactElement {
  const { verdict, reason, status, mime, bytes, timeMs, latencyMs, truncated, target, title, run } = capture;
  const canBecomeRule =
    useApp(({ targets }) => targets.has(target)) && (status < 300 || status === 304) && mime.includes('html');
  const phrase = phraseOf(title, detail.text);
  const [type, label] = isRefusal(verdict)
    ? (['accept-text', 'This is fine'] as const)
    : (['forbid-text', 'This is a challenge'] as const);
  const verdictLine = (
    <span key="verdict" className="row" style={{ gap: 14 }}>
      <VerdictBadge verdict={verdict} />
      {canBecomeRule && (
        <button type="button" className="link" onClick={() => suggestRule(target, { type, value: phrase })}>
          {label}…
        </button>
      )}
    </span>
  );
  const check = detail.damage ? (
    <span className="bad">Damaged: {detail.damage}</span>
  ) : (
    'The stored bytes match their digests.'
  );
  return (
    <Scroller label="Details" className="padded">
      <Facts
        facts={[
          ['URL', readableUrl(capture.url)],
          ['Method', capture.method !== 'GET' && `${capture.method}. The Headers tab has what was sent.`],
          ['Verdict', verdictLine],
          ['Reason', reason],
          ['Status', `${status}, ${mime}, ${formatBytes(bytes)} as received`],
          ['Truncated', truncated],
          ['Captured', `${dateTime(timeMs)}, ${run === null ? 'imported' : `in run ${run}`}`],
          ['Rendered', detail.rendering && `In a browser, with ${plural(detail.rendering.requests, 'request')}`],
          ['Notes', detail.rendering?.notes[0] && <Notes key="notes" notes={detail.rendering.notes} />],
          ['First byte', latencyMs !== null && `after ${formatCount(latencyMs)} ms`],
          ['Server address', detail.address],
          ['Exit', detail.exit],
          [
            'Reached by',
            detail.referrers.length > 0 && detail.referrers.map((url) => <p key={url}>{readableUrl(url)}</p>),
          ],
          [
            'WARC record',
            `${capture.file}, offset ${formatCount(capture.offset)}, ${formatCount(capture.length)} bytes`,
          ],
          [
            'Revisit',
            capture.payloadFile &&
              `Unchanged. The body is in ${capture.payloadFile} at offset ${formatCount(capture.payloadOffset ?? 0)}.`,
          ],
          ['Payload digest', capture.digest && <code key="digest">{capture.digest}</code>],
          ['Check', check],
        ]}
      />
    </Scroller>
  );
}

export function Inspector({
  tab,
  capture,
  onVisit,
}: {
  tab: InspectorTab;
  capture: CaptureRow;
  onVisit(url: string): void;
}): ReactElement {
  const { data, error, isCurrent } = useQuery('inspectCapture', { id: capture.id });
  if (error) return <Problem text={error} />;
  if (!data || !isCurrent) return <Empty title="Reading…" />;
  if (tab === 'details') return <Details capture={capture} detail={data} />;
  if (tab !== 'headers' && data.problem) return <Problem text={data.problem} />;
  if (tab === 'markdown') return <MarkdownTab id={capture.id} />;
  if (tab === 'rendered') return <Rendered id={capture.id} rendering={data.rendering} />;
  if (tab === 'links') {
    return (
      <Scroller label="Links" className="padded links">
        <p className="row">
          {data.links.length === 0 && <span>It has no links.</span>}
          <button type="button" className="link" onClick={() => showLinks(capture.url)}>
            Show the links to and on this page, with their texts and statuses
          </button>
        </p>
        {data.links.map(({ url, kind, isArchived }) => (
          <p key={`${kind} ${url}`} className="row">
            <span className="quiet">{kind}</span>
            <span className="clip grow">
              <UrlText url={url} />
            </span>
            {isArchived ? (
              <button type="button" className="link" onClick={() => onVisit(url)}>
                Replay
              </button>
            ) : (
              <span className="quiet">not archived</span>
            )}
          </p>
        ))}
      </Scroller>
    );
  }
  const text = {
    headers: [data.requestHead?.trimEnd(), data.responseHead].filter(Boolean).join('\n\n'),
    source: data.source,
    text: data.text,
  }[tab];
  if (text === null) return <Empty title={`This capture has no ${tab} to show`}>It is {capture.mime}.</Empty>;
  return (
    <Scroller label={tab}>
      {tab === 'text' ? <p className="plain-text">{text}</p> : <pre className="plain-text">{text}</pre>}
    </Scroller>
  );
}
