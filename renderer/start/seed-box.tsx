import { type DragEvent, type ReactElement, useRef } from 'react';
import { plural } from '../../src/protocol/format.ts';
import type { Output } from '../../src/protocol/requests.ts';
import { askDesktop } from '../shared/bridge.ts';
import { attempt } from '../shared/store.ts';

const SHOWN_PROBLEMS = 4;

interface Props {
  text: string;
  read: Output<'readSeeds'> | undefined;
  onChange(text: string): void;
  onSubmit(): void;
}

/** Takes URLs as they are typed, pasted, dropped or chosen, and says at once what it made of them. */
export function SeedBox({ text, read, onChange, onSubmit }: Props): ReactElement {
  const picker = useRef<HTMLInputElement>(null);
  const addFiles = (files: File[]): void =>
    attempt(async () => {
      const decode = async (file: File): Promise<string> =>
        askDesktop('decodeFile', { bytes: new Uint8Array(await file.arrayBuffer()) });
      onChange([text.trim(), ...(await Promise.all(files.map(decode)))].filter(Boolean).join('\n'));
    });
  const drop = (event: DragEvent): void => {
    if (event.dataTransfer.files.length === 0) return;
    event.preventDefault();
    event.stopPropagation();
    addFiles([...event.dataTransfer.files]);
  };
  const problems = text.trim() ? (read?.problems ?? []) : [];
  return (
    <div className="stack" style={{ gap: 5 }}>
      <textarea
        aria-label="URLs to crawl"
        className="seeds"
        rows={4}
        wrap="off"
        // biome-ignore lint/a11y/noAutofocus: pasting here is the first thing that anyone does
        autoFocus
        placeholder={'https://example.org\nPaste URLs, or drop a text or CSV file here'}
        value={text}
        onChange={(event) => onChange(event.target.value)}
        onDrop={drop}
        onKeyDown={(event) => event.key === 'Enter' && (event.ctrlKey || event.metaKey) && onSubmit()}
      />
      <div className="row">
        <span className="grow quiet clip" role="status">
          {text.trim() && read && (read.urls.length === 1 ? read.urls[0] : plural(read.urls.length, 'URL'))}
        </span>
        <button type="button" className="link" onClick={() => picker.current?.click()}>
          Read from a file…
        </button>
        <input
          ref={picker}
          type="file"
          multiple
          hidden
          value=""
          onChange={(event) => addFiles([...(event.target.files ?? [])])}
        />
      </div>
      {problems.length > 0 && (
        <ul className="warn">
          {problems.slice(0, SHOWN_PROBLEMS).map(({ line, text: written, reason }) => (
            <li key={`${line} ${written}`} className="clip" title={reason}>
              Line {line} is left out. {reason} <code>{written}</code>
            </li>
          ))}
          {problems.length > SHOWN_PROBLEMS && <li>and {plural(problems.length - SHOWN_PROBLEMS, 'more line')}</li>}
        </ul>
      )}
    </div>
  );
}
