// biome-ignore-all lint/suspicious/noTemplateCurlyInString: that is how a config names a secret
import fc from 'fast-check';
import { expect, test } from 'vitest';
import type { Config } from '../../src/protocol/settings.ts';
import { parseConfig } from '../../src/settings/config-file.ts';
import { parseCookiesFile } from '../../src/settings/cookies-file.ts';
import { environmentProxies } from '../../src/settings/proxy-environment.ts';
import { readProxies } from '../../src/settings/proxy-list.ts';
import { Secrets, splitSecrets } from '../../src/settings/secrets.ts';

test.each([
  ['10.0.0.1:8080', { url: 'http://10.0.0.1:8080' }],
  ['HTTPS://Gate.example/', { url: 'https://gate.example:443' }],
  ['socks5h://me:pw@[::1]:1080', { url: 'socks5://me:pw@[::1]:1080' }],
  ['me:p@ss:w/rd#1@gate.example:80', { url: 'http://me:p%40ss%3Aw%2Frd%231@gate.example:80' }],
  ['http://me:p%40ss@gate.example:80', { url: 'http://me:p%40ss@gate.example:80' }],
  ['http://me:100%@gate.example:80', { url: 'http://me:100%25@gate.example:80' }],
  ['me:1234@gate.example:80', { url: 'http://me:1234@gate.example:80' }],
  ['gate.example:80:me:p@ss:1,x', { url: 'http://me:p%40ss%3A1%2Cx@gate.example:80' }],
  ['gate.example:80:me:p@ss', { url: 'http://me:p%40ss@gate.example:80' }],
  ['gate.example:80:me@mail.example:pw', { url: 'http://me%40mail.example:pw@gate.example:80' }],
  ['socks5://gate.example:80:me:pw', { url: 'socks5://me:pw@gate.example:80' }],
  ['gate.example:80@me:pw', { url: 'http://me:pw@gate.example:80' }],
  ['me:pw:gate.example:80', { url: 'http://me:pw@gate.example:80' }],
  ['\uFEFF "gate.example:80", # spare\r', { url: 'http://gate.example:80' }],
  ['gate.example:80,DE', { url: 'http://gate.example:80', country: 'DE' }],
  [
    'me-{country}:${PW}@gate.example:80 label="Paris 1" country=fr price=2.5',
    { url: 'http://me-{country}:${PW}@gate.example:80', label: 'Paris 1', country: 'fr', pricePerGb: 2.5 },
  ],
  [
    'Our proxies\nIP;Port;Username;Password;Country\n10.0.0.1;80;me;"a;""b%41";de',
    { url: 'http://me:a%3B%22b%2541@10.0.0.1:80', country: 'de' },
  ],
  ['IP,Port,Proxy Username,Proxy Password,Proxy Type\n10.0.0.1,80,me,pw,SOCKS5', { url: 'socks5://me:pw@10.0.0.1:80' }],
  ['sep=;\nType;Protocol;Host;Port\nresidential;https;a.example:80;80', { url: 'https://a.example:80' }],
  [
    'name,host,port,pwd\n#1,a.example,80," p "\n# 2,b.example,80,p',
    { url: 'http://:%20p%20@a.example:80', label: '#1' },
  ],
  ['| Host | Port |\n|---|---|\n| a.example | 80 |', { url: 'http://a.example:80' }],
  ['host;port;price\na.example;80;4,5', { url: 'http://a.example:80', pricePerGb: 4.5 }],
  ['Proxy\na.example:80:me:p,w de', { url: 'http://me:p%2Cw@a.example:80', country: 'de' }],
  ['a.example:80:me:p,host', { url: 'http://me:p%2Chost@a.example:80' }],
  ['# proxy\n# host,port\na.example:80', { url: 'http://a.example:80' }],
])('%j is read', (line, proxy) => {
  expect(readProxies(`# ours\r\n\r\n${line}`)).toEqual({ proxies: [proxy], problems: [] });
});

test('a line that cannot be read is named by its number and never quoted', () => {
  const lines = [
    'socks4://me:hunter2@a.example:1',
    'me:hunter2',
    'a.example:99999:me:hunter2',
    'a.example:80 me hunter2',
    'me-{country}:hunter2@a.example:1',
  ];
  const read = readProxies(lines.join('\n'));
  expect([read.proxies, read.problems.map(({ line }) => line)]).toEqual([[], [1, 2, 3, 4, 5]]);
  expect(JSON.stringify(read)).not.toContain('hunter2');
});

test.each([
  ['host,port,user,Zone secret\na.example,80,me,hunter2', 1, /Column 4 may be the password/],
  ['host,HTTP port,SOCKS5 port\na.example,80,1080', 1, /Column 2 may be the port/],
  ['host,port,user,password\na.example,80,me,hunter2,x', 2, /more cells.*quotes/],
  ['host,port,password\na.example,80,"a\nb"', 2, /line break/],
])('the table %j is not read in part', (text, line, reason) => {
  expect(readProxies(text)).toEqual({ proxies: [], problems: [{ line, reason: expect.stringMatching(reason) }] });
});

