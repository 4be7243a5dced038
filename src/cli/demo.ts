import type { Command } from 'commander';
import { messageOf, UsageError } from '../protocol/errors.ts';
import { warn } from '../system/process.ts';
import { parsePort } from './flags.ts';
import { onInterrupt, writeLines } from './output.ts';

const DEMO_PORT = 7600;

async function serveDemo({ port, sale }: { port: number; sale?: boolean }): Promise<void> {
  const { startPracticeWeb } = await import('../demo/server.ts');
  const interrupted = new Promise<void>((resolve) => onInterrupt(resolve));
  const web = await startPracticeWeb({ port, isSale: sale }).catch((error: NodeJS.ErrnoException) => {
    const cause = error.code === 'EADDRINUSE' ? 'it is in use, perhaps by another demo' : messageOf(error);
    throw new UsageError(`Cannot listen on port ${port}: ${cause}. Give another with --port.`);
  });
  warn(`Serving the practice sites to this machine only${sale ? ', with a sale in the shop' : ''}. Ctrl-C stops.`);
  await writeLines(web.sites);
  await interrupted;
  await web.close();
}

export function addDemo(program: Command): void {
  program
    .command('demo')
    .description('serve the practice sites that the guides use, without crawling them')
    .option('--port <number>', 'the port; 0 takes any', parsePort, DEMO_PORT)
    .option('--sale', "lower two of the shop's prices, so that a watch has something to find")
    .action(serveDemo);
}
