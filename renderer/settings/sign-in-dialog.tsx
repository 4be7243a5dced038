import './settings.css';
import { LogIn, X } from 'lucide-react';
import { type ReactElement, type ReactNode, useEffect, useRef, useState } from 'react';
import { messageOf } from '../../src/protocol/errors.ts';
import type { Config, TargetOverride } from '../../src/protocol/settings.ts';
import { callEngine } from '../shared/bridge.ts';
import { Dialog } from '../shared/dialog.tsx';
import { IconButton, Problem } from '../shared/parts.tsx';
import { runAction, useRemote } from '../shared/store.ts';

export type Login = Pick<TargetOverride, 'loginUrl' | 'loginUser' | 'loginPassword'>;

export const NO_LOGIN: Login = { loginUrl: null, loginUser: null, loginPassword: null };

interface Props {
  target: string;
  /** The login page to propose, where the target has none. */
  url: string;
  config: Config;
  /** The open collection's. Without one, the session is for the crawl that starts next. */
  dir?: string;
  onSignIn(login: Login): unknown;
  onClose(): void;
  /** Further ways to give a session. */
  children?: ReactNode;
}

/** The two ways to sign in: by hand in a browser, or by a name and password that Andante sends itself. */
export function SignInDialog({ target, url, config, dir, onSignIn, onClose, children }: Props): ReactElement {
  const own = config.targets?.[target];
  const isOnServer = useRemote(({ attachment }) => Boolean(attachment));
  const [loginUrl, setUrl] = useState(own?.loginUrl ?? url);
  const [user, setUser] = useState(own?.loginUser ?? '');
  const [password, setPassword] = useState('');
  const [isBrowserOpen, setBrowserOpen] = useState(false);
  const [error, setError] = useState<string | null>(null);
  const mustClose = useRef(false);
  mustClose.current = isBrowserOpen;
  const finish = (keeps: boolean): void => runAction(() => callEngine('finishSignIn', { keeps }));
  useEffect(() => () => void (mustClose.current && callEngine('finishSignIn', { keeps: false })), []);

  const attempt = (work: (page: string) => Promise<Login | null>): void =>
    runAction(async () => {
      setError(null);
      try {
        const [page] = (await callEngine('readSeeds', { text: loginUrl })).urls;
        if (!page) throw new Error("Give the login page's URL, such as https://example.org/login.");
        // An app may have its form at a route.
        const login = await work(page.includes('#') ? page : page + (/#.*/.exec(loginUrl.trim())?.[0] ?? ''));
        if (!login) return;
        await onSignIn(login);
        onClose();
      } catch (problem) {
        setError(messageOf(problem));
      }
    });
  const byHand = async (page: string): Promise<Login | null> => {
    setBrowserOpen(true);
    const signingIn = callEngine('signIn', { url: page, target, dir, config: dir ? {} : config });
    const kept = await signingIn.finally(() => setBrowserOpen(false));
    return kept && { ...NO_LOGIN, loginUrl: kept.url };
  };
  const byPassword = async (page: string): Promise<Login> => {
    const loginPassword = password || own?.loginPassword;
    if (!user.trim() || !loginPassword) throw new Error('Give both the user name and the password.');
    return { loginUrl: page, loginUser: user.trim(), loginPassword };
  };

  if (isBrowserOpen) {
    return (
      <Dialog title={`Sign in to ${target}`} onClose={onClose}>
        <p role="status">
          Sign in in the browser that has opened. Then close it, or choose Done. Its pages load at the site's pace, so
          they may take a moment.
        </p>
        <div className="dialog-buttons">
          <button type="button" onClick={() => finish(false)}>
            Cancel
          </button>
          <button type="button" className="primary" onClick={() => finish(true)}>
            Done
          </button>
        </div>
      </Dialog>
    );
  }
  return (
    <Dialog title={`Sign in to ${target}`} onClose={onClose}>
      <div className="sign-in-ways">
        <label>
          Login page
          <input value={loginUrl} onChange={(event) => setUrl(event.target.value)} />
        </label>
        {!isOnServer && (
          <section aria-label="In a browser">
            <h3>Yourself, in a browser</h3>
            <div className="row">
              <p className="quiet grow">Works with a second factor and single sign-on.</p>
              <button type="button" className="primary" onClick={() => attempt(byHand)}>
                Open a browser
              </button>
            </div>
          </section>
        )}
        <form
          aria-label="With a password"
          onSubmit={(event) => {
            event.preventDefault();
            attempt(byPassword);
          }}
        >
          <h3>{isOnServer ? 'With a password' : 'Or let Andante do it'}</h3>
          <p className="quiet">It signs in before the first page, and again whenever the session lapses.</p>
          <div className="row">
            <label className="grow">
              User name
              <input value={user} onChange={(event) => setUser(event.target.value)} />
            </label>
            <label className="grow">
              Password
              <input
                type="password"
                placeholder={own?.loginPassword ? 'unchanged' : undefined}
                value={password}
                onChange={(event) => setPassword(event.target.value)}
              />
            </label>
            <button type="submit">Use these</button>
          </div>
        </form>
        {children}
      </div>
      <Problem text={error} />
      <div className="dialog-buttons">
        <p className="quiet grow">The password and the session are kept outside the collection.</p>
        <button type="button" onClick={onClose}>
          Cancel
        </button>
      </div>
    </Dialog>
  );
}

/** The button that opens the dialog, and how the target signs in. */
export function SignInButton(props: Omit<Props, 'onClose'> & { disabled?: boolean }): ReactElement {
  const { target, config, onSignIn, disabled } = props;
  const [isOpen, setOpen] = useState(false);
  const { loginUrl, loginUser } = config.targets?.[target] ?? {};
  return (
    <span className="row sign-in-button">
      <button type="button" disabled={disabled} onClick={() => setOpen(true)}>
        <LogIn size={13} />
        Sign in…
      </button>
      {loginUrl && (
        <>
          <span className="clip" title={loginUrl}>
            {loginUser ? `Signs in as ${loginUser}` : 'Uses your session'}
          </span>
          <IconButton
            icon={X}
            label={`Do not sign in to ${target}`}
            onClick={() => runAction(async () => onSignIn(NO_LOGIN))}
          />
        </>
      )}
      {isOpen && <SignInDialog {...props} onClose={() => setOpen(false)} />}
    </span>
  );
}
