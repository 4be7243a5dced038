import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { basename, join } from 'node:path';
import { gzipSync } from 'node:zlib';
import { describe, expect, test } from 'vitest';
import { ProgressLine } from '../../src/cli/run-crawl.ts';
import { isCollection } from '../../src/collection/collection.ts';
import { runSummarySchema } from '../../src/protocol/views.ts';
import { VERSION } from '../../src/system/process.ts';
import { cli, crawl, spawnCli, startCli, tempDir, until, warcsIn } from '../support/crawl.ts';
import { page, redirect, startSite, tree, typed } from '../support/site.ts';

const crawlInto = (dir: string, ...args: string[]) => cli('crawl', '--out', dir, '--preset=own-site', ...args);

describe('crawl and resume', () => {
  test('failed URLs are named, but the exit code is 0', async () => {
    const site = await startSite({ '/': page('Home', '/gone') });
    const { code, stdout } = await spawnCli(
      'crawl',
      site.origin,
      '--out',
      tempDir(),
      '--preset=own-site',
      '--contact',
      'https://example.org/bot',
    );
    expect(code).toBe(0);
    expect(stdout).toMatch(/1 page saved.*\/gone: .*404/s);
    const agents = new Set(site.hits.map(({ headers }) => headers['user-agent']));
    expect([...agents]).toEqual([`Andante/${VERSION} (+https://example.org/bot)`]);
  });

  test.each([
    ['is missing', {}, /404/],
    ['is forbidden', { '/robots.txt': typed('text/plain', 'User-agent: *\nDisallow: /') }, /robots\.txt/],
    ['redirects to nothing', { '/': redirect('/gone') }, /404/],
  ])('exit 1 when the only seed %s', async (_name, routes, reason) => {
    const { code, stdout, stderr } = await crawlInto(tempDir(), (await startSite(routes)).origin);
    expect([code, stdout, stderr]).toEqual([1, expect.stringMatching(reason), expect.stringContaining('No seed')]);
  });

  test.each([
    [[], /at least one URL/],
    [['ftp://localhost/'], /Only http and https/],
    [['http://me:secret@localhost/'], /user name or password/],
    [['localhost:1', '--max-pages=0'], /--max-pages must be more than 0/],
    [['localhost:1', '--rate=5', '--max-rate=1'], /--rate .* above --max-rate/],
    [['localhost:1', '--exclude=('], /not a regular expression/],
    [['localhost:1', '--max-page=3'], /--max-pages/],
    [['--seeds=no-such-file'], /no such file/],
  ])('exit 2 for %j, with nothing made', async (args, message) => {
    const dir = join(tempDir(), 'out');
    const { code, stdout, stderr } = await crawlInto(dir, ...args);
    expect([code, stdout, existsSync(dir)]).toEqual([2, '', false]);
    expect(stderr).toMatch(message);
    expect(stderr).not.toContain('secret');
  });

  test('a limit is raised by resume, and --json prints the summary alone', async () => {
    const [site, dir] = [await startSite(tree(10)), tempDir()];
    expect((await crawlInto(dir, `${site.origin}/0`, '--max-pages=3')).stdout).toContain('andante resume');
    const { code, stdout } = await cli('resume', dir, '--max-pages=7', '--json');
    expect(runSummarySchema.parse(JSON.parse(stdout))).toMatchObject({ saved: 7, endReason: 'max-pages', run: 1 });
    expect([code, site.paths().length]).toEqual([0, 7]);
  });

  test.skipIf(process.platform === 'win32')('Ctrl-C stops cleanly, even with a request that hangs', async () => {
    const [pages, dir] = [tree(7), tempDir()];
    let hangs = true;
    const site = await startSite((path) => (path === '/2' && hangs ? null : pages(path)));
    const { child, result } = startCli('crawl', `${site.origin}/0`, '--out', dir, '--preset=own-site');
    await until(() => site.paths().length === 5);
    child.kill('SIGINT');
    expect(await result).toMatchObject({ code: 130, stdout: expect.stringContaining('andante resume') });
    expect(warcsIn(dir)).toEqual([expect.stringMatching(/\.warc\.gz$/)]);
    hangs = false;
    expect(JSON.parse((await cli('resume', dir, '--json')).stdout).saved).toBe(7);
    expect(site.paths()).toHaveLength(8);
  });

  test.skipIf(process.platform === 'win32')('Ctrl-C while seeds are being queued stops after the last', async () => {
    const [site, dir] = [await startSite({ '/first': page('First'), '/last': page('Last') }), tempDir()];
    const { child, result } = startCli('crawl', '--seeds=-', '--out', dir, '--preset=own-site');
    let said = '';
    child.stderr.on('data', (chunk) => (said += chunk));
    // A list is read a megabyte at a time, and the run is made once the first has come.
    child.stdin.write(`${site.origin}/first\n${`# ${'-'.repeat(1000)}\n`.repeat(1100)}`);
    await until(() => isCollection(dir));
    child.kill('SIGINT');
    await until(() => said.includes('Stopping'));
    expect(said).toContain('Stopping once the seeds are queued');
    child.stdin.end(`${site.origin}/last\n`);
    expect(await result).toMatchObject({ code: 130, stdout: expect.stringContaining('andante resume') });
    const resumed = await cli('resume', dir, '--json');
    expect([resumed.code, JSON.parse(resumed.stdout)]).toMatchObject([0, { saved: 2, run: 1 }]);
  });
});

describe('ls, cat and verify', () => {
  test('ls lists pages once, and with --json every capture', async () => {
    const site = await startSite({ '/': `${page('Home', '/gone')}<img src="/i">`, '/i': typed('image/png') });
    const { dir } = await crawl({ seeds: [site.origin] });
    await crawl({ seeds: [site.origin] }, { dir });
    expect((await cli('ls', dir)).stdout).toBe(`${site.origin}/\n`);
    const lines = (await cli('ls', dir, '--json')).stdout.trim().split('\n');
    expect(lines).toHaveLength(site.hits.length);
    expect(JSON.parse(lines[1] ?? '')).toMatchObject({
      url: `${site.origin}/`,
      status: 200,
      verdict: 'ok',
      mime: 'text/html',
      time: expect.stringMatching(/Z$/),
      file: basename(warcsIn(dir)[0] ?? ''),
      offset: expect.any(Number),
      length: expect.any(Number),
    });
  });

  test('cat prints the newest good capture, or the one asked for', async () => {
    const versions = ['First', 'Second'].map((title) => gzipSync(page(title)));
    const replies = versions.map((body) => ({ headers: { 'Content-Encoding': 'gzip' }, body }));
    const site = await startSite((path) => (path === '/' ? replies.shift() : undefined));
    const dir = tempDir();
    for (let run = 0; run < 3; run++) await crawl({ seeds: [site.origin] }, { dir });
    expect((await cli('cat', dir, `${site.origin}#top`)).stdout).toBe(page('Second'));
    expect((await cli('cat', dir, site.origin, '--at=2001', '--raw')).bytes).toEqual(versions[0]);
    expect(await cli('cat', dir, `${site.origin}/other`)).toMatchObject({ code: 1, stdout: '' });
  });

  test('verify names the file and offset of a flipped bit', async () => {
    const { dir, captures } = await crawl({ seeds: [(await startSite({ '/': page('Home') })).origin] });
    const [file = '', offset = 0] = [warcsIn(dir)[0], captures[1]?.offset];
    const bytes = readFileSync(file);
    bytes.writeUInt8(bytes.readUInt8(offset + 100) ^ 1, offset + 100);
    writeFileSync(file, bytes);
    const stdout = expect.stringContaining(`${basename(file)} at offset ${offset}:`);
    expect(await cli('verify', dir)).toMatchObject({ code: 1, stdout });
  });

  test.each(['ls', 'verify', 'resume'])('%s on a folder that is no collection is wrong usage', async (command) => {
    expect(await cli(command, tempDir())).toMatchObject({ code: 2, stderr: expect.stringContaining('collection') });
  });
});

test.each(['crawl', 'resume', 'seeds', 'ls', 'cat', 'verify'])('%s has help', async (command) => {
  expect(await cli(command, '--help')).toMatchObject({
    code: 0,
    stdout: expect.stringContaining(`andante ${command}`),
  });
});

test('seeds prints URLs on stdout and unusable lines on stderr', async () => {
  const file = join(tempDir(), 'seeds.txt');
  writeFileSync(file, 'example.org\r\nftp://example.org/\r\nlocalhost:8080\r\nhttps://example.org/#top\r\n');
  const stdout = 'https://example.org/\nhttp://localhost:8080/\n';
  expect(await cli('seeds', file)).toMatchObject({ code: 0, stdout, stderr: expect.stringContaining('line 2') });
});

describe('terminal escapes', () => {
  test("a site's are never printed", async () => {
    const site = await startSite({ '/robots.txt': typed('text/plain', 'User-agent: *\nDisallow: /\x1b[2J') });
    const { stdout, stderr } = await crawlInto(tempDir(), `${site.origin}/%1B[2J`);
    expect(stdout).toContain('robots.txt says');
    expect(stdout + stderr).not.toContain('\x1b');
  });

  test.each([true, false])('progress redraws itself only on a terminal: %s', async (isTTY) => {
    const { events } = await crawl({ seeds: [(await startSite({ '/': page('Home') })).origin] });
    let text = '';
    const write = (more: string) => {
      text += more;
    };
    const progress = new ProgressLine({ isTTY, write } as unknown as NodeJS.WriteStream);
    for (const event of events) if (event.type === 'update') progress.update(event.run, event.targets, []);
    progress.clear();
    expect(text.includes('\x1b[')).toBe(isTTY && process.env.TERM !== 'dumb');
  });
});
