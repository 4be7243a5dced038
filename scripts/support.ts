import { spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { type AddressInfo, createServer } from 'node:net';

/** A loopback port that was free a moment ago, for a program that cannot pick one by itself. */
export async function freePort(): Promise<number> {
  const server = createServer();
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const { port } = server.address() as AddressInfo;
  await new Promise((closed) => server.close(closed));
  return port;
}

/** A virtual display keeps windows off the user's screen, and gives them a known size. */
export function onVirtualDisplay(command: string[], size = '1440x960'): [program: string, args: string[]] {
  return ['xvfb-run', ['--auto-servernum', `--server-args=-screen 0 ${size}x24`, ...command]];
}

/** Runs this script again on a virtual display, and exits as that does. */
export function restartOnVirtualDisplay(size?: string, env = process.env): never {
  const again = [process.execPath, ...process.execArgv, ...process.argv.slice(1)];
  process.exit(spawnSync(...onVirtualDisplay(again, size), { stdio: 'inherit', env }).status ?? 1);
}
