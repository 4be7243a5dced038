import { type LucideIcon, Search } from 'lucide-react';
import type { ComponentProps, KeyboardEvent, ReactElement, ReactNode } from 'react';
import type { Verdict } from '../../src/protocol/verdicts.ts';

export function Swatch({ color, children }: { color: string; children: ReactNode }): ReactElement {
  return (
    <span className="verdict">
      <i style={{ background: color }} />
      {children}
    </span>
  );
}

export function VerdictBadge({ verdict }: { verdict: Verdict }): ReactElement {
  return <Swatch color={`var(--${verdict})`}>{verdict}</Swatch>;
}

export function IconButton({
  icon: Icon,
  label,
  ...rest
}: { icon: LucideIcon; label: string } & ComponentProps<'button'>): ReactElement {
  return (
    <button type="button" className="icon" aria-label={label} title={label} {...rest}>
      <Icon size={15} />
    </button>
  );
}

export function Empty({ title, children }: { title: string; children?: ReactNode }): ReactElement {
  return (
    <div className="empty">
      <strong>{title}</strong>
      {children && <p>{children}</p>}
    </div>
  );
}

export function Problem({ text }: { text: string | null | undefined }): ReactElement | null {
  return text ? (
    <p className="problem" role="alert">
      {text}
    </p>
  ) : null;
}

export function SearchBox({
  label,
  value,
  onChange,
}: {
  label: string;
  value: string;
  onChange(value: string): void;
}): ReactElement {
  return (
    <span className="search">
      <Search size={13} />
      <input
        type="search"
        aria-label={label}
        placeholder={label}
        value={value}
        onChange={(event) => onChange(event.target.value)}
      />
    </span>
  );
}

interface TabsProps<Key extends string> {
  label: string;
  tabs: Partial<Record<Key, ReactNode>>;
  current: Key;
  onChange: NoInfer<(key: Key) => void>;
}

export function Tabs<Key extends string>({ label, tabs, current, onChange }: TabsProps<Key>): ReactElement {
  const keys = Object.keys(tabs) as Key[];
  const step = (event: KeyboardEvent<HTMLElement>): void => {
    const by = { ArrowLeft: keys.length - 1, ArrowRight: 1 }[event.key];
    if (by === undefined) return;
    const index = (keys.indexOf(current) + by) % keys.length;
    onChange(keys[index] as Key);
    (event.currentTarget.children[index] as HTMLElement).focus();
  };
  return (
    <div className="tabs" role="tablist" aria-label={label} onKeyDown={step}>
      {keys.map((key) => (
        <button
          key={key}
          type="button"
          role="tab"
          aria-selected={key === current}
          tabIndex={key === current ? 0 : -1}
          onClick={() => onChange(key)}
        >
          {tabs[key]}
        </button>
      ))}
    </div>
  );
}

/** Scrolls by keyboard too, even when nothing in it can take the focus. */
export function Scroller({
  label,
  className = '',
  children,
}: {
  label: string;
  className?: string;
  children: ReactNode;
}): ReactElement {
  return (
    // biome-ignore lint/a11y/noNoninteractiveTabindex: a scrolling region has to be reachable
    <section className={`scroll ${className}`} aria-label={label} tabIndex={0}>
      {children}
    </section>
  );
}

export function Facts({ facts }: { facts: [name: string, value: ReactNode][] }): ReactElement {
  const present = facts.filter(([, value]) => value !== null && value !== undefined && value !== false);
  return (
    <dl className="facts">
      {present.flatMap(([name, value]) => [<dt key={name}>{name}</dt>, <dd key={`${name} value`}>{value}</dd>])}
    </dl>
  );
}

export type Figure = [label: string, value: string, hint?: string];

export function Figures({ figures }: { figures: Figure[] }): ReactElement {
  return (
    <dl className="card totals">
      {figures.map(([label, value, hint]) => (
        <div key={label} title={hint}>
          <dt>{label}</dt>
          <dd>{value}</dd>
        </div>
      ))}
    </dl>
  );
}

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
