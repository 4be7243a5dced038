import { createServer } from 'node:https';
import { join } from 'node:path';
import { describe, expect, test, vi } from 'vitest';
import { Redactor } from '../../src/transport/redactor.ts';
import { capturesIn, cli, crawl, startCrawl, stored, tempDir } from '../support/crawl.ts';
import {
  ARTICLES,
  articlesIn,
  type ClubOptions,
  leaksIn,
  loginAt,
  PASSWORD,
  startClub,
  USER,
} from '../support/members.ts';
import { hasProxies, loopbackCertificate } from '../support/proxies.ts';
import { listen, page, redirect, startSite, toLoopback } from '../support/site.ts';

async function crawlClub(options: ClubOptions, config = {}, password = PASSWORD) {
  const club = await startClub(options);
  return { club, ...(await crawl({ seeds: [club.origin], ...loginAt(club.loginUrl, password), ...config })) };
}

describe('signing in by a form', () => {
  test('comes before the first page, is archived, and leaves no secret in the collection', async () => {
    const { club, dir, summary, captures } = await crawlClub({}, { concurrency: 1 });
    expect(club.hits.slice(0, 4).map(({ path }) => path)).toEqual(['/robots.txt', '/dver', '/dver', '/']);
    expect([club.tries, summary.findings, summary.failed]).toEqual([[PASSWORD], [], 0]);
    expect(await articlesIn(dir)).toEqual(ARTICLES);
    expect(captures).toHaveLength(club.hits.length);
    expect(await leaksIn(dir, club.secrets)).toEqual([]);
    // A link that holds the session works, though it is stored without.
    expect(captures.find(({ url }) => /badge\.png\?key=REDACTED/.test(url))?.status).toBe(200);
    expect((await stored(dir, '/a/3')).record.field('andante-redacted')).toBe('body');
    expect((await cli('verify', dir)).code).toBe(0);
  });

  test('takes the name and the password in two steps', async () => {
    const form = (token: string) =>
      `<form method=post action=/news><input name=email><button>Subscribe</button></form>
       <form method=post>${token}<input name=imya autocomplete=username><button>→</button></form>`;
    const { club, dir } = await crawlClub({ form });
    expect([club.tries, await articlesIn(dir)]).toEqual([[PASSWORD], ARTICLES]);
    expect(club.paths()).not.toContain('/news');
  });

  test.each<ClubOptions>([
    { closed: 'redirect', signOut: 'link' },
    { closed: 'teaser', signOut: 'link' },
    { closed: 'teaser', signOut: 'button' },
    { closed: 'teaser', signOut: 'none' },
    { closed: 'missing', signOut: 'link' },
    { closed: 'unauthorised', signOut: 'none' },
  ])('is done again after each lapse, and no page is missed: %j', async (options) => {
    const { club, dir, summary } = await crawlClub({ ...options, lasts: 5 }, { concurrency: 3, requisites: false });
    expect([summary.endReason, await articlesIn(dir)]).toEqual(['done', ARTICLES]);
    expect(club.tries.length).toBeLessThanOrEqual(6);
    expect(summary.findings.map(({ kind }) => kind)).not.toContain('login-wall');
    expect(await leaksIn(dir, club.secrets)).toEqual([]);
  });

  test('is not repeated for pages that are closed to the member', async () => {
    const { club, dir } = await crawlClub({ closed: 'unauthorised', barred: [1, 2, 3, 5, 8, 9] }, { concurrency: 1 });
    expect([club.tries.length, await articlesIn(dir)]).toEqual([1, [0, 4, 6, 7, 10, 11]]);
  });

  test.each([
    ['the form again', undefined],
    ['a 401', { status: 401 }],
    ['a notice', '<p>Wrong name or password. <a href="javascript:history.back()">Back</a>'],
    ['a redirect to the home page', redirect('/')],
  ])('tries a wrong password once, when the answer is %s', async (_, refusal) => {
    const { club, summary } = await crawlClub({ refusal }, {}, 'not-it-123');
    expect(club.tries).toEqual(['not-it-123']);
    expect(summary.parked[0]?.reason).toMatch(/^Signing in failed: the site did not accept the name and password/);
    expect(summary.findings.map(({ title }) => title)).toContain('Signing in to 127.0.0.1 failed');
  });

  test('on the command line, fails once for a password that has changed, and resumes with the new one', async () => {
    const [club, dir] = [await startClub(), join(tempDir(), 'club')];
    club.onArticle = (number) => {
      if (number !== 4 || club.password !== PASSWORD) return;
      club.password = 'the-next-1';
      club.lapse();
    };
    const flags = ['--preset', 'own-site', '--out', dir, '--login-url', club.loginUrl];
    expect((await cli('crawl', club.origin, ...flags)).stderr).toMatch(/needs --login-user/);
    flags.push('--login-user', USER);
    expect(await cli('crawl', club.origin, ...flags)).toMatchObject({
      code: 2,
      stderr: expect.stringMatching(/ANDANTE_LOGIN_PASSWORD/),
    });
    vi.stubEnv('ANDANTE_LOGIN_PASSWORD', PASSWORD);
    expect(await cli('crawl', club.origin, ...flags)).toMatchObject({
      code: 1,
      stderr: expect.stringMatching(/error: .*did not accept/),
    });
    expect(club.tries).toEqual([PASSWORD, PASSWORD]);
    vi.stubEnv('ANDANTE_LOGIN_PASSWORD', club.password);
    expect((await cli('resume', dir)).code).toBe(0);
    expect(await articlesIn(dir)).toEqual(ARTICLES);
    expect((await cli('crawl', '--out', dir)).code).toBe(0);
    expect(
      capturesIn(dir).filter(({ run, url, verdict }) => run === 2 && url.includes('/a/') && verdict === 'ok'),
    ).toHaveLength(12);
    expect(await leaksIn(dir, [...club.secrets, club.password])).toEqual([]);
  });

  test('goes on by itself once a refused password is corrected', async () => {
    const [club, other] = [await startClub(), await startSite(() => null)];
    const seeds = [club.origin, `http://other.test:${other.port}/`];
    const { engine, dir, decisions } = await startCrawl(
      { seeds, ...loginAt(club.loginUrl, 'not-it-123') },
      { lookup: toLoopback },
    );
    await expect.poll(async () => JSON.stringify(await decisions()), { timeout: 20_000 }).toMatch(/did not accept/);
    await engine.request('tune', { targets: ['127.0.0.1'], override: { loginPassword: PASSWORD } });
    await expect.poll(() => articlesIn(dir), { timeout: 20_000 }).toEqual(ARTICLES);
    other.close();
  });

  test('says so when the site wants a second factor', async () => {
    const refusal = '<form method=post><input name=c autocomplete=one-time-code></form><a href=/logout>Log out</a>';
    const { summary } = await crawlClub({ refusal }, {}, 'first-factor-1');
    expect(summary.parked[0]?.reason).toMatch(/second factor.*andante login/);
  });
});

