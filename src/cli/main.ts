#!/usr/bin/env node
import module from 'node:module';
import { Command, CommanderError } from 'commander';
import { messageOf, UsageError } from '../protocol/errors.ts';
import { limitHeapGrowth, VERSION, warn } from '../system/process.ts';
import { addCommands } from './commands.ts';
import { EXIT, exitOnFailedWrite } from './output.ts';

process.stdout.on('error', exitOnFailedWrite);
process.stderr.on('error', () => {});

// Once a V8 flag is set, Node compiles its own modules afresh, which a short command would feel.
setTimeout(limitHeapGrowth, 300).unref();
// From Node 22.8 on, what is loaded after this is compiled only once.
module.enableCompileCache?.();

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
