import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { parseAddress } from '../../src/protocol/remote.ts';
import { servedEnvironment } from '../../src/remote/access.ts';
import { CLI, cli, tempDir, until } from '../support/crawl.ts';
import { kill } from '../support/programs.ts';
import { connectTo, endlessSite, newRoot, startServer, TOKEN } from './support.ts';

async function serving(args: string[], variables = {}) {
  const env = { ...process.env, DISPLAY: '', WAYLAND_DISPLAY: '', ANDANTE_HOME: newRoot(), ...variables };
  const child = spawn(process.execPath, [CLI, ...args], { env });
  onTestFinished(() => kill(child));
  const output = { stdout: '', stderr: '' };
  for (const name of ['stdout', 'stderr'] as const) child[name].on('data', (chunk) => (output[name] += chunk));
  await until(() => output.stdout.endsWith('\n') || child.exitCode !== null);
  expect(output.stdout, output.stderr).toMatch(/^http:\/\/127\.0\.0\.1:\d+\/\S*\n$/);
  const { base, token } = parseAddress(output.stdout);
  return { child, output, client: await connectTo(base, token ?? TOKEN) };
}

test('Ctrl-C leaves a served crawl resumable', async () => {
  const [site, root] = [await endlessSite(), newRoot()];
  const { child, client } = await serving(['serve', root, '--port', '0']);
  await client.request('start', { dir: 'news', config: { seeds: [`${site.origin}/0`], rate: 10 } });
  await until(() => site.paths().length > 2);
  child.kill('SIGINT');
  expect((await once(child, 'exit'))[0]).toBe(130);

  const again = await serving(['serve', join(root, 'news'), '--port', '0']);
  expect(again.client.events[0]).toMatchObject({ snapshot: { run: { endReason: 'stopped' } } });
  expect((await again.client.request('home', {})).recent).toMatchObject([{ name: 'news', state: 'Can be resumed' }]);
  const before = site.paths().length;
  await again.client.request('resume', {});
  await until(() => site.paths().length > before + 1);
  expect(site.paths().filter((path) => path === '/0')).toHaveLength(1);
});

test('a client can name ANDANTE_ variables as secrets, but not the token or any other', async () => {
  const site = await endlessSite();
  const variables = { ANDANTE_TOKEN: TOKEN, ANDANTE_KEY: 'meant', CLOUD_KEY: 'private' };
  const { client, output } = await serving(['serve', '--port', '0'], variables);
  expect(output.stdout + output.stderr).not.toContain(TOKEN);
  const startWith = (name: string) => {
    const targets = { '127.0.0.1': { headers: { Authorization: `\${${name}}` } } };
    return client.request('start', { dir: name, config: { seeds: [`${site.origin}/0`], targets } });
  };
  for (const name of ['ANDANTE_TOKEN', 'CLOUD_KEY']) await expect(startWith(name)).rejects.toThrow(name);
  await startWith('ANDANTE_KEY');
  await until(() => site.paths().length > 0);
  expect(site.hits.at(-1)?.headers.authorization).toBe('meant');
  const proxies = { https_proxy: 'a', HTTP_PROXY: 'b', ALL_PROXY: 'c', no_proxy: 'd' };
  expect(servedEnvironment({ ...proxies, HOME: '/' })).toEqual(proxies);
});

test.runIf(process.platform === 'linux')('with no display, "andante DIR --demo" serves the demo', async () => {
  const dir = join(newRoot(), 'practice');
  const { client, output } = await serving([dir, '--demo']);
  expect(output.stderr).toMatch(/^There is no display\. The monitor is served to a browser instead\./);
  expect(client.events[0]).toMatchObject({ snapshot: { collection: { dir }, run: { state: 'crawling' } } });
});

test.runIf(process.platform === 'linux')('with an Electron that cannot start, "andante" serves', async () => {
  const dist = tempDir();
  writeFileSync(join(dist, 'electron'), '#!/bin/sh\nexit 1\n', { mode: 0o755 });
  const { client, output } = await serving([], { DISPLAY: 'none', ELECTRON_OVERRIDE_DIST_PATH: dist });
  expect(output.stderr).toContain('Electron could not start.');
  expect(client.attachment.state).toBe('connected');
});

test('wrong usage is named, with exit 2', async () => {
  const { port, root, base } = await startServer();
  const cases = [
    [['serve', root, '--port', String(port)], 'the port is taken'],
    [['serve', root, '--port', '70000'], 'from 0 to 65535'],
    [['serve', root, '--token', 'short'], 'The token must be'],
    [['serve', root, '--name', 'news'], 'give both --redis URL and --name NAME'],
    [['serve', CLI], 'is a file'],
    [[base], 'To attach to a server'],
  ] as const;
  for (const [args, stderr] of cases)
    expect(await cli(...args)).toMatchObject({ code: 2, stderr: expect.stringContaining(stderr) });
});
