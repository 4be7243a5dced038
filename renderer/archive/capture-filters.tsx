import type { ReactElement } from 'react';
import type { CaptureFilter } from '../../src/protocol/analysis.ts';
import type { Output } from '../../src/protocol/requests.ts';
import { VERDICTS, type Verdict } from '../../src/protocol/verdicts.ts';
import { DateRange } from '../shared/date-range.tsx';
import { ExitFilterMenus } from '../shared/exit-filter.tsx';
import { TargetFilter } from '../shared/target-filter.tsx';

const TYPES: Record<CaptureFilter['type'], string> = {
  pages: 'Pages',
  all: 'All types',
  html: 'Any HTML',
  images: 'Images',
  styles: 'Styles and fonts',
  scripts: 'Scripts and JSON',
  documents: 'Documents',
};

interface Props {
  filter: CaptureFilter;
  facets: Output<'facets'> | undefined;
  showsAll: boolean;
  onChange(filter: CaptureFilter): void;
}

export function CaptureFilters({ filter, facets, showsAll, onChange }: Props): ReactElement {
  const menu = (
    label: string,
    value: string | number | null | undefined,
    options: (string | number)[][],
    change: (value: string) => Partial<CaptureFilter>,
  ): ReactElement => (
    <select
      aria-label={label}
      value={value ?? ''}
      onChange={(event) => onChange({ ...filter, ...change(event.target.value) })}
    >
      {options.map(([key, text]) => (
        <option key={key} value={key}>
          {text}
        </option>
      ))}
    </select>
  );
  const statuses = [2, 3, 4, 5].map((digit) => [digit, `${digit}xx`]);
  const runs = facets?.runs.map(({ id }) => [id, `Run ${id}`]) ?? [];
  return (
    <div className="capture-filters">
      <TargetFilter
        value={filter.target}
        names={facets?.targets}
        onChange={(target) => onChange({ ...filter, target })}
      />
      {menu('Type', filter.type, Object.entries(TYPES), (type) => ({ type: type as CaptureFilter['type'] }))}
      {menu(
        'Verdict',
        filter.verdicts[0],
        [['', 'Any verdict'], ...VERDICTS.map((name) => [name, name])],
        (verdict) => ({ verdicts: verdict ? [verdict as Verdict] : [] }),
      )}
      <ExitFilterMenus filter={filter} facets={facets} onChange={(change) => onChange({ ...filter, ...change })} />
      {showsAll && (
        <>
          {menu('Status', filter.statusClass, [['', 'Any status'], ...statuses], (digit) => ({
            statusClass: Number(digit) || null,
          }))}
          {menu('Run', filter.run, [['', 'Any run'], ...runs], (run) => ({ run: Number(run) || null }))}
          <span />
          <DateRange range={filter} onChange={(range) => onChange({ ...filter, ...range })} />
        </>
      )}
    </div>
  );
}
