// Each folder in released/ was written by the release that brought its format in, and is never made again.
import { cpSync, readdirSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { Collection } from '../../src/collection/collection.ts';
import { MIGRATIONS } from '../../src/collection/schema.ts';
import { readConfigFile } from '../../src/settings/config-file.ts';
import { capturesIn, cli, reasons, tempDir, testEngine } from '../support/crawl.ts';
import { page } from '../support/site.ts';

const RELEASED = join(import.meta.dirname, 'released');
const ORIGIN = 'http://site.localhost:8641';

function copyOf(format: string) {
  const dir = join(tempDir(), 'collection');
  cpSync(join(RELEASED, format, 'collection'), dir, { recursive: true });
  return dir;
}

function schemaOf(dir: string) {
  const collection = Collection.openForWriting(dir, { create: true });
  const schema = collection.db.all('SELECT name, sql FROM sqlite_schema ORDER BY name');
  collection.close();
  return schema;
}

test('every format has its sample', () => {
  expect(new Set(readdirSync(RELEASED))).toEqual(new Set(MIGRATIONS.map((_, step) => `format-${step + 1}`)));
});

test.each(readdirSync(RELEASED))('%s opens with the schema of a new collection', (format) => {
  expect(schemaOf(copyOf(format))).toEqual(schemaOf(join(tempDir(), 'new')));
});

test('format 1 keeps its captures, its revisits, its queue and its settings', async () => {
  const dir = copyOf('format-1');
  const captures = capturesIn(dir).map(({ run, url, payloadId }) => [
    run,
    url.slice(ORIGIN.length),
    payloadId !== null,
  ]);
  expect(captures).toEqual([
    ...['/robots.txt', '/', '/old', '/later', '/new'].map((path) => [1, path, false]),
    ...['/robots.txt', '/'].map((path) => [2, path, true]),
  ]);
  expect((await cli('cat', dir, `${ORIGIN}/`)).stdout).toBe(page('Home', '/old', '/private', '/closed', '/later'));
  expect((await cli('verify', dir)).code).toBe(0);

  const opened = testEngine();
  await opened.engine.request('open', { dir });
  expect(await opened.engine.request('summary', {})).toMatchObject({
    run: 2,
    endReason: 'max-pages',
    saved: 1,
    queued: 2,
  });
  expect(Object.values(await reasons(opened, 'skipped'))).toEqual([
    'Excluded by /private',
    'robots.txt says "Disallow: /closed"',
  ]);

  const { seeds, ...settings } = await readConfigFile(join(RELEASED, 'format-1', 'settings.yaml'));
  expect([seeds, settings.maxRate, settings.targets['site.localhost'].dailyBudget]).toEqual([
    [`${ORIGIN}/`],
    50,
    20_000,
  ]);
  expect((await opened.engine.request('snapshot', {})).config).toMatchObject(settings);
});
