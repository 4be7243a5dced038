import type { ReactElement } from 'react';
import { edit } from '../shared/edit-settings.ts';
import { requireClearNumbers } from '../shared/number-field.tsx';
import { Problem } from '../shared/parts.tsx';
import { runAction, useApp } from '../shared/store.ts';
import { useDebounced, useQuery } from '../shared/use-query.ts';
import { ConfigFileButtons } from './config-file-buttons.tsx';
import { SettingsForm } from './settings-form.tsx';
import { useKeptDraft } from './use-draft.ts';

export function SettingsScreen(): ReactElement {
  const saved = useApp((state) => state.config);
  const isRunning = useApp((state) => state.run?.state !== 'ended');
  const { config, patch, setConfig: setDraft } = useKeptDraft();
  const draft = patch.length > 0 ? config : null;
  const checked = useDebounced(draft);
  const { error } = useQuery('checkConfig', draft && checked && { config: checked });
  const goesDirect = Boolean(saved.proxies?.length) && !config.proxies?.length;
  const apply = async (): Promise<void> => {
    requireClearNumbers();
    await edit(patch, 'Settings applied.');
    setDraft(null);
  };
  return (
    <div className="screen">
      <div className="card grow">
        <div className="toolbar">
          <h2>Settings of this run</h2>
          <span className="grow warn">
            {draft && `Not applied yet${goesDirect ? '. With no proxy left, requests will go direct' : ''}`}
          </span>
          <ConfigFileButtons config={config} onLoad={({ seeds: _seeds, ...loaded }) => setDraft(loaded)} />
          <button type="button" disabled={!draft} onClick={() => setDraft(null)}>
            Discard
          </button>
          <button type="button" className="primary" onClick={() => runAction(apply)}>
            Apply
          </button>
        </div>
        <Problem text={error} />
        <div className="scroll">
          <div className="settings-page">
            <SettingsForm config={config} onChange={setDraft} isRunning={isRunning} />
          </div>
        </div>
      </div>
    </div>
  );
}
