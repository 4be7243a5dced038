// biome-ignore-all lint/suspicious/noArrayIndexKey: a snippet's pieces have no identity but their place
import { type ReactElement, useState } from 'react';
import type { CaptureFilter, SearchHit } from '../../src/protocol/analysis.ts';
import { dateTime, formatCount, plural } from '../../src/protocol/format.ts';
import { callEngine } from '../shared/bridge.ts';
import { exitText } from '../shared/exit-filter.tsx';
import { Empty, Problem, VerdictBadge } from '../shared/parts.tsx';
import { useApp } from '../shared/store.ts';
import { readableUrl, UrlText } from '../shared/url-text.tsx';
import { usePagedRows } from '../shared/use-paged-rows.ts';
import { Cell, VirtualGrid } from '../shared/virtual-grid.tsx';
import { Picture } from './picture.tsx';

function HitCells({ hit: { capture, snippet } }: { hit: SearchHit }): ReactElement {
  const { title, url, verdict, status, timeMs, method, domDigest } = capture;
  const exit = exitText(capture);
  return (
    <Cell className={domDigest ? 'capture with-thumbnail' : 'capture'} title={url}>
      {domDigest && (
        <span className="thumbnail">
          <Picture id={capture.id} size="thumbnail" />
        </span>
      )}
      <b className="clip" title={title || undefined}>
        {title || readableUrl(url).split('/').at(-1) || url}
      </b>
      <span className="row capture-marks">
        {method !== 'GET' && <span className="exit-label">{method}</span>}
        {exit && (
          <span className="clip exit-label" title={`Through the exit ${exit}`}>
            {exit}
          </span>
        )}
        {verdict === 'ok' ? <span className="quiet">{status}</span> : <VerdictBadge verdict={verdict} />}
      </span>
      <span className="clip quiet">
        <UrlText url={url} hasScheme={false} />
      </span>
      <span className="quiet number" title={dateTime(timeMs)}>
        {dateTime(timeMs).slice(0, domDigest ? 10 : 16)}
      </span>
      {snippet.length > 0 && (
        <span className="snippet">
          {snippet.map(({ text, isMatch }, index) => (isMatch ? <mark key={index}>{text}</mark> : text))}
        </span>
      )}
    </Cell>
  );
}

/** Captures that pass the filter; with `text`, the pages that hold it. */
export function CaptureList({ filter, text }: { filter: CaptureFilter; text: string }): ReactElement {
  const openId = useApp(({ openCapture }) => openCapture?.id);
  const [indexing, setIndexing] = useState<{ done: number; total: number } | null>(null);
  const load = async (offset: number, limit: number): Promise<{ total: number; rows: SearchHit[] }> => {
    if (!text) {
      const { total, rows } = await callEngine('captures', { filter, newestFirst: false, offset, limit });
      return { total, rows: rows.map((capture) => ({ capture, snippet: [] })) };
    }
    const { total, hits, indexed } = await callEngine('search', { text, filter, offset, limit });
    // Each step of indexing changes the key below, which asks again.
    setIndexing(indexed.done < indexed.total ? indexed : null);
    return { total, rows: hits };
  };
  const list = usePagedRows(JSON.stringify([filter, text, text && indexing?.done]), load, {
    liveMs: text ? null : 1000,
    holdsStill: Boolean(text),
  });
  const progress =
    text && indexing && ` so far; reading the text of ${formatCount(indexing.total - indexing.done)} more`;
  const heading =
    list.total === undefined ? 'Captures' : `${plural(list.total, text ? 'page' : 'capture')}${progress || ''}`;
  const open = (index: number): void => {
    const capture = list.rowAt(index)?.capture;
    useApp.setState({ openCapture: capture ? { ...capture } : null });
  };
  const renderRow = (index: number): ReactElement => {
    const hit = list.rowAt(index);
    return hit ? <HitCells hit={hit} /> : <Cell className="quiet">…</Cell>;
  };
  return (
    <VirtualGrid
      key={text ? 'hits' : 'captures'}
      label="Captures"
      columns={[{ key: 'capture', title: heading, width: '1fr' }]}
      count={list.count}
      rowPx={text ? 82 : 46}
      renderRow={renderRow}
      activeIndex={list.indexOf(({ capture }) => capture.id === openId)}
      onActivate={open}
      onRange={list.onRange}
      onHover={list.onHover}
      empty={
        list.error ? (
          <Problem text={list.error} />
        ) : (
          <Empty title={list.total === undefined || progress ? 'Looking…' : 'Nothing matches'} />
        )
      }
    />
  );
}
