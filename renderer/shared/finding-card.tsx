import { TriangleAlert } from 'lucide-react';
import type { ReactElement, ReactNode } from 'react';
import type { Finding } from '../../src/protocol/findings.ts';
import { formatCount } from '../../src/protocol/format.ts';
import { UrlText } from './url-text.tsx';

/** A finding with its examples. `children` say what can be done about it. */
export function FindingCard({ finding, children }: { finding: Finding; children: ReactNode }): ReactElement {
  const { title, explanation, examples, count, isEstimate } = finding;
  return (
    <article className="stack">
      <h3 className="row">
        <TriangleAlert size={15} className="warn" />
        {title}
      </h3>
      <p>{explanation}</p>
      <div className="examples">
        {examples.map((url) => (
          <UrlText key={url} url={url} />
        ))}
        {count > examples.length && (
          <span className="quiet">
            and {isEstimate && 'about '}
            {formatCount(count - examples.length)} more
          </span>
        )}
      </div>
      {children}
    </article>
  );
}
