import { createInterface } from 'node:readline/promises';
import { type Command, InvalidArgumentError } from 'commander';
import { previewPruning } from '../analysis/upkeep/doomed.ts';
import { UsageError } from '../protocol/errors.ts';
import { formatBytes, plural } from '../protocol/format.ts';
import { Collection } from '../store/collection.ts';
import { writeMeta } from '../store/meta.ts';
import { printable, warn } from '../system/terminal.ts';
import { attendJob } from './job.ts';
import { writeLines } from './output.ts';
import { withCollection } from './reading.ts';

const SHOWN_EXAMPLES = 20;

interface Flags {
  olderThan?: number;
  match?: string;
  policy?: number | 'off';
  yes?: boolean;
}

function days(text: string): number {
  if (!/^\d+(\.\d+)?d?$/.test(text)) throw new InvalidArgumentError('Give a number of days, such as 90.');
  return Number.parseFloat(text);
}

async function confirmed(): Promise<boolean> {
  if (!process.stdin.isTTY) return false;
  const terminal = createInterface({ input: process.stdin, output: process.stderr });
  const answer = await terminal.question('Go ahead? This cannot be undone. [y/N] ').finally(() => terminal.close());
  return /^y(es)?$/i.test(answer.trim());
}

function setPolicy(dir: string, retentionDays: number | null): Promise<void> {
  const collection = Collection.openForWriting(dir, { create: false });
  writeMeta(collection.db, 'retentionDays', retentionDays);
  collection.close();
  return writeLines([
    `Captures are kept ${retentionDays === null ? 'for good' : `for ${plural(retentionDays, 'day')}`} from now on.`,
  ]);
}

async function prune(dir: string, { olderThan, match, policy, yes }: Flags): Promise<void> {
  if (policy !== undefined && (olderThan !== undefined || match !== undefined || policy === 0)) {
    throw new UsageError('--policy takes a number of days above 0, or "off", and stands alone.');
  }
  if (policy === 'off') return setPolicy(dir, null);
  if ((policy ?? olderThan ?? match) === undefined)
    throw new UsageError('Say what to delete: --older-than DAYS, --match RE or both.');
  const pruning = { olderThanDays: policy ?? olderThan ?? null, match: match ?? null };
  const { captures, bytes, examples } = await withCollection(dir, async ({ db }) => previewPruning(db, pruning));
  const more = captures > SHOWN_EXAMPLES ? [`and ${plural(captures - SHOWN_EXAMPLES, 'more capture')}`] : [];
  await writeLines([
    ...examples.slice(0, SHOWN_EXAMPLES).map(printable),
    ...more,
    `${plural(captures, 'capture')} would go, about ${formatBytes(bytes)}.`,
  ]);
  if (captures === 0 && policy === undefined) return;
  if (!yes && !(await confirmed())) return warn('Nothing was changed. Add --yes to go ahead.');
  if (policy !== undefined) await setPolicy(dir, policy);
  if (captures > 0) await attendJob(dir, { type: 'prune', pruning });
}

export function addPrune(program: Command): void {
  program
    .command('prune')
    .description('delete captures by age or URL; it shows what would go, and asks first')
    .argument('<dir>', 'the collection')
    .option('--older-than <days>', 'captures older than this', days)
    .option('--match <re>', 'captures whose URL matches')
    .option('--policy <days>', 'from now on delete what is older than this, on opening and daily; or "off"', (text) =>
      text === 'off' ? text : days(text),
    )
    .option('-y, --yes', 'do not ask')
    .action(prune);
}
