import { findBrowser } from '../browser/find-browser.ts';
import { UsageError } from '../protocol/errors.ts';
import type { Config, TargetOverride } from '../protocol/settings.ts';
import { mergeConfig } from '../settings/resolve.ts';
import type { SecretValues } from '../settings/secrets.ts';
import { CLUB } from './sites/club.ts';
import { TRAILS_HOST } from './sites/trails.ts';

const PASSWORD_NAME = 'ANDANTE_PRACTICE_PASSWORD';
/** Every engine knows these, so that a demo can be resumed without asking. */
export const PRACTICE_SECRETS = { [PASSWORD_NAME]: CLUB.password };

/** The secrets that are the user's. Storing the demo's would ask for a keychain, or warn that there is none. */
export const withoutPractice = ({ [PASSWORD_NAME]: _practice, ...own }: SecretValues): SecretValues => own;

function hasBrowser(path: string | null): boolean {
  try {
    findBrowser(path);
    return true;
  } catch (error) {
    if (error instanceof UsageError) return false;
    throw error;
  }
}

/** What the practice web needs, under what the user chose. Without a browser, the audit tells what was missed. */
export function withPracticeSettings(config: Config, port: number): Config {
  const { host, loginPath, user } = CLUB;
  const targets: Record<string, TargetOverride> = {
    [host]: { loginUrl: `http://${host}:${port}${loginPath}`, loginUser: user, loginPassword: `\${${PASSWORD_NAME}}` },
  };
  if (config.render === undefined && hasBrowser(config.browser ?? null)) targets[TRAILS_HOST] = { render: 'auto' };
  return mergeConfig({ targets }, config);
}
