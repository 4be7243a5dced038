import './target.css';
import { ChevronsDown, ChevronsUp, X } from 'lucide-react';
import { type ReactElement, useEffect } from 'react';
import { create } from 'zustand';
import type { ValidationRule } from '../../src/protocol/settings.ts';
import { DecisionLog, useDecisions } from '../shared/decision-log.tsx';
import { IconButton, Tabs } from '../shared/parts.tsx';
import { budgetLook } from '../shared/refusal-budget.ts';
import { useApp } from '../shared/store.ts';
import { useHistory } from '../shared/time-chart.tsx';
import { BadResponsesTab } from './bad-responses-tab.tsx';
import { PaceChart } from './pace-chart.tsx';
import { RobotsTab } from './robots-tab.tsx';
import { RulesTab } from './rules-tab.tsx';
import { SessionTab } from './session-tab.tsx';
import { SuccessChart } from './success-chart.tsx';
import { TuningTab } from './tuning-tab.tsx';

const TABS = {
  pace: 'Pace',
  tuning: 'Tuning',
  session: 'Session',
  bad: 'Bad responses',
  rules: 'Rules',
  robots: 'robots.txt',
};

/** The tab is remembered from one target to the next. */
const usePanel = create<{ tab: keyof typeof TABS; suggestion: ValidationRule | null; isEnlarged: boolean }>(() => ({
  tab: 'pace',
  suggestion: null,
  isEnlarged: false,
}));

/** Opens a target's rules with one more filled in, to be tried and saved. */
export function suggestRule(target: string, suggestion: ValidationRule): void {
  usePanel.setState({ tab: 'rules', suggestion });
  useApp.setState({ screen: 'monitor', openTarget: target });
}

function PaceTab({ name }: { name: string }): ReactElement {
  const [history, decisions] = [useHistory(name), useDecisions(name)];
  const limit = history.at(-1)?.learnedLimit ?? null;
  return (
    <div className="halves pace">
      <PaceChart history={history} decisions={decisions.data ?? []} />
      <SuccessChart history={history} limit={limit} />
      <DecisionLog decisions={decisions} showsTarget={false} />
    </div>
  );
}

function RefusalsLeft({ name }: { name: string }): ReactElement | null {
  const target = useApp((state) => state.targets.get(name));
  const budget = target && budgetLook(target);
  if (!budget?.left) return null;
  return (
    <span className={`refusals-left ${budget.tone}`} title={budget.hint}>
      {budget.left} refusals left
    </span>
  );
}

export function TargetPanel({ name, canClose }: { name: string; canClose: boolean }): ReactElement {
  const { tab, suggestion, isEnlarged } = usePanel();
  useEffect(() => {
    if (suggestion) usePanel.setState({ suggestion: null });
  }, [suggestion]);
  return (
    <section className={isEnlarged ? 'card detail enlarged' : 'card detail'} aria-label={`Details of ${name}`}>
      <div className="toolbar">
        <h2 className="clip" style={{ maxWidth: 280, marginRight: 8 }}>
          {name}
        </h2>
        <Tabs label="Details" tabs={TABS} current={tab} onChange={(next) => usePanel.setState({ tab: next })} />
        <span className="grow" />
        <RefusalsLeft name={name} />
        {tab === 'pace' && <span className="quiet marks-key">▼ cut &ensp;■ hold &ensp;◆ your change</span>}
        <IconButton
          icon={isEnlarged ? ChevronsDown : ChevronsUp}
          label="Enlarge the details"
          aria-pressed={isEnlarged}
          onClick={() => usePanel.setState({ isEnlarged: !isEnlarged })}
        />
        {canClose && (
          <IconButton icon={X} label="Close the details" onClick={() => useApp.setState({ openTarget: null })} />
        )}
      </div>
      {tab === 'pace' && <PaceTab key={name} name={name} />}
      {tab === 'tuning' && <TuningTab key={name} name={name} />}
      {tab === 'session' && <SessionTab key={name} name={name} />}
      {tab === 'bad' && <BadResponsesTab key={name} name={name} onSuggest={(rule) => suggestRule(name, rule)} />}
      {tab === 'rules' && <RulesTab key={name} name={name} suggestion={suggestion} />}
      {tab === 'robots' && <RobotsTab key={name} name={name} />}
    </section>
  );
}
