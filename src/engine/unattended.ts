import { Engine } from './engine.ts';
import type { SeedBatches } from './launches.ts';

/** An engine for one run with no monitor. `ended` resolves when that run is over, with its failure if it had one. */
export function unattendedEngine(moreSeeds?: SeedBatches): { engine: Engine; ended: Promise<string | null> } {
  const engine = new Engine({ unattended: true, isBrief: true, moreSeeds });
  let hasBegun = false;
  const ended = new Promise<string | null>((resolve) => {
    engine.subscribe((event) => {
      if (event.type === 'failure') resolve(event.message);
      if (event.type !== 'snapshot') return;
      // Opening a collection announces its last run, which ended long ago.
      if (event.snapshot.run?.state !== 'ended') hasBegun = true;
      else if (hasBegun) resolve(null);
    });
  });
  return { engine, ended };
}
