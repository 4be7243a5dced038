import { execFile, spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { cpSync, mkdirSync, rmSync, statSync, symlinkSync, writeFileSync } from 'node:fs';
import { connect } from 'node:net';
import { dirname, join } from 'node:path';
import { promisify } from 'node:util';
import { expect, test } from 'vitest';
import { lockForWriting } from '../../src/collection/collection.ts';
import { socketAddress } from '../../src/engine/socket/address.ts';
import { endlessSite } from '../remote/support.ts';
import { CLI, cli, crawl, startCli, startCrawl, tempDir, testEngine, testWorkspace, until } from '../support/crawl.ts';
import { page, startSite, typed } from '../support/site.ts';

const status = async (dir: string) => JSON.parse((await cli('status', dir, '--json')).stdout);
/** As `andante crawl` makes its engine. */
const IN_A_TERMINAL = { unattended: true, isBrief: true };

test('a crawl at a long path is watched, retuned, paused, fed and stopped from outside', async () => {
  const [site, other] = [await endlessSite(), await startSite({ '/added': page('Added') })];
  const dir = join(tempDir(), 'long '.repeat(40).trim(), 'é'.repeat(100));
  const run = await startCrawl(
    { seeds: [`${site.origin}/0`], maxRate: 20, exclude: ['/no'] },
    { dir, ...IN_A_TERMINAL },
  );
  await until(() => site.paths().length > 1);
  expect(await status(dir)).toMatchObject({ state: 'crawling', targets: [{ name: '127.0.0.1', maxRate: 20 }] });
  expect((await cli('status', dir)).stdout).toMatch(/^Crawling at .*Target +Saved.*127\.0\.0\.1 /s);

  expect((await cli('set', dir, '--target', site.origin, '--max-rate', '7')).stdout).toContain('maxRate to 7 for 127');
  expect((await status(dir)).targets[0].maxRate).toBe(7);
  await cli('set', dir, '--max-rate', '15');
  expect((await status(dir)).targets[0].maxRate).toBe(15);
  expect((await cli('set', dir, '--rate', '18')).stderr).toContain('moves the ceiling from 15/s to 18/s');
  for (const [flags, cause] of [
    [['--target', 'typo.test', '--rate', '1'], 'typo.test is no target of this run. Its targets are 127.0.0.1'],
    [['--target', '127.0.0.1', '--duration', '9'], '--duration is for the whole run'],
    [['--max-rate', '-1'], '--max-rate'],
    [[], 'nothing to set'],
  ] as const)
    expect(await cli('set', dir, ...flags)).toMatchObject({ code: 2, stderr: expect.stringContaining(cause) });

  await cli('pause', dir);
  expect((await status(dir)).state).toBe('paused');
  expect((await cli('add', dir, `${other.origin}/added`)).stdout).toMatch(/^Added 1 URL. robots.txt is not read yet/);
  expect((await cli('why', dir, `${other.origin}/added`)).stdout).toMatch(/^It is (queued|waiting)/);
  expect(await cli('cat', dir, `${site.origin}/no`)).toMatchObject({
    code: 1,
    stderr: expect.stringMatching(/skipped.*\/no/),
  });
  expect(other.hits).toEqual([]);
  expect((await cli('resume', dir)).code).toBe(0);
  await until(() => other.paths().length > 0);

  // With its only target paused, a crawl in a terminal would end if it did not know that somebody is there.
  await cli('pause', dir, '--target', '127.0.0.1');
  await expect.poll(async () => (await status(dir)).inFlight, { timeout: 20_000 }).toBe(0);
  expect(await status(dir)).toMatchObject({ state: 'crawling', targets: [{ state: 'paused' }] });
  const before = site.paths().length;
  await cli('resume', dir, '--target', '127.0.0.1');
  await until(() => site.paths().length > before + 1);

  expect((await cli('stop', dir, '--wait')).stdout).toMatch(/^Stopped\./);
  const { saved } = await run.ended();
  expect(await status(dir)).toMatchObject({ state: 'ended', endReason: 'stopped', saved });
});

test('a stopped run is read, retuned and fed, and a dead socket is in nobody’s way', async () => {
  const site = await startSite({ '/': page('Home', '/gone'), '/later,(1))': page('Later') });
  const { dir, engine } = await crawl({ seeds: [site.origin] });
  await engine.request('close', {});
  if (process.platform !== 'win32') writeFileSync(socketAddress(dir) as string, '');
  const why = JSON.parse((await cli('why', dir, `${site.origin}/gone`, '--json')).stdout);
  expect(why).toMatchObject({ referrers: [`${site.origin}/`], capture: { status: 404 } });
  expect((await cli('set', dir, '--max-rate', '30')).stdout).toContain('when the run is resumed');
  expect((await cli('add', dir, `${site.origin}/later,(1))`)).stdout).toMatch(/^Added 1 URL\. No crawl is running/);
  expect(await status(dir)).toMatchObject({ state: 'ended', queued: 1, targets: [{ maxRate: 30 }] });
  expect([(await cli('pause', dir)).code, (await cli('stop', dir)).code]).toEqual([1, 0]);

  const unlock = lockForWriting(dir);
  expect(await cli('add', dir, site.origin).finally(unlock)).toMatchObject({
    code: 1,
    stderr: expect.stringContaining('takes no commands'),
  });
  const resumed = await cli('resume', dir, '--json');
  expect(JSON.parse(resumed.stdout).saved).toBe(2);
  expect(resumed.stderr).not.toContain('socket');
  for (const command of ['status', 'stop', 'pause']) expect((await cli(command, join(dir, 'none'))).code).toBe(2);
});

test.skipIf(process.platform === 'win32')(
  'the socket is private, and is found by a link but not from a copy',
  async () => {
    const [site, home] = [await endlessSite(), tempDir()];
    const { dir, engine } = await startCrawl({ seeds: [`${site.origin}/0`], maxRate: 20 });
    await engine.request('pause', {});
    const address = socketAddress(dir) as string;
    expect([dirname(address), address].map((path) => statSync(path).mode & 0o777)).toEqual([0o700, 0o600]);

    const socket = connect(address).end(
      'nonsense\n{"id":1,"name":"close","input":{}}\n{"id":2,"name":"progress","input":{}}\n',
    );
    let text = '';
    await once(
      socket.setEncoding('utf8').on('data', (part) => (text += part)),
      'close',
    );
    const answers = text
      .trim()
      .split('\n')
      .map((line) => JSON.parse(line));
    expect(answers.sort((a, b) => (a.id ?? 0) - (b.id ?? 0))).toMatchObject([
      { error: expect.stringContaining('one line of JSON') },
      { error: expect.stringContaining('takes no "close"') },
      { result: { state: 'paused' } },
    ]);

    symlinkSync(dir, join(home, 'link'));
    expect((await status(join(home, 'link'))).state).toBe('paused');
    mkdirSync(join(home, 'copy'));
    cpSync(dir, join(home, 'copy'), { recursive: true, filter: (path) => !path.endsWith('-shm') });
    expect((await status(join(home, 'copy'))).state).toBe('ended');
    const copy = testEngine().engine;
    await copy.request('open', { dir: join(home, 'copy') });
    await copy.request('resume', {});
    await cli('stop', join(home, 'copy'), '--wait');
    expect([(await status(dir)).state, copy.isCrawling]).toEqual(['paused', false]);
  },
);

test.skipIf(spawnSync('unshare', ['--mount', 'true']).status !== 0)(
  'a command that sees another /tmp finds the crawl',
  async () => {
    const site = await endlessSite();
    const { dir } = await startCrawl({ seeds: [`${site.origin}/0`], maxRate: 5 });
    const hidden = dirname(socketAddress(dir) as string);
    const script = 'mount -t tmpfs -o mode=700 none "$0" && exec "$@"';
    await promisify(execFile)('unshare', ['--mount', 'sh', '-c', script, hidden, process.execPath, CLI, 'pause', dir]);
    expect((await status(dir)).state).toBe('paused');
  },
);

test.skipIf(process.platform === 'win32')(
  'a crawl that cannot be reached is not called interrupted until it is killed',
  async () => {
    const [site, dir] = [await endlessSite(), tempDir()];
    const { child } = startCli('crawl', `${site.origin}/0`, '--out', dir);
    await until(() => site.paths().length > 0);
    await cli('pause', dir);
    rmSync(socketAddress(dir) as string);
    expect(await status(dir)).toMatchObject({ state: 'locked', endReason: null });

    const session = testWorkspace().session();
    await session.request('open', { dir });
    expect(session.collection.shown.run).toMatchObject({ isLocked: true, endReason: null });
    child.kill('SIGKILL');
    await until(() => session.collection.shown.run?.endReason === 'crashed');
    expect(session.collection.shown.run?.isLocked).toBeUndefined();
  },
);

test('what is printed after a limit, and for many forbidden seeds, is true', async () => {
  const site = await startSite((path) =>
    path === '/robots.txt' ? typed('text/plain', 'User-agent: *\nDisallow: /no') : page(path, '/a', '/b'),
  );
  const dir = join(tempDir(), 'site');
  const forbidden = Array.from({ length: 120 }, (_, index) => `${site.origin}/no/${index}`);
  const flags = ['--out', dir, '--preset', 'own-site', '--max-pages', '1'];
  expect((await cli('crawl', ...forbidden, site.origin, ...flags)).stdout).toContain('and many more');
  expect((await cli('status', dir)).stdout).toMatch(/To continue: andante resume .* --max-pages N\n/);
});
