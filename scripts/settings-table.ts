import { defaultSettings } from '../src/protocol/settings.ts';
import { configSchema, targetOverrideSchema } from '../src/protocol/settings-schema.ts';
import { configJsonSchema } from '../src/settings/config-file.ts';

const HEAD = '| Key | Default | Per target | Meaning |\n|---|---|---|---|';

export function settingsSchemaText(): string {
  return `${JSON.stringify(configJsonSchema(), null, 2)}\n`;
}

/** The page with its table of keys, which is the last thing on it, made anew. */
export function withSettingsTable(page: string): string {
  const defaults: Record<string, unknown> = {
    paused: false,
    ignoreRobots: false,
    insecureTls: false,
    headers: {},
    publicHeaders: [],
    cookiesFile: null,
    loginUrl: null,
    loginUser: null,
    loginPassword: null,
    ...defaultSettings(),
  };
  const rows = Object.entries({ ...configSchema.shape, ...targetOverrideSchema.shape }).map(([key, schema]) => {
    const perTarget = key in targetOverrideSchema.shape ? (key in configSchema.shape ? 'also' : 'only') : '';
    const value = defaults[key] === null ? 'none' : `\`${JSON.stringify(defaults[key]).replaceAll('"', '')}\``;
    return `| \`${key}\` | ${value} | ${perTarget} | ${schema.unwrap().description} |`;
  });
  return `${page.slice(0, page.indexOf(HEAD))}${HEAD}\n${rows.join('\n')}\n`;
}
