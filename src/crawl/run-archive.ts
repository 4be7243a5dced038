import type { WarcFields } from '../archive/records.ts';
import { WarcArchive } from '../capture/warc-archive.ts';
import { WarcWriter } from '../collection/warc-writer.ts';
import type { InspectPool } from '../inspect/pool.ts';
import { DIRECT, namedProxies } from '../pacing/exits/exit.ts';
import type { ProxyConfig, Settings } from '../protocol/settings.ts';
import { userAgentOf } from '../settings/resolve.ts';
import { splitSecrets } from '../settings/secrets.ts';
import { PRODUCT_TOKEN, VERSION } from '../system/process.ts';
import type { Run } from './run.ts';

/** Each exit's label, with its country where it has one. */
function exitNames(proxies: ProxyConfig[]): string[] {
  const names = namedProxies(proxies).map(({ label, country }) => (country ? `${label} (${country})` : label));
  return names.length > 0 ? names : [DIRECT];
}

function warcinfoOf(settings: Settings, collectionName: string, { id, rulesVersion }: Run['record']): WarcFields {
  const { seeds: _seeds, caFile: _caFile, browser: _browser, ...recorded } = splitSecrets(settings).config;
  const ignoring = Object.entries(settings.targets).filter(([, { ignoreRobots }]) => ignoreRobots);
  return [
    ['software', `${PRODUCT_TOKEN}/${VERSION}`],
    ['format', 'WARC File Format 1.1'],
    ['conformsTo', 'https://iipc.github.io/warc-specifications/specifications/warc-format/warc-1.1/'],
    ['isPartOf', collectionName],
    ['operator', settings.operator ?? settings.contact ?? 'not stated'],
    ['http-header-user-agent', userAgentOf(settings)],
    ['robots', ignoring.length > 0 ? `obey, but ignore for ${ignoring.map(([name]) => name).join(', ')}` : 'obey'],
    ...exitNames(settings.proxies).map((name): WarcFields[0] => ['exit', name]),
    ['run', id],
    ['rules-version', rulesVersion],
    ['settings', JSON.stringify(recorded)],
  ];
}

/** What a `warcinfo` record states and a change of settings can make untrue. */
export function warcinfoClaims(settings: Settings): string {
  const { targets, proxies, operator } = settings;
  const ignoring = Object.keys(targets).filter((name) => targets[name]?.ignoreRobots);
  return JSON.stringify([ignoring.sort(), exitNames(proxies), userAgentOf(settings), operator]);
}

/** A writer whose files open with this run's `warcinfo` and roll over by its settings. */
export function writerFor({
  collection,
  record,
  settings,
}: Pick<Run, 'collection' | 'record' | 'settings'>): WarcWriter {
  return new WarcWriter(collection, {
    runId: record.id,
    maxBytes: () => settings.current.warcSize,
    maxAgeMs: () => settings.current.warcAgeSeconds * 1000,
    warcinfo: () => warcinfoOf(settings.current, collection.name, record),
  });
}

export function archiveFor(
  { collection, record, settings, queues }: Pick<Run, 'collection' | 'record' | 'settings' | 'queues'>,
  writer: WarcWriter,
  inspector: InspectPool,
  onWriteFailure: (error: unknown) => void,
): WarcArchive {
  const isInScope = (url: string): boolean => queues.isInScope(url);
  const options = { collection, runId: record.id, writer, inspector, isInScope, onWriteFailure };
  return new WarcArchive({ ...options, settings: () => settings.current });
}
