// What the Changes screen compares. It outlives the screen, so that the watch's history can set it.
import { create } from 'zustand';
import type { Sides } from '../../src/protocol/analysis.ts';
import { type Subject, subjectSchema, WHOLE_CONTENT } from '../../src/protocol/watch.ts';
import { useApp } from '../shared/store.ts';
import { useWatch } from '../shared/use-watch.ts';

export type Mode = 'content' | 'rows' | 'bytes';

/** Null is the default: the last two runs, and what the collection's watch compares. */
interface Choice {
  mode: Mode | null;
  sides: Sides | null;
  subject: Subject | null;
}

const storageKey = (): string => `subject ${useApp.getState().collection?.dir}`;

function remembered(): Choice {
  const subject = subjectSchema.safeParse(JSON.parse(localStorage.getItem(storageKey()) ?? 'null')).data ?? null;
  return { mode: null, sides: null, subject };
}

export const useChoice = create<Choice>(remembered);
useApp.subscribe((state, before) => {
  if (state.collection?.dir !== before.collection?.dir) useChoice.setState(remembered());
});

export function chooseSubject(subject: Subject | null): void {
  localStorage.setItem(storageKey(), JSON.stringify(subject));
  useChoice.setState({ subject });
}

/** It may have both a recipe and selectors, of which the mode takes one. */
export function useSubject(): Subject {
  const watched = useWatch(({ watch }) => watch?.settings.subject);
  return useChoice(({ subject }) => subject) ?? watched ?? WHOLE_CONTENT;
}

export const subjectFor = (mode: Mode, { recipe, ...filter }: Subject): Subject =>
  mode === 'rows' ? { ...WHOLE_CONTENT, recipe } : { ...filter, recipe: null };

export function showWatchedRuns(before: number, after: number): void {
  chooseSubject(null);
  useChoice.setState({ mode: null, sides: { by: 'run', before: String(before), after: String(after) } });
  useApp.setState({ screen: 'changes' });
}
