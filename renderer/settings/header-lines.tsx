import { type ReactElement, useState } from 'react';
import { rebase } from '../../src/protocol/patch.ts';
import { MaskedText } from '../shared/masked-text.tsx';
import { maskHeaders } from '../shared/masks.ts';

type Headers = Record<string, string>;

/** A line without a colon becomes a name without a value, so that the engine's check reports it. */
function parseLines(text: string): Headers {
  const lines = text.split('\n').filter((line) => line.trim() !== '');
  return Object.fromEntries(
    lines.map((line) => {
      const [name = '', ...value] = line.split(':');
      return [name.trim(), value.join(':').trim()];
    }),
  );
}

export function HeaderLines({
  id,
  headers,
  publicHeaders,
  onChange,
}: {
  id: string;
  headers: Headers;
  publicHeaders?: string[];
  onChange(headers: Headers): void;
}): ReactElement {
  const [typed, setTyped] = useState<string | null>(null);
  return (
    <MaskedText
      id={id}
      rows={3}
      mask={(text) => maskHeaders(text, publicHeaders)}
      placeholder="Accept-Language: de-DE"
      value={
        typed ??
        Object.entries(headers)
          .map((header) => header.join(': '))
          .join('\n')
      }
      onChange={(event) => {
        setTyped(event.target.value);
        onChange(rebase(typed === null ? headers : parseLines(typed), parseLines(event.target.value), headers));
      }}
      onBlur={() => setTyped(null)}
    />
  );
}
