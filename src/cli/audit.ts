import type { Command } from 'commander';
import { listFamilies } from '../collection/family-table.ts';
import { lastRun } from '../collection/runs.ts';
import { UsageError } from '../protocol/errors.ts';
import type { FamilyRow } from '../protocol/families.ts';
import { type Finding, thingsToCheck } from '../protocol/findings.ts';
import { formatCount } from '../protocol/format.ts';
import { printable } from '../system/process.ts';
import { quoted, toJson, writeOut } from './output.ts';
import { withCollection } from './reading.ts';

const LISTED_FAMILIES = 10;

export function findingLines(findings: Finding[], dir: string, maxExamples = Infinity): string[] {
  return findings.flatMap(({ title, explanation, examples, fix }, index) => [
    '',
    `${index + 1}. ${title}`,
    `   ${explanation}`,
    ...examples.slice(0, maxExamples).map((url) => `     ${url}`),
    `   Fix: ${fix.replace(/(?<=andante \w+ (--out )?)DIR\b/g, () => quoted(dir))}`,
  ]);
}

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

export function addAudit(program: Command): void {
  program
    .command('audit')
    .description("list what may be wrong with the last run's result, and how to fix it")
    .argument('<dir>', 'the collection')
    .option('--json', 'print the findings and the largest families as JSON')
    .action((dir: string, { json }: { json?: boolean }) =>
      withCollection(dir, async ({ db }) => {
        const run = lastRun(db)?.id;
        if (run === undefined) throw new UsageError(`${dir} has no run to audit. Crawl into it first.`);
        const findings = (await import('../analysis/audit/audit.ts')).audit(db);
        const families = listFamilies(db, run, null, LISTED_FAMILIES);
        const heading = `Run ${run}: ${thingsToCheck(findings)}.`;
        const lines = [heading, ...findingLines(findings, dir), ...familyLines(families)];
        await writeOut(`${json ? toJson({ run, findings, families }) : printable(lines.join('\n'))}\n`);
      }),
    );
}
