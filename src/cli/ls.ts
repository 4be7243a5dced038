import type { Command } from 'commander';
import { eachCapture } from '../archive/capture-index.ts';
import { currentName } from '../archive/warc-files.ts';
import type { Collection } from '../store/collection.ts';
import { printable, toJson, writeLines } from './output.ts';
import { withCollection } from './reading.ts';

function* pageUrls({ db }: Collection): Generator<string> {
  const isFirstGood = `kind = 'page' AND verdict = 'ok' AND NOT EXISTS
    (SELECT 1 FROM captures e WHERE e.url = c.url AND e.id < c.id AND e.kind = 'page' AND e.verdict = 'ok')`;
  for (const { url } of eachCapture(db, isFirstGood)) yield printable(url);
}

function* captureLines({ db, dir }: Collection): Generator<string> {
  const names = new Map<string, string>();
  for (const { url, timeMs, status, verdict, mime, file, offset, length, kind, run, reason, truncated } of eachCapture(
    db,
  )) {
    if (!names.has(file)) names.set(file, currentName(dir, file));
    const time = new Date(timeMs).toISOString();
    yield toJson({
      url,
      time,
      status,
      verdict,
      mime,
      file: names.get(file),
      offset,
      length,
      kind,
      run,
      reason,
      truncated,
    });
  }
}

export function addLs(program: Command): void {
  program
    .command('ls')
    .description("list the saved pages' URLs")
    .argument('<dir>', 'the collection')
    .option('--json', 'one JSON line for each capture of any kind')
    .action((dir: string, { json }: { json?: boolean }) =>
      withCollection(dir, (collection) => writeLines(json ? captureLines(collection) : pageUrls(collection))),
    );
}
