import type { ReactElement } from 'react';
import { dateTime } from '../../src/protocol/format.ts';

interface Range {
  fromMs: number | null;
  toMs: number | null;
}

/** Whole days in local time, both ends included. */
export function DateRange({ range, onChange }: { range: Range; onChange(range: Range): void }): ReactElement {
  const end = (key: keyof Range, label: string, time: string): ReactElement => (
    <input
      type="date"
      className="grow"
      aria-label={label}
      title={label}
      defaultValue={range[key] === null ? '' : dateTime(range[key]).slice(0, 10)}
      onChange={({ target: { value } }) =>
        onChange({ fromMs: range.fromMs, toMs: range.toMs, [key]: Date.parse(`${value}T${time}`) || null })
      }
    />
  );
  return (
    <span className="row">
      {end('fromMs', 'From', '00:00:00')}
      <span className="quiet" style={{ flex: 'none' }}>
        to
      </span>
      {end('toMs', 'To', '23:59:59.999')}
    </span>
  );
}
