import { onTestFinished } from 'vitest';
import { freePort } from '../../scripts/support.ts';
import { RedisConnection } from '../../src/backend/redis/connection.ts';
import { hasProgram } from '../../src/system/system-packages.ts';
import { tempDir } from './crawl.ts';
import { has } from './needs.ts';
import { kill, startProgram } from './programs.ts';

/** Name `valkey-server` here to run the same tests against Valkey. */
const SERVER = process.env.ANDANTE_TEST_REDIS ?? 'redis-server';

export const hasRedis = () => has(SERVER, SERVER.includes('/') || hasProgram(SERVER));

/** A real server with persistence on, which lives until the test ends. */
export async function startRedis({ password = '' } = {}) {
  const [port, dir] = [await freePort(), tempDir()];
  const args = ['--bind', '127.0.0.1', '--port', `${port}`, '--dir', dir, '--appendonly', 'yes', '--save', ''];
  if (password) args.push('--requirepass', password);
  let { child } = await startProgram(SERVER, args, port);
  const url = `redis://${password && `:${encodeURIComponent(password)}@`}127.0.0.1:${port}`;
  return {
    url,
    dir,
    kill: () => kill(child),
    signal: (signal: NodeJS.Signals) => child.kill(signal),
    async restart() {
      ({ child } = await startProgram(SERVER, args, port));
    },
    async link() {
      const link = await RedisConnection.open(url);
      onTestFinished(() => link.close());
      return link;
    },
  };
}
