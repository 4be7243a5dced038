import { createContext, Script } from 'node:vm';
import { codeOf } from '../../protocol/errors.ts';

const context = createContext({ work: null });
const callWork = new Script('work()');

/** Node 20 can tell only the whole process's time, which is never less than this thread's. */
function cpuMs(): number {
  const { user, system } = process.threadCpuUsage?.() ?? process.cpuUsage();
  return (user + system) / 1000;
}

/**
 * Runs `work`, or gives null once it has used `limitMs` of processor time. Only a timer can stop running code, so work
 * that the timer stopped before it had its share of a busy machine is run again, with longer to go.
 */
export function withinCpuTime<Result>(limitMs: number, work: () => Result): Result | null {
  for (let timeout = Math.ceil(limitMs * 1.25); ; timeout *= 2) {
    const beforeMs = cpuMs();
    context.work = work;
    try {
      return callWork.runInContext(context, { timeout, displayErrors: false }) as Result;
    } catch (error) {
      if (codeOf(error) !== 'ERR_SCRIPT_EXECUTION_TIMEOUT') throw error;
      if (cpuMs() - beforeMs >= limitMs) return null;
    } finally {
      context.work = null;
    }
  }
}
