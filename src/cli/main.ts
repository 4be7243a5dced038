#!/usr/bin/env node
import { Command, CommanderError } from 'commander';
import { messageOf, UsageError } from '../protocol/errors.ts';
import { limitHeapGrowth, VERSION, warn } from '../system/process.ts';
import { addAudit } from './audit.ts';
import { addCrawl, addResume, addWorker } from './crawl.ts';
import { addDemo } from './demo.ts';
import { addDiff } from './diff.ts';
import { addExtract } from './extract.ts';
import { addFleet } from './fleet.ts';
import { addJobs, addVerify } from './jobs.ts';
import { addLinks } from './links.ts';
import { addLogin } from './login.ts';
import { addMonitor, addServe } from './monitor.ts';
import { EXIT, exitOnFailedWrite } from './output.ts';
import { addCat, addLs, addSearch } from './reading.ts';
import { addSeeds } from './seeds.ts';
import { addStatus, addWhy } from './status.ts';
import { addSteering } from './steer.ts';
import { addWatch } from './watch.ts';

process.stdout.on('error', exitOnFailedWrite);
process.stderr.on('error', () => {});

limitHeapGrowth();

const program = new Command('andante')
  .description('Crawls each site at the pace that it can bear, and archives every response in WARC.')
  .version(VERSION)
  .enablePositionalOptions()
  .showHelpAfterError('Add --help to see the options.')
  // The value of a mistyped flag may hold a password.
  .configureOutput({ outputError: (text, write) => write(text.replace(/(unknown option '[^=']*)=.*'/, "$1'")) })
  .exitOverride();
for (const add of [
  addCrawl,
  addResume,
  addStatus,
  addSteering,
  addWhy,
  addLogin,
  addAudit,
  addSeeds,
  addLs,
  addCat,
  addVerify,
  addExtract,
  addSearch,
  addLinks,
  addDiff,
  addWatch,
  addJobs,
  addServe,
  addWorker,
  addFleet,
  addDemo,
  addMonitor,
])
  add(program);

try {
  await program.parseAsync();
} catch (error) {
  if (error instanceof CommanderError) process.exitCode = error.exitCode === 0 ? EXIT.done : EXIT.usage;
  else {
    warn(`error: ${messageOf(error)}`);
    process.exitCode = error instanceof UsageError ? EXIT.usage : EXIT.failed;
  }
}
