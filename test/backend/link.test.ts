import { connect, createServer } from 'node:net';
import { createSecureContext, createServer as createTlsServer } from 'node:tls';
import { Redis } from 'ioredis';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { RedisConnection } from '../../src/backend/redis/connection.ts';
import { Script } from '../../src/backend/redis/script.ts';
import { hasProgram } from '../../src/system/system-packages.ts';
import { spawnCli } from '../support/crawl.ts';
import { has } from '../support/needs.ts';
import { loopbackCertificate } from '../support/proxies.ts';
import { hasRedis, startRedis } from '../support/redis.ts';
import { listen } from '../support/site.ts';

const portOf = (url: string) => Number(new URL(url).port);

function forward(socket: NodeJS.ReadWriteStream, url: string) {
  const server = connect(portOf(url), '127.0.0.1').on('error', () => socket.end());
  socket
    .on('error', () => server.end())
    .pipe(server)
    .pipe(socket);
}

describe.runIf(hasRedis())('the link to Redis', () => {
  test('leaves a server that a failover has demoted', async () => {
    const [demoted, promoted] = [await startRedis(), await startRedis()];
    let primary = demoted;
    const name = await listen(createServer((socket) => forward(socket, primary.url)));
    const link = await RedisConnection.open(`redis://127.0.0.1:${name.port}`);
    const admin = new Redis(demoted.url);
    onTestFinished(() => link.close());
    onTestFinished(() => admin.disconnect());
    const count = () => link.run(new Script(`return {redis.call('INCR', 'count')}`), {});
    expect(await count()).toEqual([1]);

    await admin.replicaof('127.0.0.1', portOf(promoted.url));
    primary = promoted;
    await expect(count()).rejects.toThrow('READONLY');
    expect(await vi.waitFor(count, { timeout: 15_000 })).toEqual([1]);
  });

  test.runIf(has('openssl', hasProgram('openssl')))('names its host in the TLS handshake', async () => {
    const [redis, { caFile, pem }] = [await startRedis(), loopbackCertificate()];
    // As at a hosting service, there is no certificate for a client that names no host.
    const front = createTlsServer(
      { SNICallback: (host, use) => use(null, createSecureContext(host === 'localhost' ? pem : {})) },
      (socket) => forward(socket, redis.url),
    );
    const { port } = await listen(front);
    vi.stubEnv('NODE_EXTRA_CA_CERTS', caFile);
    onTestFinished(() => void vi.unstubAllEnvs());
    const url = `rediss://localhost:${port}`;
    expect(await spawnCli('fleet', '--redis', url)).toMatchObject({ code: 0 });
  });
});
