import { type ReactElement, useState } from 'react';
import { formatCount, plural } from '../../src/protocol/format.ts';
import type { ProxyConfig } from '../../src/protocol/settings.ts';
import { callEngine } from '../shared/bridge.ts';
import { Dialog, DialogButtons, useSubmit } from '../shared/dialog.tsx';
import { MaskedText } from '../shared/masked-text.tsx';
import { maskPasswords } from '../shared/masks.ts';
import { Problem } from '../shared/parts.tsx';
import { useDebounced, useLoad } from '../shared/use-query.ts';
import { addressOf } from './fields.ts';

const LISTED = 4;
const EXAMPLES =
  'http://user:password@proxy.example:8080\nsocks5://proxy.example:1080 label=berlin country=de price=2.5\nproxy.example:8080:user:password';

interface Props {
  proxies: ProxyConfig[];
  /** Gets the old proxies and the new. */
  onChange(proxies: ProxyConfig[]): unknown;
  onClose(): void;
}

export function AddExitsDialog({ proxies, onChange, onClose }: Props): ReactElement {
  const [text, setText] = useState('');
  const [country, setCountry] = useState('');
  const settled = useDebounced(text, 150);
  const { data, error, isCurrent } = useLoad(settled, () => callEngine('readProxies', { text: settled }));
  const added = (data?.proxies ?? []).map((proxy) => (country.trim() ? { country: country.trim(), ...proxy } : proxy));
  const problems = data?.problems ?? [];
  const [submit, failure] = useSubmit(async () => {
    const all = [...proxies, ...added];
    await callEngine('checkConfig', { config: { proxies: all } });
    await onChange(all);
    onClose();
  });
  const lines = problems.slice(0, LISTED).map(({ line, reason }) => `Line ${line}: ${reason}`);
  if (problems.length > LISTED) lines.push(`${plural(problems.length - LISTED, 'more line')} cannot be read either.`);
  return (
    <Dialog title="Add exits" onClose={onClose}>
      <p className="quiet">
        Paste HTTP, HTTPS or SOCKS5 proxies, one on each line, or a provider's CSV. A gateway's user name may hold{' '}
        <code>{'{country}'}</code> and <code>{'{session}'}</code>. Passwords are never stored in the collection.
      </p>
      <MaskedText
        aria-label="Proxies to add"
        rows={7}
        placeholder={EXAMPLES}
        mask={maskPasswords}
        value={text}
        onChange={(event) => setText(event.target.value)}
      />
      <label className="row">
        Country, for those that name none
        <input placeholder="de" size={6} value={country} onChange={(event) => setCountry(event.target.value)} />
      </label>
      {added.length > 0 && (
        <p className="quiet read-proxies" role="status">
          {added
            .slice(0, LISTED)
            .map((proxy) => [addressOf(proxy), proxy.label, proxy.country].filter(Boolean).join(' · '))
            .join('\n')}
          {added.length > LISTED && `\nand ${formatCount(added.length - LISTED)} more`}
        </p>
      )}
      <Problem text={lines.join('\n')} />
      <Problem text={failure ?? error} />
      <DialogButtons
        onCancel={onClose}
        disabled={added.length === 0 || settled !== text || !isCurrent}
        onClick={submit}
      >
        Add {added.length > 0 && plural(added.length, 'exit')}
      </DialogButtons>
    </Dialog>
  );
}
