// Crawls real software on loopback with Andante and with wget, and compares what each saved with what is there.
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { Argument, Command, InvalidArgumentError } from 'commander';
import { messageOf } from '../../../src/protocol/errors.ts';
import { startDokuWiki } from '../../support/software/dokuwiki.ts';
import { providePackages } from '../../support/software/installation.ts';
import { startMediaWiki } from '../../support/software/mediawiki.ts';
import { startCgit, startFossil } from '../../support/software/repositories.ts';
import { startDocsify, startReactApp, startVitePress } from '../../support/software/script-built.ts';
import type { RunningSite } from '../../support/software/site.ts';
import { startListings, startPythonDocs } from '../../support/software/static-sites.ts';
import { startWordPress, startWordPressAsEditor } from '../../support/software/wordpress.ts';
import { andante, type Bounds, type Crawler, wget } from './crawlers.ts';
import { compareAutoWithNever, measureAlways } from './rendering.ts';

type Starter = () => Promise<RunningSite & { lapse?(): void }>;

const SITES: Record<string, Starter> = {
  mediawiki: startMediaWiki,
  dokuwiki: startDokuWiki,
  'dokuwiki-lapsed': async () => {
    const site = await startDokuWiki();
    site.lapse();
    return site;
  },
  docsify: startDocsify,
  'docsify-plain': async () => ({ ...(await startDocsify()), needsScripts: false }),
  vitepress: startVitePress,
  'react-app': startReactApp,
  'python-docs': startPythonDocs,
  wordpress: startWordPress,
  'wordpress-editor': startWordPressAsEditor,
  cgit: startCgit,
  fossil: startFossil,
  listings: startListings,
};
const COLUMNS = { Site: 16, Crawler: 8, Content: 11, Requests: 9, Seconds: 8, 'Ended by': 14, Harm: 0 };

interface Options extends Bounds {
  serve?: string;
  render?: boolean;
  rounds: number;
  log?: boolean;
  keep?: boolean;
  wget: boolean;
}

function printRow(cells: (string | number)[]): void {
  const widths = Object.values(COLUMNS);
  console.log(cells.map((cell, index) => String(cell).padEnd(widths[index])).join(' '));
}

function positive(text: string): number {
  if (!(Number(text) > 0)) throw new InvalidArgumentError('Give a number above 0.');
  return Number(text);
}

async function serve(name: string): Promise<void> {
  const { url, otherHosts, cookiesFile, lapse } = await SITES[name]();
  console.log(`${url}\nCrawl it with: --exclude '${otherHosts}'${cookiesFile ? ` --cookies-file ${cookiesFile}` : ''}`);
  if (lapse) {
    process.on('SIGUSR2', lapse);
    console.log(`Make the cookie lapse with: kill -USR2 ${process.pid}`);
  }
  console.log(`Stop it with Ctrl-C, or: kill ${process.pid}`);
}

/** Each crawler gets a new site, so that it meets no harm done by the other. */
async function measure(name: string, crawler: Crawler, options: Options): Promise<void> {
  const site = await SITES[name]();
  const dir = mkdtempSync(join(tmpdir(), `andante-${name}-`));
  const removeDir = (): void => rmSync(dir, { recursive: true, force: true, maxRetries: 5 });
  if (!options.keep) process.once('exit', removeDir);
  try {
    const startedMs = performance.now();
    const { markers, endReason, findings } = await crawler(site, dir, options);
    const seconds = ((performance.now() - startedMs) / 1000).toFixed(1);
    const content = `${site.markers.filter((marker) => markers.has(marker)).length} of ${site.markers.length}`;
    const harm = site.harm ? (await site.harm()).join(', ') || 'none' : '-';
    const endedBy = endReason === 'done' ? 'itself' : endReason;
    printRow([name, crawler.name, content, site.requests.length, seconds, endedBy, harm]);
    for (const { kind, title } of findings) console.log(`  finding ${kind}: ${title}`);
    if (options.keep) console.log(`  kept in ${dir}`);
    if (options.log && crawler === andante) {
      for (const { status, method, path, mime } of site.requests) console.log(`  ${status} ${method} ${path} ${mime}`);
    }
  } finally {
    await site.stop();
    process.off('exit', removeDir);
    if (!options.keep) removeDir();
  }
}

async function compare(names: string[], options: Options): Promise<void> {
  const crawlers = options.wget && providePackages(['wget'], 'The comparison') ? [andante, wget] : [andante];
  console.log(`Each crawl is interrupted after ${options.requests} requests or ${options.seconds} seconds.\n`);
  printRow(Object.keys(COLUMNS));
  for (const name of names) {
    for (const crawler of crawlers) {
      await measure(name, crawler, options).catch((error) => {
        console.error(`${name} with ${crawler.name} failed: ${messageOf(error)}`);
        process.exitCode = 1;
      });
    }
  }
}

// Servers and folders go with the exit event, which a signal alone would skip.
for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP']) process.on(signal, () => process.exit(130));

const command = new Command('npm run bench:sites --');
await command
  .addArgument(new Argument('[site...]', 'the sites to crawl; with none, all').choices(Object.keys(SITES)))
  .addOption(
    command.createOption('--serve <site>', 'start one site, print its URL and wait').choices(Object.keys(SITES)),
  )
  .option('--render', 'measure what rendering costs instead (Linux)')
  .option('--rounds <n>', 'with --render, how often to time auto against never', positive, 1)
  .option('--requests <n>', 'interrupt a crawl after this many requests', positive, 1500)
  .option('--seconds <n>', 'interrupt a crawl after this long', positive, 60)
  .option('--log', 'print the requests that Andante sent')
  .option('--keep', 'keep what was saved, and print its folder')
  .option('--no-wget', 'crawl with Andante alone')
  .action(async (names: string[], options: Options) => {
    if (options.serve) return serve(options.serve);
    if (!options.render) return compare(names.length > 0 ? names : Object.keys(SITES), options);
    for (const preset of ['standard', 'own-site']) await compareAutoWithNever(preset, options.rounds);
    return measureAlways();
  })
  .parseAsync();
