import { Pencil, Plus, X } from 'lucide-react';
import { type ReactElement, useState } from 'react';
import { rebase } from '../../src/protocol/patch.ts';
import type { Config, TargetOverride } from '../../src/protocol/settings.ts';
import { callEngine } from '../shared/bridge.ts';
import { Dialog, DialogButtons, useSubmit } from '../shared/dialog.tsx';
import { requireClearNumbers } from '../shared/number-field.tsx';
import { IconButton, Problem } from '../shared/parts.tsx';
import { withValue } from './fields.ts';
import { SessionFields } from './session-fields.tsx';

const MAX_LISTED_OVERRIDES = 100;

interface Props {
  config: Config;
  onChange(config: Config): void;
}

/** Of headers, the names alone: a value may be a secret, as a password is. */
function describe(override: TargetOverride): string {
  const text = (value: unknown): unknown =>
    Array.isArray(value) ? value.length : value && typeof value === 'object' ? Object.keys(value).join(' ') : value;
  return Object.entries(override)
    .map(([key, value]) => `${key}: ${key === 'loginPassword' && value ? '•••' : (text(value) ?? 'none')}`)
    .join(', ');
}

/** An empty `name` adds a target. */
function OverrideDialog({ name, config, onChange, onClose }: Props & { name: string; onClose(): void }): ReactElement {
  const [target, setTarget] = useState(name);
  const [base] = useState(config.targets?.[name] ?? {});
  const [override, setOverride] = useState(base);
  const [submit, error] = useSubmit(async () => {
    requireClearNumbers();
    const key = target.trim();
    const own = rebase(base, override, config.targets?.[key] ?? {});
    const next = { ...config, targets: { ...config.targets, [key]: own } };
    await callEngine('checkConfig', { config: next });
    onChange(next);
    onClose();
  });
  return (
    <Dialog title={name ? `Session with ${name}` : 'Session with a target'} onClose={onClose}>
      {!name && (
        <input
          aria-label="Target"
          placeholder="shop.example.com, or *.example.com"
          value={target}
          onChange={(event) => setTarget(event.target.value)}
        />
      )}
      <SessionFields config={config} override={override} onChange={setOverride} />
      <p className="quiet">Headers and cookies go to this target alone, also across redirects.</p>
      <Problem text={error} />
      <DialogButtons onCancel={onClose} disabled={target.trim() === ''} onClick={submit}>
        Done
      </DialogButtons>
    </Dialog>
  );
}

export function Overrides({ config, onChange }: Props): ReactElement {
  const [edited, setEdited] = useState<string | null>(null);
  const overrides = Object.entries(config.targets ?? {}).filter(([, override]) => Object.keys(override).length > 0);
  return (
    <fieldset className="setting-group">
      <legend>Overrides by target</legend>
      <div className="setting override">
        <p className="quiet">
          Give a target its own headers, cookies or sticky session here. To tune its pace, select it on the Monitor
          screen, or list it under "targets" in a settings file.
        </p>
        <button type="button" onClick={() => setEdited('')}>
          <Plus size={13} />
          Add a target…
        </button>
      </div>
      {overrides.slice(0, MAX_LISTED_OVERRIDES).map(([name, override]) => (
        <div key={name} className="setting override">
          <div>
            <b>{name}</b>
            <p className="quiet">{describe(override)}</p>
          </div>
          <span className="row">
            <IconButton icon={Pencil} label={`Edit the session with ${name}`} onClick={() => setEdited(name)} />
            <IconButton
              icon={X}
              label={`Remove the overrides of ${name}`}
              onClick={() => onChange({ ...config, targets: withValue(config.targets ?? {}, name, undefined) })}
            />
          </span>
        </div>
      ))}
      {edited !== null && (
        <OverrideDialog name={edited} config={config} onChange={onChange} onClose={() => setEdited(null)} />
      )}
    </fieldset>
  );
}
