import type { Command } from 'commander';
import { checkExitFilter } from '../collection/capture-filter.ts';
import { eachFirstGoodPage, eachStoredCapture } from '../collection/capture-queries.ts';
import type { Collection } from '../collection/collection.ts';
import { currentName } from '../collection/warc-files.ts';
import type { ExitFilter } from '../protocol/analysis.ts';
import { printable } from '../system/process.ts';
import { addExitFilterFlags } from './flags.ts';
import { toJson, writeLines } from './output.ts';
import { withCollection } from './reading.ts';

function* pageUrls({ db }: Collection, exitFilter: ExitFilter): Generator<string> {
  for (const { url } of eachFirstGoodPage(db, exitFilter)) yield printable(url);
}

function* captureLines({ db, dir }: Collection, exitFilter: ExitFilter): Generator<string> {
  const names = new Map<string, string>();
  for (const capture of eachStoredCapture(db, exitFilter)) {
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
    .action((dir: string, { json, ...exitFilter }: ExitFilter & { json?: boolean }) =>
      withCollection(dir, (collection) => {
        checkExitFilter(collection.db, exitFilter);
        return writeLines((json ? captureLines : pageUrls)(collection, exitFilter));
      }),
    );
}
