import type { Command } from 'commander';
import { eachCaptureAsStored } from '../archive/capture-index.ts';
import { currentName } from '../archive/warc-files.ts';
import type { Collection } from '../store/collection.ts';
import { printable, toJson, writeLines } from './output.ts';
import { withCollection } from './reading.ts';

function* pageUrls({ db }: Collection): Generator<string> {
  const isFirstGood = `kind = 'page' AND verdict = 'ok' AND NOT EXISTS
    (SELECT 1 FROM captures e WHERE e.url = c.url AND e.id < c.id AND e.kind = 'page' AND e.verdict = 'ok')`;
  for (const { url } of eachCaptureAsStored(db, isFirstGood)) yield printable(url);
}

function* captureLines({ db, dir }: Collection): Generator<string> {
  const names = new Map<string, string>();
  for (const capture of eachCaptureAsStored(db)) {
    const { url, timeMs, status, verdict, mime, offset, length, kind, run, reason, truncated } = capture;
    const file = names.get(capture.file) ?? currentName(dir, capture.file);
    names.set(capture.file, file);
    const time = new Date(timeMs).toISOString();
    yield toJson({ url, time, status, verdict, mime, file, offset, length, kind, run, reason, truncated });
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
