import type { ReactElement } from 'react';
import { plural } from '../../src/protocol/format.ts';
import { useApp } from '../shared/store.ts';
import { useQuery } from '../shared/use-query.ts';

const SHOWN_TRAPS = 3;

export function TrapSuggestions({ onExclude }: { onExclude(pattern: string): void }): ReactElement {
  const excluded = useApp((state) => state.config.exclude);
  const traps = useQuery('traps', {}, 5000).data?.filter(({ pattern }) => !excluded?.includes(pattern)) ?? [];
  return (
    <>
      {traps.slice(0, SHOWN_TRAPS).map(({ pattern, reason, count }) => (
        <p key={pattern} className="banner row" style={{ margin: 0 }}>
          <span className="grow clip" title={pattern}>
            <b>A trap is holding back {plural(count, 'URL')}.</b> {reason}
          </span>
          <button type="button" className="link" onClick={() => onExclude(pattern)}>
            Exclude it…
          </button>
        </p>
      ))}
    </>
  );
}
