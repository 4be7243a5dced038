import { readdirSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:https';
import { join } from 'node:path';
import { gunzipSync } from 'node:zlib';
import { describe, expect, test, vi } from 'vitest';
import { open as openZip } from 'yauzl';
import { cli, crawl, tempDir } from '../support/crawl.ts';
import { hasProxies, loopbackCertificate, startTinyproxy } from '../support/proxies.ts';
import { listen, page, redirect, startSite, toLoopback, tree } from '../support/site.ts';

const readable = (name: string, bytes: Buffer) => (name.endsWith('.gz') ? gunzipSync(bytes) : bytes).toString('latin1');

function unzipped(path: string) {
  return new Promise<string>((resolve, reject) => {
    openZip(path, { lazyEntries: true }, (error, zip) => {
      if (error) return reject(error);
      let text = '';
      zip
        .on('end', () => resolve(text))
        .on('entry', (entry) => {
          zip.openReadStream(entry, async (_error, stream) => {
            text += readable(entry.fileName, Buffer.concat(await stream.toArray()));
            zip.readEntry();
          });
        });
      zip.readEntry();
    });
  });
}

function cookiesFile(...lines: string[]) {
  const path = join(tempDir(), 'cookies.txt');
  writeFileSync(path, `# Netscape HTTP Cookie File\n${lines.join('\n')}\n`);
  return path;
}

describe.runIf(hasProxies)('secrets', () => {
  test('none is anywhere in a collection, its report or its export, and resume asks for them', async () => {
    const secret = {
      proxy: 'proxy-pw-7f3a',
      file: 'file-cookie-91bc',
      cookie: 'typed-cookie-55de',
      token: 'token-c0ffee12',
      key: 'key-8badf00d',
    };
    const site = await startSite((path, { headers }) => ({
      body: tree(6)(path) ?? '',
      headers: { 'Set-Cookie': [`sid=${secret.file}`, `copy=${secret.cookie}`], 'X-Seen': headers.authorization ?? '' },
    }));
    const proxy = await startTinyproxy({ user: 'me', password: secret.proxy });
    const [work, file] = [tempDir(), cookiesFile(`127.0.0.1\tFALSE\t/\tFALSE\t0\tsid\t${secret.file}`)];
    const [dir, report, wacz] = ['crawl', 'report.html', 'all.wacz'].map((name) => join(work, name)) as [
      string,
      string,
      string,
    ];
    const headers = [
      `Authorization: Bearer ${secret.token}`,
      `X-Api-Key: ${secret.key}`,
      `Cookie: typed=${secret.cookie}`,
    ];
    const headerFlags = headers.flatMap((header) => ['--header', header]);
    const flags = [
      '--proxy',
      `${proxy.url} label=home country=de`,
      '--header',
      'Accept-Language: de',
      '--cookies-file',
      file,
    ];
    const outputs = [
      await cli(
        'crawl',
        `${site.origin}/0`,
        '--out',
        dir,
        '--preset',
        'own-site',
        '--max-pages',
        '2',
        ...flags,
        ...headerFlags,
      ),
    ];
    expect(outputs[0]?.stdout).toMatch(/home \(de\): 3 requests/);

    const hitsBefore = site.hits.length;
    const refused = await cli('resume', dir, '--max-pages', 'none');
    const variable = `ANDANTE_PROXY_127_0_0_1_${proxy.port}_ME`;
    expect(refused).toMatchObject({
      code: 2,
      stderr: expect.stringContaining(`${variable}: the password of proxy home`),
    });
    expect(refused.stderr).toContain('the Authorization header for 127.0.0.1');
    expect(site.hits).toHaveLength(hitsBefore);
    vi.stubEnv(variable, secret.proxy);
    outputs.push(refused, await cli('resume', dir, '--max-pages', 'none', '--json', ...headerFlags));
    vi.unstubAllEnvs();
    expect(JSON.parse(outputs[2]?.stdout ?? '')).toMatchObject({ saved: 6, exits: [{ label: 'home', requests: 7 }] });
    for (const { headers } of site.hits) {
      expect(headers).toMatchObject({
        'accept-language': 'de',
        authorization: `Bearer ${secret.token}`,
        'x-api-key': secret.key,
      });
      expect(headers.cookie).toMatch(new RegExp(`typed=${secret.cookie}.*sid=${secret.file}`));
      expect(headers.via).toContain('tinyproxy');
    }

    outputs.push(await cli('report', dir, report), await cli('export', dir, wacz), await cli('verify', dir));
    expect(outputs.slice(2).map(({ code, stderr }) => code && stderr)).toEqual([0, 0, 0, 0]);
    const files = readdirSync(work, { recursive: true, encoding: 'utf8' }).map((name) => join(work, name));
    const everything = [
      ...files.filter((path) => statSync(path).isFile()).map((path) => readable(path, readFileSync(path))),
      await unzipped(wacz),
      ...outputs.map(({ stdout, stderr }) => stdout + stderr),
    ].join('');
    for (const value of [...Object.values(secret), btoa(`me:${secret.proxy}`)])
      expect(everything.includes(value), value).toBe(false);
    expect(everything).toContain('Andante-Redacted: Proxy-Authorization, Authorization, X-Api-Key, Cookie\r\n');
    expect(everything).toContain('Andante-Redacted: Set-Cookie, X-Seen\r\n');
    expect(everything).toContain('Accept-Language: de\r\nAuthorization: [redacted]\r\n');
  });

  test('a credential does not follow a redirect from https to plain http', async () => {
    const [plain, { caFile, pem }] = [await startSite({ '/': page('Plain') }), loopbackCertificate()];
    const seen: unknown[] = [];
    const server = createServer(pem, ({ url, headers }, response) => {
      seen.push(headers.authorization);
      response.writeHead(url === '/' ? 302 : 404, { Location: `${plain.origin}/` }).end();
    });
    const targets = { '127.0.0.1': { headers: { Authorization: 'Bearer t', 'Accept-Language': 'de' } } };
    await crawl({ seeds: [`https://127.0.0.1:${(await listen(server)).port}/`], caFile, targets });
    expect(seen).toEqual(['Bearer t', 'Bearer t']);
    expect(plain.hits.map(({ headers }) => [headers.authorization, headers['accept-language']])).toEqual([
      [undefined, 'de'],
      [undefined, 'de'],
    ]);
  });
});

test('headers and cookies go to their own target only, also across redirects', async () => {
  const site = await startSite((path, { headers }) => {
    if (headers.host?.startsWith('b.')) return path === '/' ? page('Other') : undefined;
    const { status, headers: location } = redirect(`http://b.example.org:${site.port}${path}`);
    return { status, headers: { ...location, 'Set-Cookie': 'sid=mine; Domain=example.org' } };
  });
  const own = {
    headers: { 'Accept-Language': 'de', 'user-agent': 'Mine' },
    cookiesFile: cookiesFile(
      '#HttpOnly_.example.org\tTRUE\t/\tFALSE\t0\tsid\tmine',
      'example.net\tTRUE\t/\tFALSE\t0\tx\ty',
    ),
  };
  const config = {
    seeds: [`http://a.example.org:${site.port}/`],
    allowPrivate: true,
    targets: { 'a.example.org': own },
  };
  await crawl(config, { lookup: toLoopback });
  const sent = site.hits.map(({ host, headers }) =>
    [host[0], headers['accept-language'], headers.cookie, headers['user-agent'] === 'Mine'].join(),
  );
  expect(new Set(sent)).toEqual(new Set(['a,de,sid=mine,true', 'b,,,false']));
});

test.each([
  [['--proxy', 'ftp://me:hunter2@SITE'], 'Use http://, https:// or socks5://'],
  [['--proxies', 'http://me:hunter2@SITE'], 'Give a single proxy with --proxy'],
  [['--header', 'Bearer hunter2'], 'needs a name and a value'],
  [['--header', 'Host: hunter2'], 'Host cannot be set'],
  [['--header', 'Cookie: hunter2', 'http://SITE/'], 'Say which target'],
  [['--redis', 'http://:hunter2@SITE'], 'redis://host:6379'],
  [['--proxy', 'me:hunter2@SITE', '--max-spend', '5'], 'needs a price'],
  [['--cookies-file', 'absent.txt'], 'no such file'],
])('%j is refused without an echo', async (flags, advice) => {
  const site = await startSite({});
  const given = flags.map((flag) => flag.replace('SITE', `127.0.0.1:${site.port}`));
  const { code, stderr } = await cli(
    'crawl',
    `http://localhost:${site.port}/`,
    '--out',
    join(tempDir(), 'crawl'),
    ...given,
  );
  expect(site.connections).toBe(0);
  expect([code, stderr]).toEqual([2, expect.stringContaining(advice)]);
  expect(stderr).not.toContain('hunter2');
});
