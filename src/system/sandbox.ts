// Chromium's sandbox on Linux needs user namespaces, or else a helper that is setuid root.
import { spawnSync } from 'node:child_process';
import { existsSync, readFileSync, realpathSync } from 'node:fs';
import { dirname, isAbsolute, join } from 'node:path';
import { UsageError } from '../protocol/errors.ts';
import { quoted } from './process.ts';
import { isRoot } from './system-packages.ts';

/** The app exits at once with this. Chromium has set up its sandbox, or failed to, before any of the app runs. */
export const PROBE_SWITCH = '--andante-probe';

const APPARMOR_LIMIT = '/proc/sys/kernel/apparmor_restrict_unprivileged_userns';
const PROBE_MS = 20_000;
/** A failure is not remembered, since the user may mend it while a server runs. */
const sandboxed = new Set<string>();

/** Why Chromium is to run without its sandbox, or null. Only root, which it refuses one, goes without unasked. */
export function whyNoSandbox(): string | null {
  if (isRoot) return 'Andante runs as root';
  return process.env.ANDANTE_NO_SANDBOX === '1' ? 'ANDANTE_NO_SANDBOX is set' : null;
}

export const unsandboxedWarning = (reason: string): string =>
  `Sites' scripts run without Chromium's sandbox, because ${reason}.`;

/** Whether this is what a Chromium writes as it dies for want of a sandbox. */
export const lacksSandbox = (errorText: string): boolean =>
  /FATAL.*(sandbox|zygote_host|credentials\.cc)|Failed to move to new namespace/i.test(errorText);

/** Only the program itself can tell, since AppArmor grants namespaces by its path. */
export function canUseSandbox(electron: string): boolean {
  if (process.platform !== 'linux') return true;
  const { ELECTRON_RUN_AS_NODE: _asNode, ELECTRON_DISABLE_SANDBOX: _disabled, ...env } = process.env;
  // A bare Electron answers the first switch, and the packaged app the second.
  const { stderr } = spawnSync(electron, ['--version', PROBE_SWITCH], { encoding: 'utf8', env, timeout: PROBE_MS });
  return !lacksSandbox(stderr ?? '');
}

function helperFix(executable: string): string[] {
  const helper = join(dirname(executable), 'chrome-sandbox');
  // An AppImage is mounted read-only and nosuid, at a new path each time.
  if (process.env.APPIMAGE) return ['An AppImage cannot be given one. Install the deb, which sets the sandbox up.'];
  if (!isAbsolute(executable) || !existsSync(helper))
    return [
      "Install your system's helper for it (on Debian: sudo apt install chromium-sandbox), or Google Chrome's deb.",
    ];
  // Chromium splits the helper's path at spaces.
  if (/\s/.test(helper))
    return [
      `Its sandbox helper cannot run from a path with a space. Move ${quoted(dirname(helper))} to one without ` +
        '(for a fetched Electron, set XDG_CACHE_HOME), and start Andante again for the next step.',
    ];
  return [
    "To fix it, make Chromium's sandbox helper setuid root:",
    `  sudo chown root:root ${quoted(helper)} && sudo chmod 4755 ${quoted(helper)}`,
  ];
}

function appArmorFix(executable: string): string[] {
  // AppArmor would read these as a pattern.
  if (process.env.APPIMAGE || !isAbsolute(executable) || /["\\*?[\]{}^\n]/.test(executable)) return [];
  const name = `andante${executable.replace(/[^\w.]+/g, '-')}`;
  const profile = `abi <abi/4.0>, profile ${name} "${executable}" flags=(unconfined) { userns, }`;
  const file = `/etc/apparmor.d/${name}`;
  return [
    'Or let this one program create them:',
    `  echo ${quoted(profile)} | sudo tee ${file} && sudo apparmor_parser -r ${file}`,
  ];
}

/** What keeps this Chromium from its sandbox, and the commands that mend it. */
export function sandboxAdvice(program: string): string {
  const executable = isAbsolute(program) ? realpathSync(program) : program;
  const isAppArmor = existsSync(APPARMOR_LIMIT) && readFileSync(APPARMOR_LIMIT, 'utf8').trim() === '1';
  const cause = isAppArmor
    ? 'AppArmor keeps it from creating user namespaces, as it does by default from Ubuntu 24.04 on'
    : 'this system does not let it create user namespaces';
  return [
    `Chromium cannot start its sandbox, because ${cause}.`,
    ...helperFix(executable),
    ...(isAppArmor ? appArmorFix(executable) : []),
  ].join('\n');
}

export function sandboxError(program: string): UsageError {
  const lastResort =
    'With ANDANTE_NO_SANDBOX=1 it runs without one, and a page that exploits a browser bug could then reach your files.';
  return new UsageError(`${sandboxAdvice(program)}\n${lastResort}`);
}

/** Throws the advice if this Electron would die for want of a sandbox. */
export function requireSandbox(electron: string): void {
  if (whyNoSandbox() !== null || sandboxed.has(electron)) return;
  if (!canUseSandbox(electron)) throw sandboxError(electron);
  sandboxed.add(electron);
}
