import { type Command, InvalidArgumentError } from 'commander';
import { UsageError } from '../protocol/errors.ts';

/** What the monitor opens on, in a window or served. */
export interface OpeningFlags {
  demo?: boolean;
  redis?: string;
  name?: string;
}

export interface ServeFlags extends OpeningFlags {
  host?: string;
  port?: number;
  token?: string;
  allowHost?: string[];
}

export const DEFAULT_PORT = 7610;

export function addOpeningFlags(command: Command): Command {
  return command
    .option('--demo', 'start crawling the practice web')
    .option('--redis <url>', 'with --name, watch a fleet in this Redis')
    .option('--name <name>', "the fleet's name")
    .hook('preAction', (own, acting) => {
      const { demo, redis, name } = own.opts<OpeningFlags>();
      if (own !== acting || (redis === undefined && name === undefined)) return;
      if (!redis || !name) throw new UsageError('To watch a fleet, give both --redis URL and --name NAME.');
      if (demo) throw new UsageError('The monitor shows a fleet or the demo. Leave out --demo or --redis.');
    });
}

function parsePort(text: string): number {
  if (/^\d+$/.test(text) && Number(text) <= 65_535) return Number(text);
  throw new InvalidArgumentError('It must be a whole number from 0 to 65535.');
}

export function addServe(program: Command): void {
  const command = program
    .command('serve')
    .description('run without a display, and offer the monitor to browsers and the desktop app')
    .argument('[dir]', 'a collection, or a folder of collections (default: ANDANTE_HOME, or ~/Documents/Andante)')
    .option('--host <address>', 'the address to listen on (default: 127.0.0.1)')
    .option('--port <number>', `the port; 0 takes any (default: ${DEFAULT_PORT}, or any if that is taken)`, parsePort)
    .option('--token <token>', 'what clients must present (default: ANDANTE_TOKEN, or a random one)')
    .option(
      '--allow-host <name>',
      'a further name to answer to, such as that of a reverse proxy (repeatable)',
      (name: string, names: string[] = []) => [...names, name],
    );
  addOpeningFlags(command)
    .addHelpText('after', '\nExample:\n  andante serve ~/crawls')
    .action(async (dir: string | undefined, flags: ServeFlags) => {
      const { serveUntilStopped } = await import('./serving.ts');
      process.exitCode = await serveUntilStopped(dir, flags);
    });
}
