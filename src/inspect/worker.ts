import { answerCalls } from '../system/threads.ts';
import { inspect } from './inspect.ts';
import type { Inspection, InspectJob } from './job.ts';

// In turn, so that only one of a batch's bodies is held decoded.
answerCalls(async (jobs: InspectJob[]) => {
  const inspections: Inspection[] = [];
  for (const job of jobs) inspections.push(await inspect(job));
  return inspections;
});