describe('the password is not sent', () => {
  const form = (action: string) =>
    `<form method=post action="${action}"><input name=u><input type=password name=p></form>`;

  test.each(['action', 'redirect', '307'])('to another site, by a form’s %s', async (way) => {
    const methods: string[] = [];
    const other = await startSite((_, { method = '' }) => (methods.push(method) ? form('/in') : ''));
    const elsewhere = `http://other.test:${other.port}/in`;
    const site = await startSite((path, { method }) => {
      if (path !== '/login') return page('Home');
      if (way === 'redirect' || method === 'POST') return redirect(elsewhere, way === '307' ? 307 : 302);
      return form(way === 'action' ? elsewhere : '/login');
    });
    const config = { seeds: [site.origin], allowPrivate: true, ...loginAt(`${site.origin}/login`) };
    const { summary } = await crawl(config, { lookup: toLoopback });
    expect(summary.parked[0]?.reason).toMatch(/would go to another site, http:\/\/other\.test/);
    expect(methods).not.toContain('POST');
  });

  test.runIf(hasProxies)('from https down to http', async () => {
    const [plain, { caFile, pem }] = [await startSite({}), loopbackCertificate()];
    const { port } = await listen(createServer(pem, (_, response) => response.end(form(`${plain.origin}/in`))));
    const origin = `https://127.0.0.1:${port}`;
    const { summary } = await crawl({ seeds: [origin], caFile, ...loginAt(`${origin}/login`) });
    expect(summary.parked[0]?.reason).toMatch(/without encryption/);
    expect(plain.hits).toEqual([]);
  });
});

test('the redactor takes tokens, and leaves what only looks like one', () => {
  const redactor = new Redactor();
  redactor.addPassword('harbour');
  const kept = [
    '{"nextPageToken":"CAoQAA8f3k29dk3l","token":"4f8a9c0b1d2e3f4a"}',
    'const keys = { accessToken: "access_token", csrfToken: "X-CSRF-Token", refreshToken: "/api/v2/refresh" };',
    '<p>The harbour is closed.</p><a href="/w/0b9d6c1e-7a55-4c1b-9d0e-3f2a1b4c5d6e?code=DE12345678901">',
  ];
  redactor.learnHeaders([['Set-Cookie', 'workspace=0b9d6c1e-7a55-4c1b-9d0e-3f2a1b4c5d6e']], 'a');
  const secret = '<meta content="Zm9v/YmFy+MTIzNDU2==" name="csrf-token"><a href="?access_token=9f8e7d6c5b4a39281706">';
  for (const text of [...kept, secret]) redactor.learnText(text, 'a', false);
  expect(kept.map((text) => redactor.scrub(text))).toEqual(kept);
  const scrubbed = redactor.scrub(secret);
  expect(scrubbed).not.toMatch(/Zm9v|9f8e/);
  expect([redactor.reveal(scrubbed, 'a'), redactor.reveal(scrubbed, 'b')]).toEqual([secret, scrubbed]);
  expect(redactor.scrub('u=me&password=harbour')).toBe('u=me&password=REDACTED');
});

test('a key in a request is a token, unless a script file has it or it is new each time', () => {
  const redactor = new Redactor();
  redactor.learnScriptFile('const app={key:"pk_0f1e2d3c4b5a6978"}');
  const headers: [string, string][] = [
    ['X-Api-Key', 'pk_0f1e2d3c4b5a6978'],
    ['Idempotency-Key', '1a2b3c4d5e6f7a8b'],
    ['X-Sort-Key', 'name'],
    ['X-Requested-Key', '9f8e7d6c5b4a39281706'],
  ];
  redactor.learnKeys(headers, 'a');
  expect(headers.filter(([, value]) => redactor.scrub(value) !== value)).toEqual(headers.slice(-1));
});
