import type { ReactElement } from 'react';
import type { Config } from '../../src/protocol/settings.ts';
import { callDesktop } from '../shared/bridge.ts';
import { notify, runAction } from '../shared/store.ts';

/** The same YAML or JSON file that `andante crawl --config` reads. */
export function ConfigFileButtons({ config, onLoad }: { config: Config; onLoad(config: Config): void }): ReactElement {
  const load = async (): Promise<void> => {
    const loaded = await callDesktop('loadConfig', {});
    if (loaded) onLoad(loaded);
  };
  const save = async (): Promise<void> => {
    const path = await callDesktop('saveConfig', { config });
    if (path) notify(`Saved ${path}`);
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
