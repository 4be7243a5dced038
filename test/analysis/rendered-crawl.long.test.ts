// What rendered.test.ts shows on records that it writes itself, here with a real browser at both ends.
import { rmSync } from 'node:fs';
import { join } from 'node:path';
import { json } from 'node:stream/consumers';
import { expect, test } from 'vitest';
import { DATABASE_NAME } from '../../src/collection/collection.ts';
import { filesHolding, output } from '../archive/support.ts';
import { capturesIn, cli, spawnCli, startCli, tempDir, until } from '../support/crawl.ts';
import { hasReplayWeb, openReplayWeb } from '../support/replay-web.ts';
import { INLINE_ICON, startSite, typed } from '../support/site.ts';

const NAMES = ['teapot', 'kettle', 'samovar', 'caddy', 'strainer', 'cosy'];
const APP = `<!doctype html><title>Loading</title>${INLINE_ICON}<main></main><script>
async function show() {
  const name = location.hash.slice(2) || 'home';
  const got = await fetch('/api', { method: 'POST', headers: { 'Content-Type': 'application/json' }, body: JSON.stringify({ name }) });
  const { text, links } = await got.json();
  document.title = name;
  document.querySelector('main').innerHTML = '<h1>' + name + '</h1><p id="p' + Math.random() + '">' + text + '</p>' +
    links.map((link) => '<a href="#/' + link + '">' + link + '</a> ').join('');
}
addEventListener('hashchange', show);
show();
</script>`;

async function startShop() {
  const prices: Record<string, number> = {};
  const site = await startSite(async (path, request) => {
    if (path === '/')
      return request.headers['if-none-match'] ? { status: 304 } : { headers: { ETag: '"1"' }, body: APP };
    if (path !== '/api') return undefined;
    const { name } = await json(request);
    const text = `The ${name} costs ${prices[name] ?? 10} crowns. ${`All about the ${name}, at some length. `.repeat(20)}`;
    return typed('application/json', JSON.stringify({ text, links: name === 'home' ? NAMES : [] }));
  });
  const [dir, url] = [join(tempDir(), 'shop'), `${site.origin}/`];
  const crawlArgs = ['crawl', url, '--out', dir, '--preset', 'own-site', '--render', 'always'];
  const pages = [url, ...NAMES.map((name) => `${url}#/${name}`)].sort();
  const listed = async () => (await output('ls', dir)).trim().split('\n').sort();
  return { site, prices, dir, url, crawlArgs, pages, listed };
}

test.runIf(hasReplayWeb)(
  'an app is compared, rebuilt, pruned and replayed elsewhere',
  { timeout: 180_000 },
  async () => {
    const { site, prices, dir, url, crawlArgs, pages, listed } = await startShop();
    expect(await spawnCli(...crawlArgs)).toMatchObject({ code: 0 });
    Object.assign(prices, { home: 11, kettle: 12 });
    expect(await spawnCli(...crawlArgs)).toMatchObject({ code: 0 });
    site.close();
    for (const _time of ['as crawled', 'from the WARC files alone']) {
      expect(await listed()).toEqual(pages);
      expect(await output('diff', dir)).toBe(`changed\t${url}\nchanged\t${url}#/kettle\n`);
      expect(await output('search', dir, '"costs 12"')).toMatch(/^\S+#\/kettle\t.*\n$/);
      expect((await cli('cat', dir, `${url}#/caddy`, '--screenshot')).bytes.toString('hex')).toMatch(/^ffd8ff/);
      expect(await output('cat', dir, `${url}#/caddy`)).toBe(APP);
      rmSync(join(dir, DATABASE_NAME));
      await output('reindex', dir);
    }
    await output('prune', dir, '--match', `${url}#/caddy`, '--yes');
    expect(filesHolding(dir, '<h1>caddy')).toEqual([]);
    await output('verify', dir);

    const path = join(tempDir(), 'shop.wacz');
    await output('export', dir, path);
    const { frame, failed } = await (await openReplayWeb(path))(url);
    await frame.getByRole('link', { name: 'kettle' }).click();
    await frame.getByRole('heading', { name: 'kettle' }).waitFor();
    expect(await frame.locator('p').textContent()).toContain('costs 12 crowns');
    expect(failed).toEqual([]);

    const copy = tempDir();
    await output('import', copy, path);
    await output('verify', path);
    const described = (of: string) =>
      capturesIn(of).map(({ url, status, domDigest }) => `${url} ${status} ${domDigest}`);
    expect(described(copy).sort()).toEqual(described(dir).sort());
  },
);

test.runIf(hasReplayWeb).each([false, true])(
  'a killed crawl is resumed to every route, also with its database lost: %s',
  { timeout: 180_000 },
  async (losesDatabase) => {
    const { site, dir, crawlArgs, pages, listed } = await startShop();
    const { child, result } = startCli(...crawlArgs, '--max-rate', '3');
    await until(() => site.hits.filter(({ path }) => path === '/api').length > 4);
    child.kill('SIGKILL');
    await result;
    if (losesDatabase)
      for (const suffix of ['', '-wal', '-shm']) rmSync(join(dir, DATABASE_NAME + suffix), { force: true });
    expect(await spawnCli('resume', dir)).toMatchObject({ code: 0 });
    expect(await listed()).toEqual(pages);
    const titles = capturesIn(dir).flatMap(({ domDigest, title }) => (domDigest ? [title] : []));
    expect(new Set(titles)).toEqual(new Set(['home', ...NAMES]));
    await output('verify', dir);
  },
);
