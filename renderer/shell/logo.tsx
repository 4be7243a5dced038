import type { ReactElement } from 'react';

/** A metronome. */
export function Logo({ size }: { size: number }): ReactElement {
  return (
    <svg width={size} height={size} viewBox="0 0 32 32" aria-hidden="true">
      <rect width="32" height="32" rx="8" fill="var(--accent)" />
      <g fill="none" stroke="var(--on-accent)" strokeWidth="2" strokeLinecap="round" strokeLinejoin="round">
        <path d="M13.5 7h5l5 18h-15zM10 20.5h12M16 20.5l8-11" />
      </g>
    </svg>
  );
}
