import { Link2 } from 'lucide-react';
import { type ReactElement, useState } from 'react';
import { plural } from '../../src/protocol/format.ts';
import { describeResult } from '../../src/protocol/links.ts';
import { callDesktop, callEngine } from '../shared/bridge.ts';
import { Empty, IconButton, Problem, Tabs } from '../shared/parts.tsx';
import { showLinks } from '../shared/show-links.ts';
import { showCapture, trackJob, useApp } from '../shared/store.ts';
import { readableUrl, UrlText } from '../shared/url-text.tsx';
import { usePagedRows } from '../shared/use-paged-rows.ts';
import { useDebounced, useLoad } from '../shared/use-query.ts';
import { Cell, VirtualGrid } from '../shared/virtual-grid.tsx';
import { LinkStatus } from './link-status.tsx';

const DIRECTIONS = { in: 'Links to it', out: 'Links on it' };
const NOTHING = { total: 0, rows: [] };

interface Props {
  url: string;
  run: number | undefined;
  /** Changes when the links have been read anew. */
  version: string;
}

/** The links into and out of one URL. */
export function LinkDetail({ url: typed, run, version }: Props): ReactElement {
  const [direction, setDirection] = useState<keyof typeof DIRECTIONS>('in');
  const [activeIndex, setActiveIndex] = useState(-1);
  const url = useDebounced(typed.trim(), 150);
  const revision = useApp((state) => state.revision);
  const asked = { url, direction, run };
  const key = JSON.stringify([asked, version]);
  const loaded = useLoad(url ? key + revision : null, () => callEngine('links', { ...asked, offset: 0, limit: 1 }));
  const own = loaded.data;
  const list = usePagedRows(
    key,
    async (offset, limit) => {
      const { total, rows } = url ? await callEngine('links', { ...asked, offset, limit }) : NOTHING;
      return { total, rows: rows.map((row) => ({ ...row, listKey: direction + url })) };
    },
    {
      liveMs: 3000,
      holdsStill: true,
    },
  );
  const isInward = direction === 'in';
  const renderRow = (index: number): ReactElement => {
    const link = list.rowAt(index);
    // The rows of the URL before are still there while the next ones load.
    if (link?.listKey !== direction + url) return <Cell className="quiet">…</Cell>;
    const other = isInward ? (link.from ?? '') : link.url;
    const detail = !isInward ? describeResult(link) : link.url === url ? '' : link.url;
    return (
      <>
        <Cell>
          <UrlText url={other} />
        </Cell>
        <Cell title={link.text}>{link.text || <span className="quiet">{link.kind}, no text</span>}</Cell>
        {!isInward && (
          <Cell>
            <LinkStatus result={link} />
          </Cell>
        )}
        <Cell className="clip quiet" title={detail}>
          {readableUrl(detail)}
        </Cell>
        <Cell className="row row-actions">
          <IconButton icon={Link2} label="Show its links" onClick={() => showLinks(other)} />
        </Cell>
      </>
    );
  };
  const isSaved = own?.capture?.verdict === 'ok' && own.capture.kind !== 'link';
  const none = isInward
    ? 'No saved page links to it'
    : isSaved
      ? 'It has no links'
      : 'It is not saved, so its links are not known';
  const filter = { run, [isInward ? 'to' : 'from']: url };
  return (
    <section className="card link-detail" aria-label="Links of one URL">
      <div className="toolbar">
        <input
          aria-label="URL whose links to show"
          className="grow"
          placeholder="Pick a URL above, or paste any"
          value={typed}
          onChange={(event) => showLinks(event.target.value)}
        />
        <Tabs label="Direction" tabs={DIRECTIONS} current={direction} onChange={setDirection} />
        <button type="button" disabled={!own?.capture} onClick={() => own?.capture && showCapture(own.capture)}>
          Replay
        </button>
        <button
          type="button"
          disabled={!list.total}
          onClick={() => trackJob('Exporting', () => callDesktop('exportLinks', filter))}
        >
          Export these…
        </button>
      </div>
      {own?.result && (
        <p className="link-result">
          <LinkStatus result={own.result} />
          <span>{readableUrl(describeResult(own.result))}</span>
        </p>
      )}
      <VirtualGrid
        key={direction + url}
        label={DIRECTIONS[direction]}
        columns={[
          {
            key: 'url',
            title: `${isInward ? 'Found on' : 'Leads to'}${list.total ? ` (${plural(list.total, 'link')})` : ''}`,
            width: '1.5fr',
          },
          { key: 'text', title: 'Text', width: '1fr' },
          ...(isInward ? [] : [{ key: 'status', title: 'Status', width: '100px' }]),
          { key: 'detail', title: isInward ? 'By way of' : 'What happened', width: '1.2fr' },
          { key: 'actions', title: <span className="unseen">Actions</span>, width: '28px' },
        ]}
        count={list.count}
        rowPx={28}
        renderRow={renderRow}
        activeIndex={activeIndex}
        onActivate={setActiveIndex}
        onRange={list.onRange}
        onHover={list.onHover}
        empty={
          list.error ? (
            <Problem text={list.error} />
          ) : (
            <Empty title={!url ? 'No URL is picked' : loaded.isCurrent && own?.result ? none : 'Reading…'} />
          )
        }
      />
    </section>
  );
}
