import type { WarcFields } from '../../archive/records.ts';
import { WarcWriter } from '../../collection/warc-writer.ts';
import { DIRECT, namedProxies } from '../../pacing/exits/exit.ts';
import type { ProxyConfig } from '../../protocol/settings.ts';
import { userAgentOf } from '../../settings/resolve.ts';
import { splitSecrets } from '../../settings/secrets.ts';
import { PRODUCT_TOKEN, VERSION } from '../../system/process.ts';
import type { RunState } from './run-state.ts';

/** Each exit's label, with its country where it has one. */
export function vantagePoints(proxies: ProxyConfig[]): string[] {
  const names = namedProxies(proxies).map(({ label, country }) => (country ? `${label} (${country})` : label));
  return names.length > 0 ? names : [DIRECT];
}

function warcinfoOf({ settings, record, collection }: RunState): WarcFields {
  const { seeds: _seeds, caFile: _caFile, ...recorded } = splitSecrets(settings).config;
  const ignoring = Object.entries(settings.targets).filter(([, { ignoreRobots }]) => ignoreRobots);
  return [
    ['software', `${PRODUCT_TOKEN}/${VERSION}`],
    ['format', 'WARC File Format 1.1'],
    ['conformsTo', 'https://iipc.github.io/warc-specifications/specifications/warc-format/warc-1.1/'],
    ['isPartOf', collection.name],
    ['operator', settings.operator ?? settings.contact ?? 'not stated'],
    ['http-header-user-agent', userAgentOf(settings)],
    ['robots', ignoring.length > 0 ? `obey, but ignore for ${ignoring.map(([name]) => name).join(', ')}` : 'obey'],
    ...vantagePoints(settings.proxies).map((name): WarcFields[0] => ['exit', name]),
    ['run', record.id],
    ['settings', JSON.stringify(recorded)],
  ];
}

/** A writer whose files open with this run's `warcinfo` and roll over by its settings. */
export function writerFor(state: RunState): WarcWriter {
  return new WarcWriter(state.collection, {
    runId: state.record.id,
    maxBytes: () => state.settings.warcSize,
    maxAgeMs: () => state.settings.warcAgeSeconds * 1000,
    warcinfo: () => warcinfoOf(state),
  });
}
