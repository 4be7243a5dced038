// Rewrites the JSON Schema and the table of keys in docs/settings.md from the schema that the code uses.
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { ROOT } from './bundles.ts';
import { settingsSchemaText, withSettingsTable } from './settings-table.ts';

const page = join(ROOT, 'docs', 'settings.md');
writeFileSync(join(ROOT, 'docs', 'settings.schema.json'), settingsSchemaText());
writeFileSync(page, withSettingsTable(readFileSync(page, 'utf8')));
