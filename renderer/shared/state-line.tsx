import type { LucideIcon } from 'lucide-react';
import { type ReactElement, useEffect, useState } from 'react';
import { formatDuration } from '../../src/protocol/format.ts';

export function Countdown({ untilMs }: { untilMs: number }): ReactElement {
  const [, setTicks] = useState(0);
  useEffect(() => {
    const timer = setInterval(() => setTicks((ticks) => ticks + 1), 500);
    return () => clearInterval(timer);
  }, []);
  return <span style={{ flex: 'none' }}>{formatDuration(Math.ceil((untilMs - Date.now()) / 1000) * 1000)} left</span>;
}

interface Props {
  icon: LucideIcon;
  tone: string;
  iconTone?: string;
  text: string;
  untilMs: number | null;
}

/** The state of a target or an exit, and how long it has yet to last. */
export function StateLine({ icon: Icon, tone, iconTone, text, untilMs }: Props): ReactElement {
  return (
    <span className={`row ${tone}`} style={{ gap: 5 }} title={text}>
      <Icon size={13} className={iconTone} />
      <span className="clip">
        {text}
        {untilMs !== null && ':'}
      </span>
      {untilMs !== null && <Countdown untilMs={untilMs} />}
    </span>
  );
}
