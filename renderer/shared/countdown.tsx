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
