import { existsSync } from 'node:fs';
import { resolve } from 'node:path';
import type { Command } from 'commander';
import { UsageError } from '../protocol/errors.ts';
import { isCollection } from '../store/collection.ts';

/** `andante [DIR]`. Options that it does not know are Chromium's, and pass through. */
export function addMonitor(program: Command): void {
  program
    .usage('[dir] [--demo] | <command> [options]')
    .argument('[dir...]', 'open the monitor, on this collection if one is named')
    .option('--demo', 'open the monitor and start crawling the practice web')
    .allowUnknownOption()
    .helpCommand(true)
    .action(async (words: string[], { demo }: { demo?: boolean }) => {
      const switches = words.filter((word) => word.startsWith('-'));
      const [dir, extra] = words.filter((word) => !word.startsWith('-'));
      if (dir !== undefined && (extra !== undefined || !(demo || isCollection(dir)))) {
        const commands = program.commands.map((command) => command.name()).join(', ');
        const cause = existsSync(dir) ? 'is not a collection' : 'is neither a command nor a collection';
        throw new UsageError(`"${dir}" ${cause}. The commands are ${commands}.`);
      }
      const { launchMonitor } = await import('./desktop/launch.ts');
      process.exitCode = await launchMonitor([
        ...switches,
        ...(demo ? ['--demo'] : []),
        ...(dir ? [resolve(dir)] : []),
      ]);
    });
}
