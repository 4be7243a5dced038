import { type Command, InvalidArgumentError } from 'commander';
import { Collection } from '../collection/collection.ts';
import { previewPruning, setRetentionDays } from '../collection/prune/retention.ts';
import { hasLiveWriter } from '../collection/writer-lock.ts';
import { needsRepair } from '../engine/reader.ts';
import type { Pruning } from '../protocol/analysis.ts';
import { UsageError } from '../protocol/errors.ts';
import { formatBytes, plural } from '../protocol/format.ts';
import { printable, warn } from '../system/process.ts';
import { confirmed, runJobCommand } from './jobs.ts';
import { writeLines } from './output.ts';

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

async function setPolicy(dir: string, retentionDays: number | null): Promise<void> {
  const collection = Collection.openForWriting(dir, { create: false });
  await setRetentionDays(collection, retentionDays).finally(() => collection.close());
  return writeLines([
    `Captures are kept ${retentionDays === null ? 'for good' : `for ${plural(retentionDays, 'day')}`} from now on.`,
  ]);
}

/** With the files that the database lacks, since the deletion will reach those too. It deletes nothing. */
async function preview(dir: string, pruning: Pruning): Promise<ReturnType<typeof previewPruning>> {
  const { repairCollection } = await import('../engine/jobs.ts');
  if (needsRepair(dir) && !hasLiveWriter(dir)) for (const note of await repairCollection(dir)) warn(note);
  const collection = Collection.openForReading(dir);
  try {
    return previewPruning(collection.db, pruning);
  } finally {
    collection.close();
  }
}

async function pruneCommand(dir: string, { olderThan, match, policy, yes }: Flags): Promise<void> {
  if (policy !== undefined && (olderThan !== undefined || match !== undefined || policy === 0)) {
    throw new UsageError('--policy takes a number of days above 0, or "off", and stands alone.');
  }
  if (policy === 'off') return setPolicy(dir, null);
  if ((policy ?? olderThan ?? match) === undefined)
    throw new UsageError('Say what to delete: --older-than DAYS, --match RE or both.');
  const pruning = { olderThanDays: policy ?? olderThan ?? null, match: match ?? null };
  const { captures, bytes, examples } = await preview(dir, pruning);
  const more = captures > SHOWN_EXAMPLES ? [`and ${plural(captures - SHOWN_EXAMPLES, 'more capture')}`] : [];
  await writeLines([
    ...examples.slice(0, SHOWN_EXAMPLES).map(printable),
    ...more,
    `${plural(captures, 'capture')} would go, about ${formatBytes(bytes)}.`,
  ]);
  // With --yes it goes on even so: an earlier deletion may be unfinished, and other pages may name these as referrers.
  if (captures === 0 && policy === undefined && !yes) return;
  if (!yes && !(await confirmed('Go ahead? This cannot be undone.')))
    return warn('Nothing was changed. Add --yes to go ahead.');
  if (policy !== undefined) await setPolicy(dir, policy);
  if (captures > 0 || policy === undefined) await runJobCommand(dir, { type: 'prune', pruning });
}

export function addPrune(program: Command): void {
  program
    .command('prune')
    .description('delete captures by age or URL; it shows what would go, and asks first')
    .argument('<dir>', 'the collection')
    .option('--older-than <days>', 'captures older than this', days)
    .option('--match <re>', 'captures whose URL matches')
    .option(
      '--policy <days>',
      'from now on delete what is older than this, before each write and daily; or "off"',
      (text) => (text === 'off' ? text : days(text)),
    )
    .option('-y, --yes', 'do not ask')
    .action(pruneCommand);
}
