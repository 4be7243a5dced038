import {
  Activity,
  Archive,
  CalendarClock,
  GitCompareArrows,
  Link2,
  ListOrdered,
  type LucideIcon,
  Plus,
  Settings,
  Table2,
  Waypoints,
} from 'lucide-react';
import type { ReactElement } from 'react';
import { Logo } from '../shared/parts.tsx';
import { type Screen, useApp } from '../shared/store.ts';
import { useQuery } from '../shared/use-query.ts';

const NAV_ITEMS: [Screen, string, LucideIcon][] = [
  ['monitor', 'Monitor', Activity],
  ['frontier', 'Frontier', ListOrdered],
  ['archive', 'Archive', Archive],
  ['changes', 'Changes', GitCompareArrows],
  ['watch', 'Schedule', CalendarClock],
  ['extract', 'Extract', Table2],
  ['links', 'Links', Link2],
  ['exits', 'Exits', Waypoints],
  ['settings', 'Settings', Settings],
  ['start', 'New crawl', Plus],
];

export function Sidebar(): ReactElement {
  const current = useApp((state) => state.screen);
  const isOpen = useApp((state) => state.collection !== null);
  // A fleet's workers may have proxies of their own, and a run's removed ones still have their figures.
  const hasProxies = useApp(({ config, run }) => Boolean(config.proxies?.length || run?.fleet));
  const hasRun = useApp(({ run }) => run !== null);
  const used = useQuery('exits', hasRun && !hasProxies ? {} : null).data ?? [];
  const showsExits = hasProxies || current === 'exits' || used.some(({ address }) => address !== '');
  return (
    <nav className="sidebar" aria-label="Screens">
      <div className="brand">
        <Logo size={26} />
        <span>Andante</span>
      </div>
      {NAV_ITEMS.filter(([screen]) => screen !== 'exits' || showsExits).map(([screen, label, Icon]) => (
        <button
          key={screen}
          type="button"
          title={label}
          aria-label={label}
          aria-current={screen === current ? 'page' : undefined}
          disabled={!isOpen && screen !== 'start'}
          onClick={() => useApp.setState({ screen })}
        >
          <Icon size={16} />
          <span>{label}</span>
        </button>
      ))}
    </nav>
  );
}
