import './links.css';
import { type ReactElement, useState } from 'react';
import { formatCount, plural } from '../../src/protocol/format.ts';
import { describeResult, LINK_LISTS, type LinkList } from '../../src/protocol/links.ts';
import { diff } from '../../src/protocol/patch.ts';
import type { Output } from '../../src/protocol/requests.ts';
import { callDesktop, callEngine } from '../shared/bridge.ts';
import { edit } from '../shared/edit-settings.ts';
import { Empty, Problem, SearchBox, Tabs } from '../shared/parts.tsx';
import { showLinks, useLinkFocus } from '../shared/show-links.ts';
import { runAction, trackJob, useApp, useIsLive } from '../shared/store.ts';
import { readableUrl, storedUrl, UrlText } from '../shared/url-text.tsx';
import { usePagedRows } from '../shared/use-paged-rows.ts';
import { type Loaded, useDebounced, useLoad, useQuery } from '../shared/use-query.ts';
import { Cell, type Column, VirtualGrid } from '../shared/virtual-grid.tsx';
import { LinkDetail } from './link-detail.tsx';
import { LinkStatus } from './link-status.tsx';

const LISTS: Record<LinkList, [label: string, whenEmpty: string]> = {
  broken: ['Broken', 'No link is known to be broken'],
  redirects: ['Redirects', 'No link redirects'],
  unknown: ['Unknown', 'Every link has been checked'],
  all: ['All', 'No page has been saved yet'],
};
const COLUMNS: Column[] = [
  { key: 'url', title: 'URL', width: '1.5fr' },
  { key: 'status', title: 'Status', width: '100px' },
  { key: 'detail', title: 'What happened', width: '1.5fr' },
  { key: 'links', title: 'Links to it', width: '76px', isNumber: true },
];

/** Asks until the archive has been read. Each answer is a further slice of that work. */
function useOverview(run: number | undefined): Loaded<Output<'linkedUrls'>> & { version: string } {
  const [revision, isLive] = [useApp((state) => state.revision), useIsLive()];
  const [slices, setSlices] = useState(0);
  const load = async (): Promise<Output<'linkedUrls'>> => {
    const overview = await callEngine('linkedUrls', { list: 'broken', search: '', run, offset: 0, limit: 1 });
    if (overview.reading)
      setTimeout(() => setSlices(slices + 1), overview.reading.done < overview.reading.total ? 0 : 500);
    return overview;
  };
  const loaded = useLoad(`${run} ${revision} ${slices}`, load, isLive ? 3000 : null);
  // During a crawl the lists refresh by themselves, and hold still under the pointer.
  return { ...loaded, version: `${Boolean(loaded.data?.counts.all)} ${isLive || Boolean(loaded.data?.reading)}` };
}

function OffSiteSwitch(): ReactElement | null {
  const [checkLinks, state] = [useApp(({ config }) => config.checkLinks), useApp(({ run }) => run?.state)];
  if (!state) return null;
  const toggle = (isOn: boolean): Promise<boolean> => {
    const when = state === 'crawling' ? 'are being checked' : 'are queued. Resume the crawl to check them';
    return edit(diff(checkLinks, isOn, ['checkLinks']), `Off-site links ${isOn ? when : 'are no longer checked'}.`);
  };
  return (
    <label
      className="check"
      title="Each is asked for once, at its site's pace and by its robots.txt. Those sites are not crawled."
    >
      <input
        type="checkbox"
        checked={checkLinks ?? false}
        onChange={({ target }) => runAction(() => toggle(target.checked))}
      />
      Check off-site links
    </label>
  );
}

export function LinksScreen(): ReactElement {
  const dir = useApp(({ collection }) => collection?.dir);
  const focus = useLinkFocus((state) => (state.dir === dir ? state.url : ''));
  const [list, setList] = useState<LinkList>('broken');
  const [run, setRun] = useState<number>();
  const [typed, setTyped] = useState('');
  const search = useDebounced(storedUrl(typed.trim()));
  const runs = useQuery('facets', {}, 5000).data?.runs ?? [];
  const { data: overview, error, version } = useOverview(run);
  const urls = usePagedRows(
    JSON.stringify([list, search, run, version]),
    (offset, limit) => callEngine('linkedUrls', { list, search, run, offset, limit }),
    { liveMs: 3000, holdsStill: true },
  );
  const tab = (name: LinkList): ReactElement => (
    <>
      {LISTS[name][0]}
      <span className="tab-count">{formatCount(overview?.counts[name] ?? 0)}</span>
    </>
  );
  const renderRow = (index: number): ReactElement => {
    const row = urls.rowAt(index);
    if (!row) return <Cell className="quiet">…</Cell>;
    return (
      <>
        <Cell>
          <UrlText url={row.url} />
        </Cell>
        <Cell>
          <LinkStatus result={row} />
        </Cell>
        <Cell title={describeResult(row)}>{readableUrl(describeResult(row))}</Cell>
        <Cell className="number">{formatCount(row.links)}</Cell>
      </>
    );
  };
  const { reading, unreadable = 0 } = overview ?? {};
  const isFirstReading = !overview || (Boolean(reading) && overview.counts.all === 0);
  const progress =
    reading &&
    reading.done < reading.total &&
    `Read ${formatCount(reading.done)} of ${plural(reading.total, 'document')}`;
  return (
    <div className="screen links-screen">
      <section className="card main-list" aria-label="Links">
        <div className="toolbar">
          <Tabs
            label="Links by result"
            tabs={Object.fromEntries(LINK_LISTS.map((name) => [name, tab(name)]))}
            current={list}
            onChange={setList}
          />
          <span className="grow" />
          <OffSiteSwitch />
        </div>
        <div className="toolbar">
          <SearchBox label="Filter by URL" value={typed} onChange={setTyped} />
          {runs.length > 1 && (
            <select
              aria-label="Run"
              value={run ?? ''}
              onChange={({ target }) => setRun(Number(target.value) || undefined)}
            >
              <option value="">Newest captures</option>
              {runs.toReversed().map(({ id }) => (
                <option key={id} value={id}>
                  Run {id}
                </option>
              ))}
            </select>
          )}
          <span className="quiet grow clip">
            {progress || (unreadable > 0 && `${plural(unreadable, 'document')} could not be read`)}
          </span>
          <button
            type="button"
            title="Every link of this tab, whatever the filter, with its page and text"
            disabled={!overview?.counts[list]}
            onClick={() => trackJob('Exporting', () => callDesktop('exportLinks', { list, run }))}
          >
            Export CSV…
          </button>
        </div>
        <VirtualGrid
          key={list}
          label="Linked URLs"
          columns={COLUMNS}
          count={urls.count}
          rowPx={28}
          renderRow={renderRow}
          activeIndex={urls.indexOf(({ url }) => url === focus)}
          onActivate={(index) => showLinks(urls.rowAt(index)?.url ?? '')}
          onRange={urls.onRange}
          onHover={urls.onHover}
          empty={
            error ? (
              <Problem text={error} />
            ) : (
              <Empty title={isFirstReading ? 'Reading the links…' : search ? 'No URL matches' : LISTS[list][1]} />
            )
          }
        />
      </section>
      <LinkDetail url={focus} run={run} version={version} />
    </div>
  );
}
