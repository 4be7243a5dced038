import { Menu } from 'lucide-react';
import { type ReactElement, useEffect } from 'react';
import { ACTIONS, type ActionName, MENUS } from '../../src/protocol/desktop.ts';
import { perform } from '../shared/actions.ts';
import { useApp, useRemote } from '../shared/store.ts';

const DESKTOP_ONLY: ActionName[] = ['newWindow', 'attach', 'detach', 'secrets'];
const NEED_NOTHING_OPEN: ActionName[] = ['newCrawl', 'open', 'demo', 'watchFleet', 'import'];
const isMac = /Mac/.test(navigator.userAgent);

const keyOf = (name: ActionName): string | undefined => ACTIONS[name].keys?.replace('CmdOrCtrl+', '');

/** A browser keeps Ctrl for itself, so the app's shortcuts go with Alt. */
function useShortcuts(): void {
  useEffect(() => {
    const press = (event: KeyboardEvent): void => {
      if (!event.altKey || event.ctrlKey || event.metaKey || event.shiftKey || useApp.getState().openDialogs > 0)
        return;
      // In a text field on macOS, Option types letters.
      if (isMac && (event.target as Element).matches('input, textarea')) return;
      const key = { Comma: ',', Period: '.' }[event.code] ?? event.code.replace(/^(Key|Digit)/, '');
      const name = (Object.keys(ACTIONS) as ActionName[]).find((action) => keyOf(action) === key);
      if (!name) return;
      event.preventDefault();
      perform(name);
    };
    addEventListener('keydown', press);
    return () => removeEventListener('keydown', press);
  }, []);
}

/** Stands in for the desktop's menu bar. */
export function BrowserMenu(): ReactElement {
  useShortcuts();
  const isOpen = useApp(({ collection }) => collection !== null);
  const isOneCollection = useRemote(({ attachment }) => attachment?.isOneCollection);
  const isOffered = (name: ActionName): boolean =>
    !DESKTOP_ONLY.includes(name) && !(name === 'demo' && isOneCollection);
  return (
    <>
      <button type="button" popoverTarget="menu">
        <Menu size={14} />
        Menu
      </button>
      <div id="menu" popover="auto" className="browser-menu">
        {Object.entries(MENUS).map(([title, groups]) => (
          <fieldset key={title}>
            <legend className="quiet">{title}</legend>
            {groups
              .flat()
              .filter(isOffered)
              .map((name) => (
                <button
                  key={name}
                  type="button"
                  popoverTarget="menu"
                  popoverTargetAction="hide"
                  disabled={!isOpen && !NEED_NOTHING_OPEN.includes(name)}
                  onClick={() => perform(name)}
                >
                  {ACTIONS[name].label}
                  {keyOf(name) && <kbd className="quiet">{`${isMac ? '⌥' : 'Alt+'}${keyOf(name)}`}</kbd>}
                </button>
              ))}
          </fieldset>
        ))}
      </div>
    </>
  );
}
