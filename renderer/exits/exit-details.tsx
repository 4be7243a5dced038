import { X } from 'lucide-react';
import type { ReactElement } from 'react';
import type { ExitView } from '../../src/protocol/exits.ts';
import { formatCount } from '../../src/protocol/format.ts';
import { VERDICTS } from '../../src/protocol/verdicts.ts';
import { Facts, IconButton, Scroller, VerdictBadge } from '../shared/parts.tsx';
import { Countdown } from '../shared/state-line.tsx';

const LISTED_TARGETS = 100;

export function ExitDetails({ exit, onClose }: { exit: ExitView; onClose(): void }): ReactElement {
  const { label, address, stateText, verdicts, failures, inFlight, restingFor } = exit;
  const answers = VERDICTS.filter((verdict) => verdicts[verdict] > 0).map((verdict) => (
    <span key={verdict} className="exit-answer">
      <VerdictBadge verdict={verdict} /> {formatCount(verdicts[verdict])}
    </span>
  ));
  const rests = restingFor.slice(0, LISTED_TARGETS).map(({ target, untilMs }) => (
    <p key={target}>
      {target}: <Countdown untilMs={untilMs} />
    </p>
  ));
  const unlisted = restingFor.length - rests.length;
  if (unlisted > 0) rests.push(<p key="">and {formatCount(unlisted)} more</p>);
  return (
    <section className="card" aria-label={`Details of ${label}`}>
      <div className="toolbar">
        <h2 className="clip" style={{ flex: 1 }}>
          {label}
        </h2>
        <IconButton icon={X} label="Close the details" onClick={onClose} />
      </div>
      <Scroller label="Facts" className="padded">
        <Facts
          facts={[
            ['Address', address],
            ['Health', stateText],
            ['Resting for', rests.length > 0 && rests],
            ['Answers', answers.length > 0 ? answers : 'None yet'],
            ['Own failures', failures > 0 ? `${formatCount(failures)}, which cost no URL an attempt` : 'None'],
            ['In flight', formatCount(inFlight)],
          ]}
        />
      </Scroller>
    </section>
  );
}
