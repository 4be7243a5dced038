import { type ReactElement, useState } from 'react';
import { isServerAddress, parseAddress } from '../../src/protocol/remote.ts';
import { Logo, Problem } from '../shared/parts.tsx';
import { signIn } from '../shared/server-connection.ts';

export function SignIn({ problem }: { problem: string | null }): ReactElement {
  const [typed, setTyped] = useState('');
  const token = typed.trim();
  return (
    <main className="sign-in">
      <form
        className="card remote-form"
        onSubmit={(event) => {
          event.preventDefault();
          signIn(isServerAddress(token) ? (parseAddress(token).token ?? '') : token);
        }}
      >
        <h1 className="row">
          <Logo size={26} />
          Andante
        </h1>
        <Problem text={problem} />
        <p className="quiet">
          Open the whole address that <code>andante serve</code> printed, or enter its token. A random token changes
          each time the server starts.
        </p>
        <label>
          Token
          <input type="password" value={typed} onChange={({ target }) => setTyped(target.value)} />
        </label>
        <button type="submit" className="primary large" disabled={!/^[!-~]+$/.test(token)}>
          Connect
        </button>
      </form>
    </main>
  );
}
