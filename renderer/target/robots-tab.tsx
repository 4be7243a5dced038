import type { ReactElement } from 'react';
import { Empty, Problem, Scroller } from '../shared/parts.tsx';
import { useQuery } from '../shared/use-query.ts';

export function RobotsTab({ name }: { name: string }): ReactElement {
  const { data, error } = useQuery('robots', { target: name }, 5000);
  if (error) return <Problem text={error} />;
  if (!data?.length) return <Empty title={data ? 'Its robots.txt has not been read' : 'Loading…'} />;
  return (
    <Scroller label="robots.txt" className="padded stack">
      {data.map(({ origin, status, text }) => (
        <div key={origin}>
          <h3>{origin}/robots.txt</h3>
          {text.trim() ? (
            <pre>{text}</pre>
          ) : (
            <p className="quiet">
              {status === 200 ? 'It is empty' : `There is none (${status ?? 'unavailable'})`}, so everything is allowed.
            </p>
          )}
        </div>
      ))}
    </Scroller>
  );
}
