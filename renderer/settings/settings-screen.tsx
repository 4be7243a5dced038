import { type ReactElement, useState } from 'react';
import { plural } from '../../src/protocol/format.ts';
import { diff } from '../../src/protocol/patch.ts';
import type { ProxyConfig } from '../../src/protocol/settings.ts';
import { callEngine } from '../shared/bridge.ts';
import { edit } from '../shared/edit-settings.ts';
import { requireClearNumbers } from '../shared/number-field.tsx';
import { Problem } from '../shared/parts.tsx';
import { askUser, runAction, useApp } from '../shared/store.ts';
import { useDebounced, useQuery } from '../shared/use-query.ts';
import { AddExitsDialog } from './add-exits-dialog.tsx';
import { ConfigFileButtons } from './config-file-buttons.tsx';
import { DraftSecrets, pointToSecretsButton } from './missing-secrets.tsx';
import { SettingsForm } from './settings-form.tsx';
import { useKeptDraft } from './use-draft.ts';

export function SettingsScreen(): ReactElement {
  const saved = useApp((state) => state.config);
  const isRunning = useApp((state) => state.run?.state !== 'ended');
  const { config, patch, setConfig: setDraft } = useKeptDraft();
  const dir = useApp((state) => state.collection?.dir);
  const isFleet = useApp((state) => state.run?.fleet !== undefined);
  const [isAddingProxies, setAddingProxies] = useState(false);
  const draft = patch.length > 0 ? config : null;
  const checked = useDebounced(draft);
  const { error } = useQuery('checkConfig', draft && checked && { config: checked });
  const goesDirect = Boolean(saved.proxies?.length) && !config.proxies?.length;
  const apply = async (): Promise<void> => {
    requireClearNumbers();
    const warning = "With no exit left, sites will see the crawling machine's own address.";
    if (goesDirect && !(await askUser('Go direct?', warning, 'Apply and go direct'))) return;
    const applying = edit(patch, 'Settings applied.');
    if (await (isFleet ? applying : applying.catch(pointToSecretsButton))) setDraft(null);
  };
  const addFirstProxies = async (proxies: ProxyConfig[]): Promise<void> => {
    await edit(diff(saved.proxies, proxies, ['proxies']), `Added ${plural(proxies.length, 'exit')}.`);
    useApp.setState({ screen: 'exits' });
  };
  return (
    <div className="screen">
      <div className="card grow">
        <div className="toolbar">
          <h2>Settings of this run</h2>
          <span className="grow warn">
            {draft && `Not applied yet${goesDirect ? '. With no proxy left, requests will go direct' : ''}`}
          </span>
          {!config.proxies?.length && !saved.proxies?.length && (
            <button type="button" onClick={() => setAddingProxies(true)}>
              Use a proxy…
            </button>
          )}
          <ConfigFileButtons
            config={config}
            seeds={(limit) => callEngine('seeds', { limit })}
            onLoad={({ seeds: _seeds, ...loaded }) => setDraft(loaded)}
          />
          <button type="button" disabled={!draft} onClick={() => setDraft(null)}>
            Discard
          </button>
          <button type="button" className="primary" onClick={() => runAction(apply)}>
            Apply
          </button>
        </div>
        <Problem text={error} />
        {draft && !isFleet && <DraftSecrets config={draft} dir={dir} onChange={setDraft} />}
        <div className="scroll">
          <div className="settings-page">
            <SettingsForm config={config} onChange={setDraft} isRunning={isRunning} />
          </div>
        </div>
      </div>
      {isAddingProxies && (
        <AddExitsDialog proxies={[]} onChange={addFirstProxies} onClose={() => setAddingProxies(false)} />
      )}
    </div>
  );
}
