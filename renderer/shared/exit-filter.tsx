import type { ReactElement } from 'react';
import type { ExitFilter } from '../../src/protocol/analysis.ts';
import type { Output } from '../../src/protocol/requests.ts';
import type { CaptureRow } from '../../src/protocol/rows.ts';

/** Such as "berlin, de". Empty for the direct connection, and where the capture does not say. */
export function exitText({ exit, country }: Pick<CaptureRow, 'exit' | 'country'>): string {
  return exit === 'direct' ? '' : [exit, country].filter(Boolean).join(', ');
}

interface Props {
  filter: ExitFilter;
  facets: Output<'facets'> | undefined;
  onChange(change: ExitFilter): void;
}

/** Draws nothing if no capture was made through a proxy. */
export function ExitFilterMenus({ filter, facets, onChange }: Props): ReactElement | null {
  const { exits = [], countries = [] } = facets ?? {};
  if (exits.every((exit) => exit === 'direct') && !filter.exit && !filter.country) return null;
  const menu = (key: keyof ExitFilter, label: string, names: string[]): ReactElement => (
    <select
      aria-label={label}
      className="grow"
      value={filter[key] ?? ''}
      onChange={(event) => onChange({ [key]: event.target.value || undefined })}
    >
      <option value="">Any {key}</option>
      {[...new Set([...names, filter[key]])].map((name) => name && <option key={name}>{name}</option>)}
    </select>
  );
  return (
    <div className="row" style={{ gap: 6 }}>
      {menu('exit', 'Exit', exits)}
      {menu('country', 'Country', countries)}
    </div>
  );
}
