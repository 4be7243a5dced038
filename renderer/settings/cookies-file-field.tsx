import { type ReactElement, useRef, useState } from 'react';
import { messageOf } from '../../src/protocol/errors.ts';
import { bridge, callDesktop } from '../shared/bridge.ts';
import { Problem } from '../shared/parts.tsx';
import { useIsRemote } from '../shared/store.ts';

const MAX_BYTES = 10_000_000;

interface Props {
  id: string;
  path: string;
  onChange(path: string | undefined): void;
}

/** The path is one on the crawling machine, so a file that is chosen for a server is sent there first. */
export function CookiesFileField({ id, path, onChange }: Props): ReactElement {
  const picker = useRef<HTMLInputElement>(null);
  const isRemote = useIsRemote();
  const [problem, setProblem] = useState<string | null>(null);
  const choose = async (file: File): Promise<void> => {
    setProblem(null);
    if (file.size > MAX_BYTES) throw new Error('It is over 10 MB, which no cookies.txt is.');
    onChange(
      isRemote
        ? await callDesktop('keepCookies', { bytes: new Uint8Array(await file.arrayBuffer()) })
        : bridge.pathOf(file),
    );
  };
  return (
    <div className="stack">
      <span className="row">
        <input
          id={id}
          className="grow"
          placeholder={isRemote ? 'The path of a cookies.txt on the server' : 'The path of a cookies.txt'}
          value={path}
          onChange={(event) => onChange(event.target.value || undefined)}
        />
        <button type="button" onClick={() => picker.current?.click()}>
          {isRemote ? 'Upload…' : 'Choose…'}
        </button>
        <input
          ref={picker}
          type="file"
          hidden
          value=""
          onChange={({ target }) => {
            const file = target.files?.[0];
            if (file) choose(file).catch((error: unknown) => setProblem(`${file.name}: ${messageOf(error)}`));
          }}
        />
      </span>
      <Problem text={problem} />
    </div>
  );
}
