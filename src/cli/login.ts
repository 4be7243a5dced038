import { createInterface } from 'node:readline';
import type { Command } from 'commander';
import { hasLiveWriter, isCollection } from '../collection/collection.ts';
import { UsageError } from '../protocol/errors.ts';
import { plural } from '../protocol/format.ts';
import { realFolder } from '../settings/secrets.ts';
import { parseLoginUrl, SessionFile } from '../settings/site-sessions.ts';
import { quoted, warn } from '../system/process.ts';
import { addCrawlFlags, type CrawlFlags, configFrom } from './crawl-flags.ts';
import { EXIT, onInterrupt, say } from './output.ts';

/** Those of a crawl's flags that bear on how a request is sent. */
const SHARED_FLAGS =
  /^--(config|preset|rate|max-rate|concurrency|browser|allow-private|user-agent|contact|proxy|proxies|header|public-header)$/;

interface LoginFlags extends CrawlFlags {
  out: string;
  forget?: boolean;
}

async function signIn(url: string, { out, forget, ...flags }: LoginFlags): Promise<void> {
  const first = parseLoginUrl(url, 'The login page');
  const { seeds: _seeds, ...config } = (await configFrom([first], flags, out)).config;
  const dir = realFolder(out);
  if (forget) {
    const names = new SessionFile(dir, { cookieKey: null }, warn).forget(new URL(first).hostname);
    return say(names.length > 0 ? `Forgot the session on ${names.join(', ')}.` : 'There is no such session.');
  }
  if (isCollection(dir) && hasLiveWriter(dir))
    throw new UsageError(`A crawl is writing to ${out}. Stop it, sign in, and resume it.`);
  const engine = new (await import('../engine/engine.ts')).Engine();
  let isInterrupted = false;
  const finish = (keeps: boolean): void => void engine.request('finishSignIn', { keeps });
  const stopListening = onInterrupt(() => {
    isInterrupted = true;
    finish(false);
  });
  const keys = process.stdin.isTTY ? createInterface({ input: process.stdin }).on('line', () => finish(true)) : null;
  try {
    if (isCollection(dir)) await engine.request('open', { dir });
    const hasRun = (await engine.request('snapshot', {})).run !== null;
    warn(`Sign in in the browser that opens. Then close it${keys ? ', or press Enter here' : ''}.`);
    const kept = await engine.request('signIn', { url: first, dir, config });
    if (isInterrupted || !kept) process.exitCode = EXIT.interrupted;
    if (!kept) return;
    const held = `${plural(kept.cookies, 'cookie')} and ${plural(kept.storedValues, 'stored value')}`;
    const next = hasRun
      ? `andante resume ${quoted(out)}`
      : `andante crawl ${new URL(first).origin}/ --out ${quoted(out)}`;
    await say(`Kept the session on ${kept.target}: ${held}. To use it: ${next}`);
  } finally {
    keys?.close();
    stopListening();
    await engine.request('close', {});
  }
}

export function addLogin(program: Command): void {
  const command = program
    .command('login')
    .description('sign in to a site yourself, in a browser, for the crawls into a collection')
    .argument('<url>', "the site's login page")
    .requiredOption('--out <dir>', 'the collection that is to use the session; it need not exist yet')
    .option('--forget', "delete the site's stored session")
    .addHelpText('after', '\nExample:\n  andante login https://example.org/login --out example')
    .action(signIn);
  for (const option of addCrawlFlags(program.createCommand()).options)
    if (SHARED_FLAGS.test(option.long ?? '')) command.addOption(option);
}
