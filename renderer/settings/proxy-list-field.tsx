// biome-ignore-all lint/suspicious/noArrayIndexKey: a proxy without a label has no identity but its place
import './settings.css';
import { Pencil, Plus, X } from 'lucide-react';
import { type ReactElement, useState } from 'react';
import { formatCount, plural } from '../../src/protocol/format.ts';
import type { ProxyConfig } from '../../src/protocol/settings.ts';
import { IconButton } from '../shared/parts.tsx';
import { AddExitsDialog } from './add-exits-dialog.tsx';
import { EditExitDialog } from './edit-exit-dialog.tsx';
import { addressOf } from './fields.ts';

const LISTED = 5;

interface Props {
  id?: string;
  proxies: ProxyConfig[];
  /** Undefined when none is left. */
  onChange(proxies: ProxyConfig[] | undefined): void;
}

/** The proxies of a config that is still being written. */
export function ProxyListField({ id, proxies, onChange }: Props): ReactElement {
  const [dialog, setDialog] = useState<'add' | number | null>(null);
  const shared = { proxies, onChange, onClose: () => setDialog(null) };
  const unlisted = proxies.length > LISTED ? `, of which ${formatCount(proxies.length - LISTED)} are not listed` : '';
  return (
    <div className="proxy-list">
      <div className="row">
        <button id={id} type="button" onClick={() => setDialog('add')}>
          <Plus size={13} />
          Add proxies…
        </button>
        <span className="quiet grow">
          {proxies.length === 0
            ? 'Optional. Each site keeps one budget, however many exits there are.'
            : `${plural(proxies.length, 'exit')}${unlisted}. Nothing goes direct.`}
        </span>
        {proxies.length > 1 && (
          <button type="button" className="link" onClick={() => onChange(undefined)}>
            Remove all
          </button>
        )}
      </div>
      {proxies.slice(0, LISTED).map((proxy, index) => {
        const name = proxy.label ?? addressOf(proxy);
        return (
          <div key={index} className="row">
            <b className="clip">{name}</b>
            <span className="quiet clip grow">
              {[proxy.label && addressOf(proxy), proxy.country].filter(Boolean).join(' · ')}
            </span>
            <IconButton icon={Pencil} label={`Edit ${name}`} onClick={() => setDialog(index)} />
            <IconButton
              icon={X}
              label={`Remove ${name}`}
              onClick={() => onChange(proxies.length > 1 ? proxies.toSpliced(index, 1) : undefined)}
            />
          </div>
        );
      })}
      {dialog === 'add' && <AddExitsDialog {...shared} />}
      {typeof dialog === 'number' && <EditExitDialog {...shared} index={dialog} />}
    </div>
  );
}
