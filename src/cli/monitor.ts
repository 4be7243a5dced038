import { existsSync } from 'node:fs';
import { resolve } from 'node:path';
import type { Command } from 'commander';
import { isCollection } from '../collection/collection.ts';
import { messageOf, UsageError } from '../protocol/errors.ts';
import { isServerAddress, parseAddress } from '../protocol/remote.ts';
import { warn } from '../system/process.ts';
import { addListenFlags, addOpeningFlags, type OpeningFlags, type ServeFlags } from './flags.ts';

function checkAddress(address: string, { demo, redis }: OpeningFlags): void {
  if (demo || redis) throw new UsageError('An address stands alone. Give --demo or --redis to "andante serve".');
  if (parseAddress(address).token || process.env.ANDANTE_TOKEN) return;
  throw new UsageError(
    'To attach to a server, end its address with #token=TOKEN, or set ANDANTE_TOKEN. To crawl a site, use "andante crawl".',
  );
}

/** `andante [DIR | ADDRESS]`. Options that it does not know are Chromium's, and pass through. */
export function addMonitor(program: Command): void {
  addOpeningFlags(program)
    .usage('[dir | address] [options] | <command> [options]')
    .argument('[dir...]', 'open the monitor: on this collection, or attached to the server at this address')
    .allowUnknownOption()
    .helpCommand(true)
    .action(async (words: string[], flags: OpeningFlags) => {
      const { demo, redis, name } = flags;
      const switches = words.filter((word) => word.startsWith('-'));
      const [place, extra] = words.filter((word) => !word.startsWith('-'));
      const isRemote = place !== undefined && isServerAddress(place);
      if (isRemote) checkAddress(place, flags);
      else if (place !== undefined && (extra !== undefined || !(demo || isCollection(place)))) {
        const commands = program.commands.map((command) => command.name()).join(', ');
        const cause = existsSync(place) ? 'is not a collection' : 'is neither a command nor a collection';
        throw new UsageError(`"${place}" ${cause}. The commands are ${commands}.`);
      }
      const { launchMonitor } = await import('./launch.ts');
      try {
        process.exitCode = await launchMonitor([
          ...switches,
          ...(demo ? ['--demo'] : []),
          ...(redis ? [`--fleet-redis=${redis}`, `--fleet-name=${name}`] : []),
          ...(place ? [isRemote ? place : resolve(place)] : []),
        ]);
      } catch (error) {
        if (isRemote) throw new Error(`${messageOf(error)} Open the address in a browser instead.`);
        const cause = messageOf(error);
        warn(`${cause}${cause.includes('\n') ? '\n' : ' '}The monitor is served to a browser instead.`);
        const { serveUntilStopped } = await import('./serving.ts');
        process.exitCode = await serveUntilStopped(place, flags, place !== undefined);
      }
    });
}

export function addServe(program: Command): void {
  const command = program
    .command('serve')
    .description('run without a display, and offer the monitor to browsers and the desktop app')
    .argument('[dir]', 'a collection, or a folder of collections (default: ANDANTE_HOME, or ~/Andante)')
    .option('--resume', 'go on with the crawls that a reboot, a signal or a crash cut short');
  addOpeningFlags(addListenFlags(command))
    .addHelpText('after', '\nExample:\n  andante serve ~/crawls')
    .action(async (dir: string | undefined, flags: ServeFlags) => {
      const { serveUntilStopped } = await import('./serving.ts');
      process.exitCode = await serveUntilStopped(dir, flags);
    });
}
