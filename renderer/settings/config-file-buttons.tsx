import type { ReactElement } from 'react';
import { formatCount, plural } from '../../src/protocol/format.ts';
import type { Config } from '../../src/protocol/settings.ts';
import { callDesktop } from '../shared/bridge.ts';
import { askUser, notify, runAction } from '../shared/store.ts';

const MAX_SAVED_SEEDS = 100_000;

interface Props {
  config: Config;
  /** The seeds to save with it, or as many as `limit`. */
  seeds(limit: number): Promise<string[]>;
  /** Whether `onLoad` makes use of a file's seeds. */
  takesSeeds?: boolean;
  onLoad(config: Config): void;
}

/** The same YAML or JSON file that `andante crawl --config` reads. */
export function ConfigFileButtons({ config, seeds, takesSeeds, onLoad }: Props): ReactElement {
  const load = async (): Promise<void> => {
    const loaded = await callDesktop('loadConfig', {});
    if (!loaded) return;
    const { proxies: own = [], pricePerGb, maxSpend } = config;
    const yours = `your ${plural(own.length, 'exit')}`;
    const text = `The file's list of proxies is empty. Without ${yours}, sites will see the crawling machine's own address.`;
    if (own.length > 0 && loaded.proxies?.length === 0 && !(await askUser('Go direct?', text, 'Load and go direct')))
      return;
    // A file that says nothing of proxies must not send requests out directly, nor lift the cap on their cost.
    const kept = own.length > 0 && !loaded.proxies ? Object.entries({ proxies: own, pricePerGb, maxSpend }) : [];
    onLoad({ ...Object.fromEntries(kept.filter(([, value]) => value !== undefined)), ...loaded });
    const notes = [
      own.length > 0 &&
        (loaded.proxies ? `They replace ${yours}.` : `The file names no proxy, so Andante kept ${yours}.`),
      !takesSeeds && loaded.seeds?.length && 'Its seeds were left out: add them with Add URLs, on the Frontier screen.',
    ];
    notify(['Settings loaded.', ...notes].filter(Boolean).join(' '));
  };
  const save = async (): Promise<void> => {
    const urls = await seeds(MAX_SAVED_SEEDS + 1);
    const fits = urls.length > 0 && urls.length <= MAX_SAVED_SEEDS;
    const path = await callDesktop('saveConfig', { config: fits ? { seeds: urls, ...config } : config });
    const why = urls.length > 0 ? `, which are more than ${formatCount(MAX_SAVED_SEEDS)}` : '';
    if (path) notify(`Saved ${path}${fits ? `, with ${plural(urls.length, 'seed')}` : `, without seeds${why}`}.`);
  };
  return (
    <>
      <button type="button" onClick={() => runAction(load)}>
        Load settings…
      </button>
      <button type="button" onClick={() => runAction(save)}>
        Save settings…
      </button>
    </>
  );
}
