import './remote.css';
import { Server, Unplug } from 'lucide-react';
import type { ReactElement } from 'react';
import type { Attachment } from '../../src/protocol/desktop.ts';
import { perform } from '../shared/actions.ts';
import { Empty } from '../shared/parts.tsx';
import { isBrowser, useApp, useRemote } from '../shared/store.ts';
import { App } from '../shell/app.tsx';
import { BrowserMenu } from './browser-menu.tsx';
import { RemoteDialogs } from './dialogs.tsx';
import { SignIn } from './sign-in.tsx';

function ServerBar({ address, state, problem, root }: Attachment): ReactElement {
  const { host } = new URL(address);
  const [headline, detail] = {
    connecting: [`Connecting to ${host}…`, ''],
    connected: [`${isBrowser ? 'Connected' : 'Attached'} to ${host}`, root],
    lost: [`Disconnected from ${host}`, 'Trying again. The figures below are old; a running server goes on crawling.'],
    refused: [`Refused by ${host}`, problem],
  }[state];
  const Icon = state === 'connected' ? Server : Unplug;
  return (
    <section className="server-bar" data-state={state} aria-label="Server">
      {isBrowser && <BrowserMenu />}
      <Icon size={14} />
      <b role="status">{headline}</b>
      <span className="clip grow" title={problem ?? undefined}>
        {detail}
      </span>
      {!isBrowser && state === 'refused' && (
        <button type="button" onClick={() => perform('attach')}>
          Attach again…
        </button>
      )}
      {!isBrowser && (
        <button type="button" onClick={() => perform('detach')}>
          Detach
        </button>
      )}
    </section>
  );
}

/** The monitor, under a bar that names the server when it is showing one. */
export function Root(): ReactElement {
  const attachment = useRemote((state) => state.attachment);
  const hasSnapshot = useApp((state) => state.isConnected);
  if (isBrowser && attachment?.state === 'refused') return <SignIn problem={attachment.problem} />;
  if (isBrowser && !hasSnapshot)
    return (
      <Empty title="Connecting…">
        {attachment?.problem && `The server does not answer: ${attachment.problem}. Trying again.`}
      </Empty>
    );
  return (
    <>
      {attachment && <ServerBar {...attachment} />}
      <App key={attachment?.address} />
      <RemoteDialogs />
    </>
  );
}
