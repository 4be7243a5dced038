import type { ReactElement } from 'react';
import { clockTime, dateTime } from '../../src/protocol/format.ts';
import type { Decision } from '../../src/protocol/views.ts';
import { Empty, Problem, Scroller } from './parts.tsx';
import { useApp } from './store.ts';
import { type Loaded, useQuery } from './use-query.ts';

export const MARKS: Record<Decision['kind'], [mark: string, tone: string]> = {
  cut: ['▼', 'bad'],
  hold: ['■', 'warn'],
  park: ['■', 'bad'],
  exit: ['⇄', 'warn'],
  warning: ['!', 'warn'],
  user: ['◆', 'accent'],
  probe: ['▲', 'quiet'],
  limit: ['●', 'quiet'],
  run: ['●', 'quiet'],
};

export function useDecisions(target: string | null): Loaded<Decision[]> {
  return useQuery('decisions', { target, limit: 100 }, 1000);
}

export function DecisionLog({
  decisions,
  showsTarget,
  emptyHint = 'Every cut, hold and probe is explained here as it happens.',
}: {
  decisions: Loaded<Decision[]>;
  showsTarget: boolean;
  /** Shown while the log is empty. */
  emptyHint?: string;
}): ReactElement {
  if (decisions.error) return <Problem text={decisions.error} />;
  if (!decisions.data?.length) return <Empty title="No decisions yet">{emptyHint}</Empty>;
  return (
    <Scroller label="Decisions">
      <ol className="decisions">
        {decisions.data.map(({ atMs, target, kind, text }) => (
          <li key={`${atMs} ${target} ${text}`}>
            <time className="quiet" title={dateTime(atMs)}>
              {clockTime(atMs)}
            </time>
            <span className="mark" style={{ color: `var(--${MARKS[kind][1]})` }} role="img" aria-label={kind}>
              {MARKS[kind][0]}
            </span>
            {showsTarget && (
              <span className="clip decision-target">
                {target === null ? (
                  'All targets'
                ) : (
                  <button
                    type="button"
                    className="link"
                    onClick={() => useApp.setState({ screen: 'monitor', openTarget: target })}
                  >
                    {target}
                  </button>
                )}
              </span>
            )}
            <span className="grow">{text}</span>
          </li>
        ))}
      </ol>
    </Scroller>
  );
}
