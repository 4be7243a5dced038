import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { expect, test } from 'vitest';
import { ROOT } from '../scripts/bundles.ts';
import { settingsSchemaText, withSettingsTable } from '../scripts/settings-table.ts';
import { parseConfig } from '../src/settings/config-file.ts';

const read = (path: string) => readFileSync(join(ROOT, path), 'utf8').replaceAll('\r\n', '\n');
const pages = [
  'README.md',
  ...readdirSync(join(ROOT, 'docs'))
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
