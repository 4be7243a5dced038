import { statSync } from 'node:fs';
import { basename, dirname, resolve } from 'node:path';
import * as z from 'zod';
import { messageOf, UsageError } from '../protocol/errors.ts';
import { isRecord } from '../protocol/patch.ts';
import { type Config, thousandsDoubt } from '../protocol/settings.ts';
import { configSchema, proxySchema } from '../protocol/settings-schema.ts';
import { writeSharedText } from '../system/files.ts';
import { lazyRequire } from '../system/process.ts';
import { checkConfig } from './check-config.ts';
import { splitSecrets } from './secrets.ts';
import { readUserFile } from './text-file.ts';

const yaml = lazyRequire<typeof import('yaml')>('yaml');

const FORMAT_VERSION = 1;
const JSON_STRING_OR_COMMENT = /"(?:[^"\\\n]|\\.)*"|(?<!:)\/\/.*|\/\*[\s\S]*?\*\//g;
const LIST_KEYS = ['seeds', 'include', 'exclude', 'proxies'];

/** Text that is copied from a web page brings its code fence along, and no-break spaces in its layout. */
function withoutPasteMarks(text: string): string {
  return text.replace(/^```\w*$/gm, '').replace(/^[ \u00a0-]+|:\u00a0+/gm, (gap) => gap.replaceAll('\u00a0', ' '));
}

/** JSON is read as YAML too, which also forgives its comments and trailing commas. */
function parseYaml(text: string): unknown {
  // Strings are matched only so that they are kept. Line breaks stay, for the line numbers in errors.
  const uncommented = text.replace(JSON_STRING_OR_COMMENT, (found) =>
    found[0] === '"' ? found : found.replace(/.+/g, ''),
  );
  const source = /^\s*\{\s*["}]/.test(uncommented) ? uncommented.replace(/^[ \t]+/gm, ' ') : text;
  const document = yaml().parseDocument(source, { merge: true });
  const [error] = document.errors;
  if (!error) {
    yaml().visit(document, {
      Pair(_, { key, value }) {
        if (!yaml().isScalar(value) || typeof value.value !== 'number') return;
        const doubt = thousandsDoubt(String(key), value.source ?? '');
        if (doubt)
          throw new UsageError(`Line ${source.slice(0, value.range?.[0]).split('\n').length}, ${key}: ${doubt}`);
      },
    });
    return document.toJS() ?? {};
  }
  const hints: Record<string, string> = {
    TAB_AS_INDENT: ' Indent with spaces.',
    BAD_DQ_ESCAPE: ' Write a backslash twice inside double quotes.',
    DUPLICATE_KEY: ' Keep one of the two.',
  };
  throw new UsageError(`${error.message.split('\n')[0]?.replace(/:$/, '')}.${hints[error.code] ?? ''}`);
}

export function parseConfig(text: string): Config {
  let parsed: unknown;
  try {
    parsed = parseYaml(withoutPasteMarks(text));
  } catch (error) {
    const hint =
      /^\s*\*\.\S+:/m.test(text) || /alias/i.test(messageOf(error)) ? '. Put a name that starts with * in quotes.' : '';
    throw new UsageError(hint ? messageOf(error).replace(/\.$/, '') + hint : messageOf(error));
  }
  if (!isRecord(parsed)) return checkConfig(parsed);
  const { $schema: _schema, version = FORMAT_VERSION, ...values } = parsed;
  if (!(Number(version) >= FORMAT_VERSION)) throw new UsageError(`version must be ${FORMAT_VERSION}, or left out.`);
  if (Number(version) > FORMAT_VERSION) {
    throw new UsageError(
      `It is settings format ${version}, and this Andante reads format ${FORMAT_VERSION}. Upgrade Andante.`,
    );
  }
  for (const key of LIST_KEYS) {
    if (typeof values[key] === 'string') values[key] = [values[key]];
    if (values[key] === null) values[key] = [];
  }
  if (values.targets === null) values.targets = {};
  return checkConfig(values);
}

/** A program's name as it means the same from any folder. A bare name that is no file in `from` is left for PATH. */
export function programPath(name: string, from = '.'): string {
  const path = resolve(from, name);
  return basename(name) !== name || statSync(path, { throwIfNoEntry: false })?.isFile() ? path : name;
}

export async function readConfigFile(path: string): Promise<Config> {
  const text = await readUserFile(path);
  try {
    const config = parseConfig(text);
    for (const override of Object.values(config.targets ?? {})) {
      if (override.cookiesFile) override.cookiesFile = resolve(dirname(path), override.cookiesFile);
    }
    config.browser &&= programPath(config.browser, dirname(path));
    return config.caFile ? { ...config, caFile: resolve(dirname(path), config.caFile) } : config;
  } catch (error) {
    throw new UsageError(`${path}: ${messageOf(error)}`);
  }
}

/** Secrets are written by name only, since a settings file gets shared. */
export async function writeConfigFile(path: string, config: Config): Promise<void> {
  const values = { version: FORMAT_VERSION, ...splitSecrets(config).config };
  await writeSharedText(
    path,
    /\.json$/i.test(path) ? `${JSON.stringify(values, null, 2)}\n` : yaml().stringify(values),
  );
}

export function configJsonSchema(): object {
  const fileSchema = configSchema.extend({
    proxies: z
      .array(z.union([z.string().min(1), proxySchema]))
      .describe(configSchema.shape.proxies.unwrap().description ?? '')
      .optional(),
    $schema: z.string().optional(),
    version: z.literal(FORMAT_VERSION).optional(),
  });
  return { ...z.toJSONSchema(fileSchema), title: 'Andante settings' };
}
