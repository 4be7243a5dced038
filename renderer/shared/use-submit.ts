import { useState } from 'react';
import { messageOf } from '../../src/protocol/errors.ts';
import { attempt } from './store.ts';

/** For a form that stays open with its error beside it, where a notice would be hidden behind the dialog. */
export function useSubmit(work: () => unknown): [submit: () => void, error: string | null] {
  const [error, setError] = useState<string | null>(null);
  const submit = async (): Promise<void> => {
    try {
      await work();
      setError(null);
    } catch (problem) {
      setError(messageOf(problem));
    }
  };
  return [() => attempt(submit), error];
}
