import type { ReactElement } from 'react';
import { Empty, Problem, Scroller } from '../shared/parts.tsx';
import { useQuery } from '../shared/use-query.ts';

export function MarkdownTab({ id }: { id: number }): ReactElement {
  const { data, error, isCurrent } = useQuery('markdown', { id });
  if (!isCurrent) return <Empty title="Reading…" />;
  if (error) return <Problem text={error} />;
  if (!data) return <Empty title="This capture has no text" />;
  return (
    <Scroller label="Markdown">
      <pre className="plain-text">{data}</pre>
    </Scroller>
  );
}
