// A user on a system that denies user namespaces. Only root can set it up, and nothing outside it changes.
import { execFileSync, spawn } from 'node:child_process';
import { chownSync, copyFileSync, mkdtempSync, readlinkSync, renameSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { NOBODY } from '../../scripts/support.ts';
import { until } from '../support/crawl.ts';
import { follow } from './support.ts';

// Both settings are the new namespaces' own. AppArmor's is only a file, from which Andante words its advice.
const INSIDE = `echo 0 > /proc/sys/user/max_user_namespaces &&
  mount -t tmpfs none /proc/sys/kernel && echo 1 > /proc/sys/kernel/apparmor_restrict_unprivileged_userns &&
  exec setpriv --reuid=${NOBODY} --regid=${NOBODY} --clear-groups xvfb-run --auto-servernum "$@"`;

export async function startWithoutNamespaces(parent: string, command: string[], env: NodeJS.ProcessEnv) {
  const home = mkdtempSync(join(parent, 'home-'));
  chownSync(home, NOBODY, NOBODY);
  const PATH = process.env.PATH.split(':').filter((dir) => !dir.startsWith('/root/'));
  // The second shell starts once the ids are mapped, and so is root in the namespace.
  const shells = ['sh', '-c', 'read mapped && exec sh -c "$0" sh "$@"', INSIDE];
  const child = spawn('unshare', ['--user', '--mount', ...shells, ...command], {
    cwd: home,
    detached: true,
    env: { PATH: PATH.join(':'), HOME: home, TMPDIR: home, ...env },
  });
  await until(() => readlinkSync(`/proc/${child.pid}/ns/user`) !== readlinkSync('/proc/self/ns/user'));
  for (const map of ['uid_map', 'gid_map']) writeFileSync(`/proc/${child.pid}/${map}`, '0 0 65536');
  child.stdin.end('\n');
  // xvfb-run passes no signal on.
  return follow(child, (signal) => process.kill(-child.pid, signal));
}

/** Runs the command that Andante printed, as sudo would. */
export function applyFix(output: string, electronDir: string) {
  const helper = join(electronDir, 'chrome-sandbox');
  // It may be a hard link to the one in the cache.
  copyFileSync(helper, `${helper}.copy`);
  renameSync(`${helper}.copy`, helper);
  const [fix] = /sudo chown .*/.exec(output);
  if (!fix.includes(helper)) throw new Error(`The fix is for another file: ${fix}`);
  execFileSync('sh', ['-c', fix.replaceAll('sudo ', '')]);
}