test('a settings file takes proxies as text or as objects, and its errors echo no secret', () => {
  const { proxies } = parseConfig('proxies:\n  - a.example:1:me:pw de\n  - { url: "b.example:2", label: b }');
  expect(proxies).toEqual([
    { url: 'http://me:pw@a.example:1', country: 'de' },
    { url: 'http://b.example:2', label: 'b' },
  ]);
  for (const text of [
    'proxies: {url: "me:hunter2@a:1"}',
    'redis: [hunter2]',
    'targets: {a.example: {headers: ["Cookie: hunter2"]}}',
    'targets: {a.example: {headers: {Cookie: "hunter2\\nX: y"}}}',
  ]) {
    expect(() => parseConfig(text)).toThrow(/^(?!.*hunter2).*must be/s);
  }
});

test.each([
  [{ HTTPS_PROXY: 's.example:1', http_proxy: 'h.example:1' }, 'https://example.org/', ['s']],
  [{ HTTPS_PROXY: 's.example:1', http_proxy: 'h.example:1' }, 'http://example.org/', ['h']],
  [{ ALL_PROXY: 'a.example:1' }, 'http://127.0.0.1:8000/', []],
  [{ ALL_PROXY: 'a.example:1', no_proxy: 'x.example, .example.org' }, 'http://www.example.org/', []],
  [{ ALL_PROXY: 'a.example:1', NO_PROXY: 'ample.org' }, 'http://example.org/', ['a']],
  [{ ALL_PROXY: 'a.example:1', NO_PROXY: '10.0.0.0/8' }, 'http://10.1.2.3/', []],
  [
    { ANDANTE_PROXIES: 'a.example:1 country=de,http://b.example:1 c.example:1', NO_PROXY: '*' },
    'http://localhost/',
    ['a', 'b', 'c'],
  ],
])('the environment %j gives %s the exits %j', (variables, seed, hosts) => {
  expect(environmentProxies(variables, [seed]).map(({ url }) => url)).toEqual(
    hosts.map((host) => `http://${host}.example:1`),
  );
});

test('any password is taken out, and comes back in a URL that parses', () => {
  fc.assert(
    fc.property(fc.string({ minLength: 1, unit: 'grapheme' }), (password) => {
      const secrets = new Secrets({});
      const config = secrets.extract({ redis: `redis://me:${encodeURIComponent(password)}@db.example:6379/1` });
      expect(config.redis).toBe('redis://me:${ANDANTE_REDIS_DB_EXAMPLE_6379}@db.example:6379/1');
      expect(decodeURIComponent(new URL(secrets.reveal(config.redis ?? '')).password)).toBe(password);
      expect(secrets.extract(config)).toEqual(config);
    }),
  );
});

test('secrets are found in a config that has not been checked, and none takes the name of another', () => {
  const proxies = [
    'a.example:1:me:one',
    { url: 'me:two@a.example:1' },
    { url: 'http://three:@a.example:1' },
    null,
    { url: 7 },
  ];
  const targets = { a: null, b: { headers: { 'X-Api-Key': 'four', Cookie: 5, Accept: 'text/html' } } };
  const { config, values } = splitSecrets({ proxies, targets, redis: 'redis://:fi/v#e@?@db:1' } as unknown as Config);
  expect(Object.values(values).sort()).toEqual(['fi/v#e@?', 'four', 'one', 'three', 'two']);
  expect(JSON.stringify(config)).not.toMatch(/one|two|three|four|fi\//);
  for (const odd of [null, [], 'text', { proxies: 1, targets: [], redis: {} }])
    expect(splitSecrets(odd as Config).config).toEqual(odd);
});

test('cookies.txt is read with tabs or spaces, and a bad line is named but not quoted', () => {
  const text =
    '# x\n#HttpOnly_.a.example\tTRUE\t/\tTRUE\t2000000000\tsid\ta b\nb.example:81  FALSE  /in  FALSE  0  empty\nc.example\tFALSE\t/\tFALSE\t\tk\tv';
  expect(parseCookiesFile(text)).toEqual([
    {
      domain: 'a.example',
      hostOnly: false,
      httpOnly: true,
      path: '/',
      secure: true,
      expiresAtMs: 2e12,
      key: 'sid',
      value: 'a b',
    },
    { domain: 'b.example', hostOnly: true, path: '/in', secure: false, expiresAtMs: null, key: 'empty', value: '' },
    { domain: 'c.example', hostOnly: true, path: '/', secure: false, expiresAtMs: null, key: 'k', value: 'v' },
  ]);
  expect(() => parseCookiesFile('\nsid=hunter2')).toThrow(/^Line 2 (?!.*hunter2)/);
});

test('a table keeps a password that has no user name', () => {
  expect(readProxies('host,port,password\na.example,8080,pw').proxies).toEqual([{ url: 'http://:pw@a.example:8080' }]);
});
