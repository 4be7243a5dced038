// Each folder in released/ was written by the release that brought its format in, and is never made again.
import { cpSync, readdirSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { Collection } from '../../src/collection/collection.ts';
import { Database } from '../../src/collection/database.ts';
import { readRequest } from '../../src/collection/read-request.ts';
import { readRendering, renderingOf } from '../../src/collection/renderings.ts';
import { MIGRATIONS } from '../../src/collection/schema.ts';
import { readConfigFile } from '../../src/settings/config-file.ts';
import { capturesIn, cli, reasons, tempDir, testEngine } from '../support/crawl.ts';
import { INLINE_ICON, page, startSite } from '../support/site.ts';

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
  const home = page('Home', '/old', '/private', '/closed', '/later').replace(INLINE_ICON, '');
  expect((await cli('cat', dir, `${ORIGIN}/`)).stdout).toBe(home);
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

test('a run of format 1 is resumed under its own rules, and the next run gets the new ones', async () => {
  const edits = Array.from({ length: 8 }, (_, id) => `/wiki?action=edit&id=${id}`);
  const site = await startSite((path) => {
    if (!edits.includes(path)) return page(path, '/about?utm_source=start', edits[0]);
    const next = edits[(edits.indexOf(path) + 1) % edits.length];
    return { headers: { 'X-Robots-Tag': 'noindex' }, body: page('Editor', next) };
  });
  const dir = copyOf('format-1');
  const opened = testEngine();
  const { engine, ended } = opened;
  await engine.request('open', { dir });
  // Nothing serves the sample's own site, so its queue makes way for another.
  await engine.request('editUrls', { action: 'remove', ids: (await opened.urls('queued')).map(({ id }) => id) });
  await engine.request('addUrls', { text: site.origin });
  await engine.request('resume', { config: { maxPages: null } });
  expect(await ended()).toMatchObject({ run: 2, endReason: 'done', failed: 0 });
  expect(site.paths().sort()).toEqual(['/', '/about?utm_source=start', ...edits].sort());

  site.hits.length = 0;
  await engine.request('start', { dir, config: { seeds: [site.origin], preset: 'own-site' } });
  expect(await ended()).toMatchObject({ run: 3, endReason: 'done', failed: 0 });
  expect(site.paths().filter((path) => path.startsWith('/about'))).toEqual(['/about']);
  expect(Object.values(await reasons(opened, 'skipped'))).toEqual([expect.stringMatching(/^Held: /)]);
  expect(site.paths()).not.toContain(edits.at(-1));
});

test('format 2 keeps its held family, its flags and its settings', async () => {
  const dir = copyOf('format-2');
  expect((await cli('verify', dir)).code).toBe(0);
  const collection = Collection.openForReading(dir);
  const flagged = collection.db.all('SELECT url, flag FROM urls WHERE flag IS NOT NULL');
  const runs = collection.db.all('SELECT rules_version FROM runs');
  collection.close();
  expect(flagged).toEqual([{ url: `${ORIGIN}/gone`, flag: 'soft-404' }]);
  expect(runs).toEqual([{ rules_version: 2 }]);

  const opened = testEngine();
  await opened.engine.request('open', { dir });
  expect(await opened.engine.request('families', { target: null, limit: 1 })).toMatchObject([
    {
      pattern: 'site.localhost:8641/wiki?action=edit&id=*',
      held: 9,
      reason: expect.stringContaining('not to be indexed'),
    },
  ]);
  expect((await reasons(opened, 'skipped'))['/wiki?action=edit&id=11']).toMatch(/^Held: /);

  const { seeds: _seeds, ...settings } = await readConfigFile(join(RELEASED, 'format-2', 'settings.yaml'));
  expect(settings.families).toEqual({ 'site.localhost:8641/drafts/*': 'hold' });
  expect((await opened.engine.request('snapshot', {})).config).toMatchObject(settings);
});

test('a POST that an older format had imported as "not the page" gets its method and its verdict', () => {
  const dir = copyOf('format-2');
  using old = new Database(join(dir, 'andante.sqlite'));
  const reason = 'Not the page itself: the answer to a request by POST.';
  old.run(`UPDATE captures SET verdict = 'suspect', reason = ? WHERE url = ?`, reason, `${ORIGIN}/`);
  expect(capturesIn(dir).filter(({ method }) => method !== 'GET')).toMatchObject([
    { url: `${ORIGIN}/`, method: 'POST', kind: 'requisite', verdict: 'ok', reason: null },
  ]);
});

test('format 3 keeps its rendered page, its route and its POST, and a reindex finds the same', async () => {
  const dir = copyOf('format-3');
  for (const command of ['verify', 'reindex']) {
    expect((await cli(command, dir)).code).toBe(0);
    using collection = Collection.openForReading(dir);
    const captures = capturesIn(dir);
    const rendered = captures.filter(({ domDigest }) => domDigest !== null);
    expect(rendered.map(({ url, title }) => [url, title])).toEqual([
      [`${ORIGIN}/`, 'Home'],
      [`${ORIGIN}/#/guide`, 'Guide'],
    ]);
    for (const { id, title } of rendered) {
      const row = renderingOf(collection.db, id);
      expect(String(await readRendering(dir, row, 'dom'))).toContain(`<h1>${title}</h1>`);
      expect((await readRendering(dir, row, 'thumbnail'))?.toString('hex')).toMatch(/^ffd8ff/);
    }
    const post = captures.find(({ method }) => method === 'POST');
    expect(String((await readRequest(collection, post))?.body)).toBe('{"page":"home"}');
  }
  expect(await readConfigFile(join(RELEASED, 'format-3', 'settings.yaml'))).toMatchObject({ render: 'always' });
});
