import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { expect, test } from 'vitest';
import { ROOT } from '../../scripts/bundles.ts';
import { settingsSchemaText, withSettingsTable } from '../../scripts/settings-table.ts';
import { parseConfig } from '../../src/settings/config-file.ts';
import { missingFrom, wordsOf } from './guide.ts';

const read = (path: string) => readFileSync(join(ROOT, path), 'utf8').replaceAll('\r\n', '\n');
const pages = [
  'README.md',
  ...readdirSync(join(ROOT, 'docs'), { recursive: true, encoding: 'utf8' })
    .filter((name) => name.endsWith('.md'))
    .map((name) => `docs/${name}`),
];

test('the published schema and table of keys are current; "npm run docs" rewrites them', () => {
  expect(read('docs/settings.schema.json')).toBe(settingsSchemaText());
  expect(read('docs/settings.md')).toBe(withSettingsTable(read('docs/settings.md')));
});

test('the example settings file is valid', () => {
  const example = /```yaml\n([\s\S]*?)```/.exec(read('docs/settings.md'))?.[1] ?? '';
  expect(Object.keys(parseConfig(example).targets ?? {})).toHaveLength(2);
});

test.each(pages)('the links and source paths in %s lead somewhere', (page) => {
  const links = [...read(page).matchAll(/\]\((?!https?:|#)([^)#]+)/g)].map(([, path = '']) =>
    join(dirname(page), path),
  );
  const sources = [...read(page).matchAll(/`((?:src|electron|renderer|scripts|test)\/[\w./-]+)`/g)].map(
    ([, path = '']) => path,
  );
  expect([...links, ...sources].filter((path) => !existsSync(join(ROOT, path)))).toEqual([]);
});

test.each(pages)('the links to headings in %s lead to one', (page) => {
  const anchorsOf = (path: string) =>
    [...read(path).matchAll(/^#+ (.+)/gm)].map(([, title = '']) =>
      title
        .toLowerCase()
        .replace(/[^\w -]/g, '')
        .replaceAll(' ', '-'),
    );
  const broken = [...read(page).matchAll(/\]\((?!https?:)([^)#]*)#([^)]+)/g)].filter(
    ([, path, anchor = '']) => !anchorsOf(path ? join(dirname(page), path) : page).includes(anchor),
  );
  expect(broken.map(([link]) => link)).toEqual([]);
});

test('every picture is shown on some page', () => {
  const text = pages.map(read).join('');
  expect(readdirSync(join(ROOT, 'docs', 'images')).filter((name) => !text.includes(`images/${name}`))).toEqual([]);
});

test('a guide fails for output that has changed, and for a command that shells read differently', () => {
  expect(missingFrom('Done: 8 pages in 2 s.', ['Done: 8 pages in ….', 'Done: 9 pages in ….', 'Done'])).toHaveLength(2);
  for (const word of ['1,3', '@href', "'a b'", '"$HOME"', '>', '--'])
    expect(() => wordsOf(`andante diff ${word}`)).toThrow('would not paste');
});
