import { X } from 'lucide-react';
import type { ReactElement } from 'react';
import type { Config } from '../../src/protocol/settings.ts';
import { ask } from '../shared/bridge.ts';
import { IconButton, Problem } from '../shared/parts.tsx';
import { attempt, notify, useApp } from '../shared/store.ts';
import { useDebounced, useQuery } from '../shared/use-query.ts';
import { ConfigFileButtons } from './config-file-buttons.tsx';
import { SettingsForm, withValue } from './settings-form.tsx';
import { useDraft } from './use-draft.ts';

const MAX_LISTED_OVERRIDES = 100;

function Overrides({ config, onChange }: { config: Config; onChange(config: Config): void }): ReactElement {
  const overrides = Object.entries(config.targets ?? {}).filter(([, override]) => Object.keys(override).length > 0);
  const describe = (override: object): string =>
    Object.entries(override)
      .map(([key, value]) => `${key}: ${Array.isArray(value) ? value.length : (value ?? 'none')}`)
      .join(', ');
  return (
    <fieldset className="setting-group">
      <legend>Overrides by target</legend>
      <p className="quiet setting">
        To set these, select a target on the Monitor screen, or list it under "targets" in a settings file.
      </p>
      {overrides.slice(0, MAX_LISTED_OVERRIDES).map(([name, override]) => (
        <div key={name} className="setting">
          <b className="clip">{name}</b>
          <span className="quiet">{describe(override)}</span>
          <IconButton
            icon={X}
            label={`Remove the overrides of ${name}`}
            onClick={() => onChange({ ...config, targets: withValue(config.targets ?? {}, name, undefined) })}
          />
        </div>
      ))}
    </fieldset>
  );
}

export function SettingsScreen(): ReactElement {
  const saved = useApp((state) => state.config);
  const isRunning = useApp((state) => state.run?.state !== 'ended');
  const [draft, setDraft] = useDraft();
  const config = draft ?? saved;
  const checked = useDebounced(draft);
  const { error } = useQuery('checkConfig', draft && checked && { config: checked });
  const apply = async (): Promise<void> => {
    await ask('configure', { config });
    useApp.setState({ config });
    setDraft(null);
    notify('Settings applied.', () => ask('configure', { config: saved }));
  };
  return (
    <div className="screen">
      <div className="card grow">
        <div className="toolbar">
          <h2>Settings of this run</h2>
          <span className="grow warn">{draft && 'Not applied yet'}</span>
          <ConfigFileButtons config={config} onLoad={({ seeds: _seeds, ...loaded }) => setDraft(loaded)} />
          <button type="button" disabled={!draft} onClick={() => setDraft(null)}>
            Discard
          </button>
          <button type="button" className="primary" onClick={() => attempt(apply)}>
            Apply
          </button>
        </div>
        <Problem text={error} />
        <div className="scroll">
          <div className="settings-page">
            <SettingsForm config={config} onChange={setDraft} isRunning={isRunning} />
            <Overrides config={config} onChange={setDraft} />
          </div>
        </div>
      </div>
    </div>
  );
}
