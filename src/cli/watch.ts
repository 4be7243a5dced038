import { type Command, InvalidArgumentError, Option } from 'commander';
import { repeated } from './flags.ts';
import { addSubjectFlags } from './subject-flags.ts';
import type { WatchFlags } from './watching.ts';

function parseCount(text: string): number {
  if (/^[1-9]\d*$/.test(text)) return Number(text);
  throw new InvalidArgumentError('It must be a whole number from 1.');
}

const ALONE = ['now', 'runs', 'save', 'status', 'off', 'accept', 'test'];
const instead = (flag: string, help: string): Option =>
  new Option(`--${flag}`, help).conflicts(ALONE.filter((other) => other !== flag));

const EXAMPLES = `
The watch is saved in the collection. Flags change only what they name, and an empty value ('') clears one.

Examples:
  andante watch shop --every 6h --recipe prices.yaml --when 'price < 10' --webhook https://example.org/hook
  andante watch docs --cron '0 6 * * 1-5' --time-zone Europe/Berlin --ignore .comments
  andante watch shop`;

export function addWatch(program: Command): void {
  const command = program
    .command('watch')
    .description('crawl again on a schedule, and report what has changed')
    .argument('<dir>', 'the collection, whose last crawl is repeated')
    .optionsGroup('When:')
    .addOption(new Option('--every <interval>', 'such as 30m, 6h or 1d').conflicts('cron'))
    .option('--cron <expression>', 'such as "0 6 * * 1-5"')
    .option('--time-zone <zone>', "for --cron and --hours, such as Europe/Berlin (default: this machine's)")
    .option('--hours <from-to>', 'pause outside these hours, such as 22:00-06:00')
    .optionsGroup('What:');
  addSubjectFlags(command)
    .option('--when <condition>', 'alert only for rows with, say, "price < 10" or "removed"; repeatable', repeated)
    .optionsGroup('Alerts:')
    .option('--webhook <url>', 'post each alert as JSON')
    .addOption(new Option('--webhook-format <format>', 'slack sends the text alone').choices(['json', 'slack']))
    .option('--email <address>', 'mail each alert; repeatable', repeated)
    .option('--smtp <url>', 'the mail server: smtp://USER:PASSWORD@HOST:587 or smtps://…')
    .option('--email-from <address>', "the sender (default: the server's user, or the first --email)")
    .option('--desktop', 'have the app or the browser monitor show a notice')
    .option('--no-desktop', 'show no notice')
    .option('--monitor-url <url>', 'where "andante serve" is reached, so that alerts link to captures there')
    .optionsGroup('This command:')
    .option('--now', 'begin with a run, even if none is due')
    .option('--runs <count>', 'end after this many runs', parseCount)
    .addOption(instead('save', 'only save the watch, for the app or "andante serve" to keep'))
    .addOption(instead('status', 'show the next run and the history'))
    .addOption(instead('test', 'send a test alert'))
    .addOption(instead('accept', 'take the last run as it is, and compare the next with it'))
    .addOption(instead('off', 'switch the watch off'))
    .option('--json', 'print JSON lines')
    .addHelpText('after', EXAMPLES)
    .action(async (dir: string, flags: WatchFlags) => {
      process.exitCode = await (await import('./watching.ts')).runWatch(dir, flags);
    });
}
