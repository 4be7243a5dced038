import { type Command, InvalidArgumentError } from 'commander';
import { listFamilies } from '../collection/family-table.ts';
import { lastRun } from '../collection/runs.ts';
import { UsageError } from '../protocol/errors.ts';
import { CHECKED_PAGES, describeCheck, MAX_CHECKED_PAGES, thingsToCheck } from '../protocol/findings.ts';
import { formatCount } from '../protocol/format.ts';
import type { FamilyRow } from '../protocol/rows.ts';
import type { CheckFlags } from './check-replay.ts';
import { EXIT, findingLines, say, toJson, writeOut } from './output.ts';
import { withCollection } from './reading.ts';

const LISTED_FAMILIES = 10;

function familyLines(families: FamilyRow[]): string[] {
  if (families.length === 0) return [];
  const line = (figures: string[], text: string): string =>
    `${figures.map((figure) => figure.padStart(10)).join('')}  ${text}`;
  return [
    '',
    'The largest families of URLs:',
    line(['fetched', 'new', 'queued', 'held'], 'pattern'),
    ...families.map(({ pattern, fetched, new: fresh, queued, held, reason }) =>
      line([fetched, fresh, queued, held].map(formatCount), held > 0 && reason ? `${pattern}  (${reason})` : pattern),
    ),
  ];
}

function parseSample(text: string): number {
  if (/^[1-9]\d*$/.test(text) && Number(text) <= MAX_CHECKED_PAGES) return Number(text);
  throw new InvalidArgumentError(`Give a number of pages from 1 to ${MAX_CHECKED_PAGES}.`);
}

async function printAudit(dir: string, flags: CheckFlags & { json?: boolean; checkReplay?: boolean }): Promise<void> {
  const checksReplay = flags.checkReplay || flags.fetchMissing;
  if (!checksReplay && (flags.sample || flags.browser))
    throw new UsageError('--sample and --browser are for the check of replay. Add --check-replay.');
  const check = checksReplay ? await (await import('./check-replay.ts')).checkAndFetch(dir, flags) : undefined;
  if (check === null) {
    process.exitCode = EXIT.interrupted;
    return;
  }
  await withCollection(dir, async ({ db }) => {
    const run = lastRun(db)?.id ?? null;
    if (run === null && !check) throw new UsageError(`${dir} has no run to audit. Crawl into it first.`);
    const findings = [...(await import('../analysis/audit/audit.ts')).audit(db), ...(check?.findings ?? [])];
    const families = run === null ? [] : listFamilies(db, run, null, LISTED_FAMILIES);
    const heading = [`${run === null ? 'Imported captures' : `Run ${run}`}: ${thingsToCheck(findings)}.`];
    if (check) heading.push(describeCheck(check));
    const lines = [...heading, ...findingLines(findings, dir), ...familyLines(families)];
    const replay = check && { ...check, findings: undefined };
    await (flags.json ? writeOut(`${toJson({ run, findings, families, replay })}\n`) : say(lines));
  });
}

export function addAudit(program: Command): void {
  program
    .command('audit')
    .description("list what may be wrong with the last run's result, and how to fix it")
    .argument('<dir>', 'the collection')
    .option('--json', 'print the findings and the largest families as JSON')
    .option('--check-replay', 'also replay a sample of the pages offline, scripts included, and list what they lack')
    .option('--fetch-missing', 'check replay, fetch what it lacks by resuming the run, and check again')
    .option('--sample <pages>', `how many pages to replay (default: ${CHECKED_PAGES})`, parseSample)
    .option('--browser <path>', 'the Chrome, Edge or Chromium to replay them in')
    .action(printAudit);
}
