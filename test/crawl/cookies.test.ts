import { existsSync, readdirSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { beforeEach, describe, expect, test, vi } from 'vitest';
import type { Config } from '../../src/protocol/settings.ts';
import { crawl, spawnCli, startCli, startCrawl, tempDir, testEngine, until } from '../support/crawl.ts';
import { page, type Reply, redirect, startSite, tree } from '../support/site.ts';

const [ID, OTHER_ID] = ['3f9a1c77b2e04d58', '9d02be416ac7f315'];
const setting = (cookie: string | string[], reply: Reply | string = page('Setter')): Reply => {
  const { headers, ...rest }: Reply = typeof reply === 'string' ? { body: reply } : reply;
  return { ...rest, headers: { ...headers, 'Set-Cookie': cookie } };
};
const own = (override: object): Config => ({ targets: { '127.0.0.1': override } });

function writeCookies(value: string, path = join(tempDir(), 'cookies.txt')) {
  writeFileSync(path, `127.0.0.1\tFALSE\t/\tFALSE\t0\tsid\t${value}\n`);
  return path;
}

let stateDir = '';
const stored = () => {
  const folder = join(stateDir, 'andante', 'cookies');
  return existsSync(folder) ? readdirSync(folder).map((name) => join(folder, name)) : [];
};
beforeEach(() => {
  stateDir = tempDir();
  vi.stubEnv('XDG_STATE_HOME', stateDir);
});

describe('no link changes later pages', () => {
  const links: Record<string, Reply> = {
    '/?lang=de': setting('lang=de'),
    '/deutsch': setting('lang=de; Path=/'),
    '/currency/eur': setting('c=EUR; Path=/', redirect('/')),
    '/index.php?mobileaction=toggle_view_mobile': setting('mf_useformat=true', redirect('/unseen')),
    '/doku.php?id=a': setting('DOKU_PREFS=list%23rows%231234567890123456'),
    '/?skin=mobile': setting('sid=eyJza2luIjoibW9iaWxlIn0.c2lnbmF0dXJl'),
    '/p/7': setting('v=2; Path=/'),
    '/forget': setting(['sid=; Max-Age=0', 'lang=x; Expires=Thu, 01 Jan 1970 00:00:01 GMT']),
    '/bye': setting('sid=guest'),
    '/public': setting('sid=stranger'),
    '/fresh': setting(`sid=${OTHER_ID}`, redirect('/')),
    '/session/new': setting(`sid=${OTHER_ID}; Path=/`),
    '/x/shadow': setting('sid=anonymous-12345678; Path=/later'),
  };

  test.each([
    ['the seed', () => ({})],
    ['a header', () => own({ headers: { Cookie: `sid=${ID}` } })],
    ['a file', () => own({ cookiesFile: writeCookies(ID) })],
  ])('with a session from %s', async (from, config) => {
    const paths = Object.keys(links);
    const site = await startSite((path, { headers }) => {
      const cookies = from === 'the seed' ? [`sid=${ID}`, 'lang=en'] : ['lang=en'];
      if (path === '/') return setting(cookies, page('Home', ...paths, '/?theme=dark', '/step'));
      if (path === '/?theme=dark' && !headers.cookie?.includes('theme=dark'))
        return setting('theme=dark', redirect(path));
      return links[path] ?? page(path, '/later');
    });
    const { summary } = await crawl({ seeds: [site.origin], concurrency: 1, ...config() });
    expect(summary.failed).toBe(0);
    expect(site.paths()).toEqual(expect.arrayContaining(paths));
    const later = site.hits.filter(({ path }) => ['/unseen', '/step', '/later'].includes(path));
    expect(later.map(({ headers }) => headers.cookie)).toEqual(Array(3).fill(`sid=${ID}; lang=en`));
  });

  test.each([
    ['a 429', { status: 429 }, undefined],
    ['a gate that refuses', setting('seen=1', { status: 403 }), 'seen=1'],
  ])('%s does not let in a cookie that was held back', async (_name, refusal, cookie) => {
    const site = await startSite((path) => {
      if (path === '/in') return site.paths().length === 3 ? refusal : page('In', '/later');
      return { '/': page('Home', '/p7'), '/p7': setting('v=2', page('Seven', '/in')), '/later': page('Later') }[path];
    });
    await crawl({ seeds: [site.origin] });
    expect([site.hits.at(-1)?.path, site.hits.at(-1)?.headers.cookie]).toEqual(['/later', cookie]);
  });

  test('a choice that the server keeps in the session goes into one that is thrown away', async () => {
    const switches = ['/?lang=de', '/currency/eur', '/shop?view=list', '/setLocale/fr', '/view-as-list'];
    const [changed, later] = [new Set<string>(), [] as string[]];
    let sessions = 0;
    const site = await startSite((path, { headers }) => {
      if (path === '/robots.txt') return undefined;
      const session = headers.cookie ?? `PHPSESSID=s${++sessions}`;
      if (switches.includes(path)) changed.add(session);
      if (path === '/later') later.push(session);
      return setting(`${session}; Path=/`, page(path, ...(path === '/' ? switches : ['/later'])));
    });
    await crawl({ seeds: [site.origin] });
    expect([later, changed.size, changed.has('PHPSESSID=s1')]).toEqual([['PHPSESSID=s1'], switches.length, false]);
  });
});

describe('what a site needs is kept', () => {
  const gates: Record<string, (path: string, isOpen: boolean) => Reply> = {
    'to itself': (path) => setting('seen=1; Path=/', redirect(path)),
    'by a setter': (path) =>
      path.startsWith('/set')
        ? setting('seen=1; Path=/', redirect(path.slice('/set?to='.length)))
        : redirect(`/set?to=${path}`),
    'that checks the cookie': (path, isOpen) =>
      path.includes('?')
        ? redirect(isOpen ? path.replace(/\?.*/, '') : '/no-cookies')
        : setting('seen=1; Path=/', redirect(`${path}?cookieSet=1`)),
    'that refuses': () => setting('seen=1; Path=/', { status: 403 }),
  };

  test.each(Object.keys(gates))('a gate on a deeper page, %s', async (name) => {
    const site = await startSite((path, { headers }) => {
      if (path === '/') return page('Home', '/in/a', '/in/b');
      if (!/^\/(in|set)/.test(path)) return undefined;
      const isOpen = headers.cookie === 'seen=1';
      return isOpen && !path.includes('?') ? page(path, '/in/c') : gates[name]?.(path, isOpen);
    });
    expect((await crawl({ seeds: [site.origin] })).summary).toMatchObject({ saved: 4, failed: 0 });
    expect(site.paths().filter((path) => path.endsWith('/in/c'))).toEqual(['/in/c']);
  });

  test.each([
    ['sid=abc', page('Door', '/in')],
    [`x=${ID}`, redirect('/in')],
    ['member=yes', page('Door', '/in')],
  ])('a session that a deeper page opens with %s', async (cookie, door) => {
    const site = await startSite((path, { headers }) => {
      if (path === '/in' || path === '/in?lang=en')
        return headers.cookie === cookie ? page(path, '/in?lang=en') : { status: 403 };
      return { '/': page('Home', '/door'), '/door': setting(cookie, door) }[path];
    });
    const { captures } = await crawl({ seeds: [site.origin] });
    const saved = captures.filter(
      ({ url, kind, verdict }) => url.includes('/in') && kind === 'page' && verdict === 'ok',
    );
    expect(saved).toHaveLength(2);
  });

  test.each([false, true])("a token that every page rotates; the user's: %s", async (isOwn) => {
    let count = 0;
    const site = await startSite((path, { headers }) => {
      if (path === '/robots.txt') return undefined;
      if ((isOwn || count > 0) && headers.cookie !== `sid=t${count}`) return { status: 403 };
      return setting(`sid=t${++count}`, tree(12)(path));
    });
    const config = isOwn ? own({ cookiesFile: writeCookies('t0') }) : {};
    const { summary } = await crawl({ seeds: [`${site.origin}/0`], concurrency: 1, ...config });
    expect([summary.saved, site.paths().length]).toEqual([12, 12]);
  });
});

describe('over a resume', () => {
  /** Only /0 sets a cookie, and it is a new one each time. */
  async function sessionSite(isStalled = (_path: string) => false) {
    let count = 0;
    const site = await startSite((path) => {
      if (isStalled(path)) return null;
      return path === '/0' ? setting(`sid=${ID}${++count}`, tree(6)(path)) : tree(6)(path);
    });
    return { ...site, seeds: [`${site.origin}/0`], lastCookie: () => site.hits.at(-1)?.headers.cookie };
  }

  test('they outlive a kill in a private file outside the collection, until the run is done', async () => {
    let isKilled = false;
    const site = await sessionSite((path) => path === '/3' && !isKilled);
    const [dir, flags] = [join(tempDir(), 'crawl'), ['--cookies-file', writeCookies(OTHER_ID)]];
    const { child, result } = startCli('crawl', ...site.seeds, '--out', dir, '--preset', 'own-site', ...flags);
    await until(() => site.paths().includes('/3'));
    isKilled = child.kill('SIGKILL');
    await result;
    const [path = ''] = stored();
    if (process.platform !== 'win32') expect(statSync(path).mode & 0o077).toBe(0);
    expect(readFileSync(path, 'utf8')).not.toContain(OTHER_ID);
    const files = readdirSync(dir, { withFileTypes: true }).filter((entry) => entry.isFile());
    for (const { name } of files) expect(readFileSync(join(dir, name), 'latin1')).not.toContain(ID);

    site.hits.length = 0;
    expect((await spawnCli('resume', dir)).code).toBe(0);
    expect(new Set(site.hits.map(({ headers }) => headers.cookie))).toEqual(new Set([`sid=${ID}1`]));
    expect(stored()).toEqual([]);
  });

  async function resume(dir: string, config: Config) {
    const { engine, ended } = testEngine();
    await engine.request('open', { dir });
    await engine.request('resume', { config });
    await ended();
    await engine.request('close', {});
  }

  test('a new run starts with none, and those of the last one are removed', async () => {
    const site = await sessionSite();
    const { dir } = await crawl({ seeds: site.seeds, maxPages: 1 });
    await resume(dir, { maxPages: 2 });
    expect(site.lastCookie()).toBe(`sid=${ID}1`);
    await crawl({ seeds: [`${site.origin}/1`], maxPages: 1 }, { dir });
    expect([site.lastCookie(), stored()]).toEqual([undefined, []]);
  });

  test.each([
    ['file', (value: string, path: string) => own({ cookiesFile: writeCookies(value, path) })],
    ['header', (value: string) => own({ headers: { Cookie: `sid=${value}` } })],
  ])('the same %s keeps them, and one with new content replaces them', async (_kind, given) => {
    const [site, path] = [await sessionSite(), join(tempDir(), 'cookies.txt')];
    const { dir } = await crawl({ seeds: site.seeds, maxPages: 1, ...given('first1', path) });
    await resume(dir, { maxPages: 2, ...given('first1', path) });
    expect(site.lastCookie()).toBe(`sid=${ID}1`);
    await resume(dir, { maxPages: 3, ...given('second2', path) });
    expect(site.lastCookie()).toBe('sid=second2');
    expect(stored().map((file) => readFileSync(file, 'utf8'))).toEqual(['']);
  });

  test('a cookies file that is written anew during the crawl counts from the next request', async () => {
    const cookiesFile = writeCookies('first1');
    const site = await sessionSite((path) => path === '/1' && !writeCookies('second22', cookiesFile));
    await crawl({ seeds: site.seeds, concurrency: 1, ...own({ cookiesFile }) });
    const sent = site.hits.slice(1, 4).map(({ headers }) => headers.cookie);
    expect(sent).toEqual(['sid=first1', `sid=${ID}1`, 'sid=second22']);
  });

  test('a folder that cannot be written costs a warning, and not the crawl', async () => {
    writeFileSync(join(stateDir, 'andante'), '');
    const run = await startCrawl({ seeds: (await sessionSite()).seeds });
    expect((await run.ended()).saved).toBe(6);
    expect((await run.decisions()).filter(({ text }) => text.includes('XDG_STATE_HOME'))).toHaveLength(1);
  });
});
