import { mkdirSync, readdirSync, readFileSync, renameSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { Collection, DATABASE_NAME } from '../../src/collection/collection.ts';
import { Database } from '../../src/collection/database.ts';
import { formatVersion, MIGRATIONS, migrate } from '../../src/collection/schema.ts';
import { cli, crawl, tempDir } from '../support/crawl.ts';
import { page, startSite } from '../support/site.ts';

test('a newer format is refused and left untouched', () => {
  const dir = tempDir();
  const collection = Collection.openForWriting(dir, { create: true });
  collection.db.exec('PRAGMA user_version = 999');
  collection.close();
  const contents = () => readdirSync(dir).map((name) => [name, readFileSync(join(dir, name), 'base64')]);
  const before = contents();
  expect(() => Collection.openForWriting(dir, { create: true })).toThrow(/Upgrade Andante/);
  expect(() => Collection.openForReading(dir)).toThrow(/Upgrade Andante/);
  expect(contents()).toEqual(before);
});

test('each migration is applied whole or not at all', () => {
  const db = new Database(join(tempDir(), DATABASE_NAME));
  const steps = [...MIGRATIONS, 'CREATE TABLE a (x); INSERT INTO a VALUES (1)'];
  expect(() => migrate(db, [...steps, 'DELETE FROM a; NONSENSE'])).toThrow();
  expect([formatVersion(db), db.all('SELECT x FROM a').length]).toEqual([steps.length, 1]);
  migrate(db, [...steps, 'DELETE FROM a']);
  expect([formatVersion(db), db.all('SELECT x FROM a').length]).toEqual([steps.length + 1, 0]);
  db.close();
});

test("the user's own files in the folder are left alone", () => {
  const dir = tempDir();
  mkdirSync(join(dir, 'spool'));
  writeFileSync(join(dir, 'spool/letter'), 'mine');
  Collection.openForWriting(dir, { create: true }).close();
  expect(readFileSync(join(dir, 'spool/letter'), 'utf8')).toBe('mine');
});

test('a collection can be moved', async () => {
  const site = await startSite({ '/': page('Home') });
  const { dir, engine } = await crawl({ seeds: [site.origin] });
  await engine.request('close', {});
  const moved = join(tempDir(), 'né ? #1');
  renameSync(dir, moved);
  expect((await cli('cat', moved, site.origin)).stdout).toBe(page('Home'));
});
