import { type DragEvent, type ReactElement, useRef, useState } from 'react';
import { plural } from '../../src/protocol/format.ts';
import type { Output } from '../../src/protocol/requests.ts';
import { callDesktop, callEngine } from '../shared/bridge.ts';
import { runAction } from '../shared/store.ts';

const SHOWN_PROBLEMS = 4;

interface Props {
  text: string;
  read: Output<'readSeeds'> | undefined;
  onChange(text: string): void;
  onSubmit(): void;
}

type Note = Output<'readSeeds'>['problems'][number] & { source?: string };

/** Takes URLs as they are typed, pasted, dropped or chosen, and says at once what it made of them. */
export function SeedBox({ text, read, onChange, onSubmit }: Props): ReactElement {
  const picker = useRef<HTMLInputElement>(null);
  /** The problems of files whose lines are not in the box. They show until its text changes. */
  const [merged, setMerged] = useState<{ text: string; notes: Note[] }>();
  const addFiles = (files: File[]): void =>
    runAction(async () => {
      const decode = async (file: File): Promise<string> =>
        callDesktop('decodeFile', { bytes: new Uint8Array(await file.arrayBuffer()) });
      const parts = await Promise.all(files.map(async (file) => ({ source: file.name, text: await decode(file) })));
      if (text.trim()) parts.unshift({ source: 'The earlier text', text });
      if (parts.length <= 1) return onChange(parts[0]?.text ?? text);
      // Each list has its own format and columns, so they are read apart and only their URLs are joined.
      const lists = await Promise.all(parts.map((part) => callEngine('readSeeds', { text: part.text })));
      const joined = [...new Set(lists.flatMap(({ urls }) => urls))].join('\n');
      const notes = lists.flatMap(({ problems }, index) =>
        problems.map((problem) => ({ ...problem, source: parts[index]?.source })),
      );
      setMerged({ text: joined, notes });
      onChange(joined);
    });
  const drop = (event: DragEvent): void => {
    if (event.dataTransfer.files.length === 0) return;
    event.preventDefault();
    event.stopPropagation();
    addFiles([...event.dataTransfer.files]);
  };
  const problems: Note[] = [
    ...(merged?.text === text ? merged.notes : []),
    ...(text.trim() ? (read?.problems ?? []) : []),
  ];
  return (
    <div className="stack" style={{ gap: 5 }}>
      <textarea
        aria-label="URLs to crawl"
        className="seeds"
        rows={4}
        wrap="off"
        // biome-ignore lint/a11y/noAutofocus: pasting here is the first thing that anyone does
        autoFocus
        placeholder={'https://example.org\nPaste URLs, or drop a text file, CSV file or sitemap here'}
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
          {problems.slice(0, SHOWN_PROBLEMS).map(({ source, line, text: written, reason }) => (
            <li key={`${source} ${line} ${reason}`} style={{ overflowWrap: 'anywhere' }}>
              {source ? `${source}, line` : 'Line'} {line}: {reason} <code>{written}</code>
            </li>
          ))}
          {problems.length > SHOWN_PROBLEMS && <li>and {plural(problems.length - SHOWN_PROBLEMS, 'more line')}</li>}
        </ul>
      )}
    </div>
  );
}
