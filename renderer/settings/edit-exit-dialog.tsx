import { type ReactElement, useState } from 'react';
import type { ProxyConfig } from '../../src/protocol/settings.ts';
import { callEngine } from '../shared/bridge.ts';
import { Dialog, DialogButtons, useSubmit } from '../shared/dialog.tsx';
import { Problem } from '../shared/parts.tsx';
import { addressOf, withValue } from './fields.ts';

const PASSWORD = /:[^:@/]+@/;
const FIELDS = [
  ['label', 'Label', 'its address'],
  ['country', 'Country', 'none'],
  ['pricePerGb', 'Price per GB', 'the common price'],
] as const;

interface Props {
  proxies: ProxyConfig[];
  index: number;
  onChange(proxies: ProxyConfig[]): unknown;
  onClose(): void;
}

export function EditExitDialog({ proxies, index, onChange, onClose }: Props): ReactElement {
  const [proxy] = useState(proxies[index] as ProxyConfig);
  const [typed, setTyped] = useState<Partial<Record<keyof ProxyConfig, string>>>({});
  const [password, setPassword] = useState('');
  const [submit, error] = useSubmit(async () => {
    const edited = Object.entries(typed).reduce((own, [key, text]) => {
      const value = key === 'pricePerGb' ? Number(text) : text.trim();
      return withValue(own, key, text.trim() === '' ? undefined : value);
    }, proxy);
    const url = password ? proxy.url.replace(PASSWORD, `:${encodeURIComponent(password)}@`) : proxy.url;
    const all = proxies.with(index, { ...edited, url });
    await callEngine('checkConfig', { config: { proxies: all } });
    await onChange(all);
    onClose();
  });
  return (
    <Dialog title={`Edit ${addressOf(proxy)}`} onClose={onClose}>
      <div className="exit-fields">
        {FIELDS.map(([key, label, placeholder]) => (
          <label key={key}>
            {label}
            <input
              {...(key === 'pricePerGb' && { type: 'number', min: 0, step: 'any' })}
              placeholder={placeholder}
              value={typed[key] ?? proxy[key] ?? ''}
              onChange={(event) => setTyped({ ...typed, [key]: event.target.value })}
              onKeyDown={(event) => event.key === 'Enter' && submit()}
            />
          </label>
        ))}
        {PASSWORD.test(proxy.url) && (
          <label>
            New password
            <input
              type="password"
              placeholder="unchanged"
              value={password}
              onChange={(event) => setPassword(event.target.value)}
            />
          </label>
        )}
      </div>
      <p className="quiet">
        Under a new label, an exit's figures start afresh. Saved captures keep the label and country that they had.
      </p>
      <Problem text={error} />
      <DialogButtons onCancel={onClose} onClick={submit}>
        Save
      </DialogButtons>
    </Dialog>
  );
}
