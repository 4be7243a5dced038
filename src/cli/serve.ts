import { type Command, InvalidArgumentError } from 'commander';
import { addOpeningFlags, DEFAULT_PORT, repeated, type ServeFlags } from './flags.ts';

function parsePort(text: string): number {
  if (/^\d+$/.test(text) && Number(text) <= 65_535) return Number(text);
  throw new InvalidArgumentError('It must be a whole number from 0 to 65535.');
}

export function addServe(program: Command): void {
  const command = program
    .command('serve')
    .description('run without a display, and offer the monitor to browsers and the desktop app')
    .argument('[dir]', 'a collection, or a folder of collections (default: ANDANTE_HOME, or ~/Andante)')
    .option('--host <address>', 'the address to listen on (default: 127.0.0.1)')
    .option('--port <number>', `the port; 0 takes any (default: ${DEFAULT_PORT}, or any if that is taken)`, parsePort)
    .option('--token <token>', 'what clients must present (default: ANDANTE_TOKEN, or a random one)')
    .option(
      '--allow-host <name>',
      'a further name to answer to, such as that of a reverse proxy (repeatable)',
      repeated,
    );
  addOpeningFlags(command)
    .addHelpText('after', '\nExample:\n  andante serve ~/crawls')
    .action(async (dir: string | undefined, flags: ServeFlags) => {
      const { serveUntilStopped } = await import('./serving.ts');
      process.exitCode = await serveUntilStopped(dir, flags);
    });
}
