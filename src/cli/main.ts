import { Command, CommanderError } from 'commander';
import { messageOf, UsageError } from '../protocol/errors.ts';
import { VERSION, warn } from '../system/process.ts';
import { addCommands } from './commands.ts';
import { EXIT, exitOnFailedWrite } from './output.ts';

export { isCommand } from './commands.ts';
export { EXIT };

/** Runs the command in `process.argv`, and sets the exit code. */
export async function main(): Promise<void> {
  process.stdout.on('error', exitOnFailedWrite);
  process.stderr.on('error', () => {});

  const program = new Command('andante')
    .description('Crawls each site at the pace that it can bear, and archives every response in WARC.')
    .version(VERSION)
    .enablePositionalOptions()
    .showHelpAfterError('Add --help to see the options.')
    // The value of a mistyped flag may hold a password.
    .configureOutput({ outputError: (text, write) => write(text.replace(/(unknown option '[^=']*)=.*'/, "$1'")) })
    .exitOverride();
  await addCommands(program, process.argv[2]);

  try {
    await program.parseAsync();
  } catch (error) {
    if (error instanceof CommanderError) process.exitCode = error.exitCode === 0 ? EXIT.done : EXIT.usage;
    else {
      warn(`error: ${messageOf(error)}`);
      process.exitCode = error instanceof UsageError ? EXIT.usage : EXIT.failed;
    }
  }
}
