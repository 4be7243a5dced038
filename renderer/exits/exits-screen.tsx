import './exits.css';
import { Plus, Waypoints } from 'lucide-react';
import { type ReactElement, useState } from 'react';
import type { ExitView } from '../../src/protocol/exits.ts';
import { formatBytes, plural } from '../../src/protocol/format.ts';
import { diff } from '../../src/protocol/patch.ts';
import type { ProxyConfig } from '../../src/protocol/settings.ts';
import { totalOf } from '../../src/protocol/verdicts.ts';
import { AddExitsDialog } from '../settings/add-exits-dialog.tsx';
import { EditExitDialog } from '../settings/edit-exit-dialog.tsx';
import { callEngine } from '../shared/bridge.ts';
import { DecisionLog } from '../shared/decision-log.tsx';
import { Dialog, DialogButtons } from '../shared/dialog.tsx';
import { edit } from '../shared/edit-settings.ts';
import { Problem } from '../shared/parts.tsx';
import { runAction, useApp } from '../shared/store.ts';
import { useLoad, useQuery } from '../shared/use-query.ts';
import { ExitDetails } from './exit-details.tsx';
import { ExitTable } from './exit-table.tsx';
import { ExitTotals } from './exit-totals.tsx';
import { matchExits } from './match-exits.ts';

const WORKERS_OWN = "This exit is a worker's own, not the fleet's. Change it where that worker is started.";
const POLL_MS = 1000;
const NO_PROXIES: ProxyConfig[] = [];

/** `seen` is the list that was on screen when the user edited it. */
function setProxies(seen: ProxyConfig[], proxies: ProxyConfig[], done: string): Promise<unknown> {
  return edit(diff(seen, proxies, ['proxies']), done);
}

type OpenDialog =
  | { type: 'add' }
  | { type: 'direct'; seen: ProxyConfig[] }
  | { type: 'edit'; seen: ProxyConfig[]; index: number; labelled: ProxyConfig[] };

function Direct({ direct, onAdd }: { direct: ExitView | undefined; onAdd(): void }): ReactElement {
  const requests = direct ? totalOf(direct.verdicts) : 0;
  return (
    <div className="card grow">
      <div className="empty direct">
        <Waypoints size={28} />
        <strong>Requests go out directly, without a proxy</strong>
        {direct && requests > 0 && (
          <p>
            {plural(requests, 'request')} and {formatBytes(direct.bytes)} so far.
          </p>
        )}
        <p>
          Add proxies to crawl from other addresses or countries. From then on nothing goes direct, and each site still
          has one budget, however many exits share it.
        </p>
        <button type="button" className="primary" onClick={onAdd}>
          <Plus size={13} />
          Add exits…
        </button>
      </div>
    </div>
  );
}

function ExitDecisions(): ReactElement {
  return (
    <section className="card" aria-label="Decisions on exits">
      <div className="toolbar">
        <h2>Decisions</h2>
      </div>
      <DecisionLog
        decisions={useQuery('exitDecisions', { limit: 100 }, POLL_MS)}
        showsTarget
        emptyHint="When an exit is rested or comes back, the reason is given here."
      />
    </section>
  );
}

export function ExitsScreen(): ReactElement {
  const proxies = useApp(({ config }) => config.proxies ?? NO_PROXIES);
  const revision = useApp((state) => state.revision);
  const isEnded = useApp(({ run }) => run?.state === 'ended');
  const { data, error } = useLoad(String(revision), () => callEngine('exits', {}), isEnded ? null : POLL_MS);
  const [selected, setSelected] = useState<string | null>(null);
  const [dialog, setDialog] = useState<OpenDialog | null>(null);
  const exits = data ?? [];
  const isDirect = proxies.length === 0 && exits.every(({ address }) => address === '');
  const matched = matchExits(proxies, exits);
  const detailed = exits.find(({ label }) => label === selected);
  const close = (): void => setDialog(null);
  const openEditor = (label: string): void =>
    runAction(async () => {
      const index = matched.findIndex((match) => match.label === label);
      if (index < 0) throw new Error(WORKERS_OWN);
      setDialog({ type: 'edit', seen: proxies, index, labelled: matched.map(({ proxy }) => proxy) });
    });
  const remove = (labels: string[]): void =>
    runAction(async () => {
      const doomed = new Set<string | undefined>(labels);
      const kept = matched.filter(({ label }) => !doomed.has(label)).map(({ proxy }) => proxy);
      const count = proxies.length - kept.length;
      if (count === 0) throw new Error(WORKERS_OWN);
      if (kept.length === 0) setDialog({ type: 'direct', seen: proxies });
      else await setProxies(proxies, kept, `Removed ${labels.length > 1 ? plural(count, 'exit') : labels[0]}.`);
    });
  const goDirect = (seen: ProxyConfig[]): void => {
    close();
    runAction(() => setProxies(seen, [], 'Requests now go out directly.'));
  };
  return (
    <div className="screen">
      <Problem text={error} />
      {data && isDirect && <Direct direct={data[0]} onAdd={() => setDialog({ type: 'add' })} />}
      {data && !isDirect && (
        <>
          <ExitTotals exits={exits} />
          <ExitTable
            exits={exits}
            selected={selected}
            onSelect={setSelected}
            onAdd={() => setDialog({ type: 'add' })}
            onEdit={openEditor}
            onRemove={remove}
          />
          <div className="detail exit-panels">
            {detailed && <ExitDetails exit={detailed} onClose={() => setSelected(null)} />}
            <ExitDecisions />
          </div>
        </>
      )}
      {dialog?.type === 'add' && (
        <AddExitsDialog
          proxies={proxies}
          onChange={(all) => setProxies(proxies, all, `Added ${plural(all.length - proxies.length, 'exit')}.`)}
          onClose={close}
        />
      )}
      {dialog?.type === 'edit' && (
        <EditExitDialog
          proxies={dialog.labelled}
          index={dialog.index}
          onChange={(all) => setProxies(dialog.seen, all, 'Exit changed.')}
          onClose={close}
        />
      )}
      {dialog?.type === 'direct' && (
        <Dialog title="Go direct?" onClose={close}>
          <p>With no exit left, sites will see the crawling machine's own address.</p>
          <DialogButtons onCancel={close} onClick={() => goDirect(dialog.seen)}>
            Remove and go direct
          </DialogButtons>
        </Dialog>
      )}
    </div>
  );
}
