import type { Command } from 'commander';
import { requireVantage, vantageSql } from '../collection/capture-filter.ts';
import { eachCaptureAsStored } from '../collection/capture-index.ts';
import type { Collection } from '../collection/collection.ts';
import { currentName } from '../collection/warc-files.ts';
import type { ExitFilter } from '../protocol/analysis.ts';
import { printable } from '../system/process.ts';
import { addExitFilterFlags } from './flags.ts';
import { toJson, writeLines } from './output.ts';
import { withCollection } from './reading.ts';

function* pageUrls({ db }: Collection, vantage: ExitFilter): Generator<string> {
  const [own, earlier] = [vantageSql(vantage), vantageSql(vantage, 'e')];
  const isFirstGood = `kind = 'page' AND verdict = 'ok' AND ${own.where} AND NOT EXISTS
    (SELECT 1 FROM captures e WHERE e.url = c.url AND e.id < c.id AND e.kind = 'page' AND e.verdict = 'ok' AND ${earlier.where})`;
  for (const { url } of eachCaptureAsStored(db, isFirstGood, ...own.values, ...earlier.values)) yield printable(url);
}

function* captureLines({ db, dir }: Collection, vantage: ExitFilter): Generator<string> {
  const { where, values } = vantageSql(vantage);
  const names = new Map<string, string>();
  for (const capture of eachCaptureAsStored(db, where, ...values)) {
    const { url, timeMs, status, verdict, mime, offset, length, kind, run, reason, truncated, exit, country } = capture;
    const file = names.get(capture.file) ?? currentName(dir, capture.file);
    names.set(capture.file, file);
    const time = new Date(timeMs).toISOString();
    yield toJson({
      url,
      time,
      status,
      verdict,
      mime,
      file,
      offset,
      length,
      kind,
      run,
      reason,
      truncated,
      exit,
      country,
    });
  }
}

export function addLs(program: Command): void {
  addExitFilterFlags(program.command('ls'))
    .description("list the saved pages' URLs")
    .argument('<dir>', 'the collection')
    .option('--json', 'one JSON line for each capture of any kind')
    .action((dir: string, { json, ...vantage }: ExitFilter & { json?: boolean }) =>
      withCollection(dir, (collection) => {
        requireVantage(collection.db, vantage);
        return writeLines((json ? captureLines : pageUrls)(collection, vantage));
      }),
    );
}
