// PowerShell drops the "--" of `npm start -- ARGS` where npm is a script. npm then keeps the flags for itself, as
// npm_config_ variables, and passes on their values. To run the rest would crawl with no limit, or prune for real.
import { spawnSync } from 'node:child_process';

const variableOf = (flag) => `npm_config_${flag.replace(/^--(no-)?/, '').replaceAll('-', '_')}`;

/** npm has settings of its own by some of these names, such as `proxy`, and exports those of an .npmrc too. */
function isNpmSetting(flag) {
  const { [variableOf(flag)]: value, ...env } = process.env;
  if (flag === '--user-agent') return value.startsWith('npm/');
  const command = `npm config get ${flag.replace(/^--(no-)?/, '')}`;
  const { stdout, stderr } = spawnSync(command, { env, shell: true, encoding: 'utf8' });
  // npm exports false as an empty string, and does not print a setting that holds a password.
  return stdout.trim() === (value || 'false') || stderr.includes('protected');
}

/** Exits with the usage error's code if npm has taken flags that the command has. */
export function refuseEatenFlags(cli, args) {
  // A flag that arrived came after a "--".
  if (args.some((arg) => arg.startsWith('--'))) return;
  const { stdout: help } = spawnSync(process.execPath, [cli, ...args, '--help'], { encoding: 'utf8' });
  const flags = new Set(help.match(/(?<=^ {2}(-\w, )?)--[a-z][\w-]*/gm));
  const eaten = [...flags].filter((flag) => variableOf(flag) in process.env && !isNpmSetting(flag));
  if (eaten.length === 0) return;
  console.error(
    `error: npm kept ${eaten.join(', ')} for itself, so nothing was run. The "--" after "npm start" is missing, ` +
      'or PowerShell dropped it. Write "node andante" in place of "npm start --": that works in every shell.',
  );
  process.exit(2);
}
