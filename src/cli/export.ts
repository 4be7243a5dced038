import type { Command } from 'commander';
import { plural } from '../protocol/format.ts';
import type { Collection } from '../store/collection.ts';
import { EXIT, warn } from './output.ts';
import { withCollection } from './reading.ts';

async function exportTo(collection: Collection, path: string): Promise<void> {
  const { exportCollection } = await import('../analysis/export/index.ts');
  // Caught, so that the half-written file is removed.
  const interruption = new AbortController();
  const interrupt = (): void => interruption.abort();
  process.once('SIGINT', interrupt).once('SIGTERM', interrupt);
  try {
    const { captures, problems } = await exportCollection(collection, path, { signal: interruption.signal });
    warn(`Exported ${plural(captures, 'capture')} to ${path}.`);
    for (const problem of problems) warn(`error: Left out of the index: ${problem}`);
    if (problems.length > 0) process.exitCode = EXIT.failed;
  } catch (error) {
    if (!interruption.signal.aborted) throw error;
    warn('Interrupted. Nothing was written.');
    process.exitCode = EXIT.interrupted;
  } finally {
    process.off('SIGINT', interrupt).off('SIGTERM', interrupt);
  }
}

export function addExport(program: Command): void {
  program
    .command('export')
    .description('write the collection as one WACZ file, or its index as CDXJ')
    .argument('<dir>', 'the collection')
    .argument('<file>', 'a name that ends in .wacz or .cdxj')
    .action((dir: string, path: string) => withCollection(dir, (collection) => exportTo(collection, path)));
}
