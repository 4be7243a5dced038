import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { Command } from 'commander';
import iconv from 'iconv-lite';
import { expect, test } from 'vitest';
import { addCrawlFlags, configFrom } from '../../src/cli/crawl-flags.ts';
import { INHERITED_KEYS, PACE_KEYS } from '../../src/protocol/settings.ts';
import { configSchema, targetOverrideSchema, tuningSchema } from '../../src/protocol/settings-schema.ts';
import { parseConfig, readConfigFile, writeConfigFile } from '../../src/settings/config-file.ts';
import { resolveSettings, targetSettings } from '../../src/settings/resolve.ts';
import { tempDir } from '../support/crawl.ts';

const CONFIG = { operator: 'Zoë', maxPages: 5, targets: { 'example.org': { maxRate: 0.5 } } };
const YAML = '# Weekly\noperator: Zoë\nmaxPages: 5\ntargets:\n  Example.ORG:\n    maxRate: 0.5\n';

function saved(content: string | Buffer) {
  const path = join(tempDir(), 'settings');
  writeFileSync(path, content);
  return path;
}

test.each([
  ['YAML', YAML],
  ['CRLF and a byte-order mark', `\uFEFF${YAML.replaceAll('\n', '\r\n')}`],
  ['UTF-16', iconv.encode(YAML, 'utf-16')],
  ['a version in quotes', `version: "1"\n${YAML}`],
  ['pasted from a web page', `\`\`\`yaml\n${YAML.replace(/(?<=[:\n ]) /g, '\u00a0')}\`\`\`\n`],
  ['document markers', `---\n${YAML}...\n`],
  ['JSON on one line', JSON.stringify({ $schema: 'schema.json', ...CONFIG })],
  ['JSON with tabs', JSON.stringify(CONFIG, null, '\t')],
  [
    'JSON with a comment line and a last comma',
    `// Weekly\n${JSON.stringify(CONFIG, null, 2).replace(/\n\}$/, ',\n}')}`,
  ],
  ['JSON with comments among its values', `/* Weekly */ ${JSON.stringify(CONFIG, null, 2).replace('5,', '5, // few')}`],
])('%s is read', async (_name, content) => {
  expect(await readConfigFile(saved(content))).toEqual(CONFIG);
});

test('a value that is not UTF-8 is named by its line', async () => {
  await expect(readConfigFile(saved(iconv.encode(YAML, 'windows-1252')))).rejects.toThrow(/Line 2.*as UTF-8/);
});

test('a point that may mark thousands is questioned in a flag, but not in a rate or a fraction', () => {
  const parse = (...flags: string[]) =>
    addCrawlFlags(new Command().exitOverride().configureOutput({ writeErr() {} }))
      .parse(flags, { from: 'user' })
      .opts();
  for (const flag of ['--max-pages', '--duration', '--warc-size'])
    expect(() => parse(flag, '10.000')).toThrow(/10 or 10000/);
  expect(parse('--max-rate', '1.500', '--warc-size', '1.500kB')).toMatchObject({ maxRate: 1.5, warcSize: 1500 });
  expect(parseConfig('maxRate: 1.500\nduration: 2.125')).toEqual({ maxRate: 1.5, duration: 2.125 });
});

test('what looks like a comment inside a JSON string is kept', () => {
  const config = { seeds: ['https://example.org/*/a'], exclude: ['/*"// x*/'] };
  expect(parseConfig(JSON.stringify(config))).toEqual(config);
});

test.each(['a.yaml', 'a.json'])('%s is read back as it was written', async (name) => {
  const path = join(tempDir(), name);
  await writeConfigFile(path, CONFIG);
  expect(await readConfigFile(path)).toEqual(CONFIG);
});

test.each([
  ['max_pages: 5', /"max_pages".*Did you mean "maxPages"/],
  ['rate: 0,5', /rate must be a number, with a point/],
  ['maxPages: "5"', /maxPages.*Remove the quotes/],
  ['scope: domian', /scope.*Did you mean "domain"/],
  ['ignoreRobots: true', /put it under targets/],
  ['targets:\n  a.test:\n    maxrate: 1', /"maxrate" in targets\.a\.test.*"maxRate"/],
  ['targets:\n  https://a.test/: {}', /must be a host name/],
  ['targets:\n  *.a.test: {}', /in quotes/],
  ['targets:\n\ta.test: {}', /line 2.*spaces/],
  ['rate: 1\nrate: 2', /line 2.*Keep one/],
  ['version: 2', /Upgrade/],
  ['version: "2"', /Upgrade/],
  ['version: one', /version must be 1/],
  ['rate: 1\nmaxPages: 10.000', /Line 2, maxPages.*10 or 10000/],
  ['{"targets": {"a.test": {"dailyBudget": 20.000}}}', /dailyBudget.*20 or 20000/],
  ['maxPages: 10,000', /thousands separator/],
])('%j is explained', (text, message) => {
  expect(() => parseConfig(text)).toThrow(message);
});

test('flags override the file, which overrides the preset', async () => {
  const config = saved(`preset: gentle\nconcurrency: 3\nrequisites: false\nseeds: b.test\n${YAML}`);
  const given = await configFrom(['a.test'], { config, maxPages: 9, requisites: true });
  const settings = resolveSettings(given.config);
  expect(settings).toMatchObject({ maxPages: 9, concurrency: 3, maxRate: 1, requisites: false });
  expect(settings.seeds).toHaveLength(2);
  expect(targetSettings(settings, 'example.org')).toMatchObject({ maxRate: 0.5, concurrency: 3 });
});

test('the lists of keys that load without zod agree with the schemas', () => {
  expect([...PACE_KEYS, 'paused']).toEqual(Object.keys(tuningSchema.shape));
  expect(INHERITED_KEYS).toEqual(Object.keys(targetOverrideSchema.shape).filter((key) => key in configSchema.shape));
});
