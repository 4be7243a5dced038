import type { ReactElement } from 'react';
import type { Config } from '../../src/protocol/settings.ts';
import { askDesktop } from '../shared/bridge.ts';
import { attempt, notify } from '../shared/store.ts';

/** The same YAML or JSON file that `andante crawl --config` reads. */
export function ConfigFileButtons({ config, onLoad }: { config: Config; onLoad(config: Config): void }): ReactElement {
  const load = async (): Promise<void> => {
    const loaded = await askDesktop('loadConfig', {});
    if (loaded) onLoad(loaded);
  };
  const save = async (): Promise<void> => {
    const path = await askDesktop('saveConfig', { config });
    if (path) notify(`Saved ${path}`);
  };
  return (
    <>
      <button type="button" onClick={() => attempt(load)}>
        Load settings…
      </button>
      <button type="button" onClick={() => attempt(save)}>
        Save settings…
      </button>
    </>
  );
}
