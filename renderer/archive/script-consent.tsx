// Without Chromium's sandbox, archived scripts wait for the user's word. The main process enforces that.
import { ShieldAlert } from 'lucide-react';
import { type ReactElement, useEffect } from 'react';
import { create } from 'zustand';
import type { DesktopOutput } from '../../src/protocol/desktop.ts';
import { callDesktop } from '../shared/bridge.ts';
import { IconButton } from '../shared/parts.tsx';
import { isBrowser, runAction } from '../shared/store.ts';

const useConsent = create<{ state: DesktopOutput<'replayScripts'> | null; isAsking: boolean }>(() => ({
  state: null,
  isAsking: false,
}));

export function useMayRunScripts(): boolean {
  const state = useConsent((consent) => consent.state);
  useEffect(() => {
    if (state !== null || isBrowser) return;
    void callDesktop('replayScripts', {}).then((now) =>
      useConsent.setState({ state: now, isAsking: now === 'undecided' }),
    );
  }, [state]);
  return state !== 'undecided' && state !== 'refused';
}

export function ScriptsNotice({ onChange }: { onChange?(isOn: boolean): void }): ReactElement | null {
  const { state, isAsking } = useConsent();
  if (!isAsking) return null;
  const isAllowed = state === 'allowed';
  const choose = (choice: 'allowed' | 'refused'): void =>
    runAction(async () => {
      useConsent.setState({ state: await callDesktop('replayScripts', { choice }), isAsking: false });
      onChange?.(choice === 'allowed');
    });
  return (
    <div className="row scripts-notice" role="status">
      <ShieldAlert size={16} className="warn" />
      <p className="grow">
        <b>Archived scripts are {isAllowed ? 'allowed' : 'off'}.</b> Chromium is running without its sandbox, so a
        hostile script that exploits a browser bug could reach your files. Your choice is remembered.
      </p>
      <button type="button" onClick={() => choose('refused')}>
        {isAllowed ? 'Turn them off' : 'Keep them off'}
      </button>
      <button type="button" onClick={() => choose('allowed')}>
        {isAllowed ? 'Keep them on' : 'Run them anyway'}
      </button>
    </div>
  );
}

export function ScriptsSwitch({ isOn, onChange }: { isOn: boolean; onChange(isOn: boolean): void }): ReactElement {
  const { state, isAsking } = useConsent();
  const mayRun = useMayRunScripts();
  return (
    <>
      <label className="check" style={{ marginRight: 6, flex: 'none' }}>
        <input
          type="checkbox"
          checked={isOn}
          onChange={({ target }) => (mayRun ? onChange(target.checked) : useConsent.setState({ isAsking: true }))}
        />
        Scripts
      </label>
      {state !== null && state !== 'sandboxed' && (
        <IconButton
          icon={ShieldAlert}
          label="Chromium has no sandbox here"
          aria-pressed={isAsking}
          onClick={() => useConsent.setState({ isAsking: !isAsking })}
        />
      )}
    </>
  );
}
