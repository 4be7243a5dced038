import { setTimeout as sleep } from 'node:timers/promises';
import { describe, expect, test } from 'vitest';
import { crawl, reasons, stored } from '../support/crawl.ts';
import { page, redirect, startSite, typed } from '../support/site.ts';

describe('links and requisites', () => {
  test('are requested as a browser would request them, each once', async () => {
    const css = (text: string) => typed('text/css', text);
    const site = await startSite({
      '/a/b/page': `${page('Shop')}<base href="/shop/"><a href="item"></a><img src="p.png">
        <img srcset="/i/w_1,h_2/a.png 1x,/i/fit(3,4)/b.png 2x, data:image/gif;base64,AAAA 3x">
        <style>@import "/c/one.css";.a{background:url();top:0}.b{background:url("ok.png")}</style>
        <a href="/q?a=1&amp;b=2&copy=3"></a><script type="module" src="/m.js"></script>`,
      '/c/one.css': css('@import url( sub/two.css );'),
      '/c/sub/two.css': css(`@import '../one.css'; @font-face{src:url(f.woff)}`),
      '/m.js': typed('text/javascript', 'import "./n.js";'),
    });
    await crawl({ seeds: [`${site.origin}/a/b/page`] });
    expect(site.paths().sort()).toEqual([
      ...['/a/b/page', '/c/one.css', '/c/sub/f.woff', '/c/sub/two.css', '/i/fit(3,4)/b.png', '/i/w_1,h_2/a.png'],
      ...['/m.js', '/n.js', '/q?a=1&b=2&copy=3', '/shop/item', '/shop/ok.png', '/shop/p.png'],
    ]);
  });

  test("a query is written in the page's charset, and the page is stored unchanged", async () => {
    const body = Buffer.from('<meta charset="Shift_JIS"><a href="/\x82\xA0?q=\x82\xA0">x</a>', 'latin1');
    const site = await startSite({ '/': typed('text/html', body) });
    const { dir } = await crawl({ seeds: [site.origin] });
    expect(site.paths()).toEqual(['/', '/%E3%81%82?q=%82%A0']);
    expect((await stored(dir, `${site.port}/`)).body).toEqual(body);
  });

  test("requisites come from any host, under that host's robots.txt, unless switched off", async () => {
    const cdn = await startSite({ '/robots.txt': typed('text/plain', 'User-agent: *\nDisallow: /no') });
    const site = await startSite({ '/': `${page('Home')}<img src="${cdn.origin}/yes"><img src="${cdn.origin}/no">` });
    await crawl({ seeds: [site.origin], requisites: false });
    expect(cdn.hits).toEqual([]);
    await crawl({ seeds: [site.origin], scope: 'page' });
    expect(cdn.paths()).toEqual(['/yes']);
  });

  test('a seed that another seed embeds is still saved as a page', async () => {
    const site = await startSite({ '/a': `${page('A')}<iframe src="/b"></iframe>`, '/b': page('B') });
    const seeds = [`${site.origin}/a`, `${site.origin}/b`];
    expect((await crawl({ seeds, scope: 'page', order: 'dfs', concurrency: 1 })).summary.saved).toBe(2);
  });
});

describe('redirects', () => {
  test('chains, loops and a missing Location end with a reason, and every answer is archived', async () => {
    const site = await startSite((path) => {
      if (path.startsWith('/r/')) return redirect(`/r/${Number(path.slice(3)) + 1}`);
      const home = page('Home', '/r/0', '/x', '/nowhere');
      return { '/': home, '/x': redirect('/y'), '/y': redirect('/x'), '/nowhere': { status: 302 } }[path];
    });
    const run = await crawl({ seeds: [site.origin], maxRedirects: 5 });
    expect(await reasons(run, 'failed')).toEqual({
      '/r/5': expect.stringContaining('maxRedirects'),
      '/y': expect.stringContaining('loop'),
      '/nowhere': expect.stringContaining('without a Location'),
    });
    expect(run.captures).toHaveLength(site.hits.length);
  });

  test.each([true, false])('a round trip that sets a cookie, with cookies %s', async (cookies) => {
    const site = await startSite((path, { headers }) => {
      if (path === '/set') return { status: 302, headers: { Location: '/', 'Set-Cookie': 'seen=1' } };
      if (path === '/') return headers.cookie === 'seen=1' ? page('Home') : redirect('/set');
      return undefined;
    });
    expect((await crawl({ seeds: [site.origin], cookies })).summary.saved).toBe(Number(cookies));
  });

  test('a destination that is also linked is fetched once', async () => {
    const site = await startSite(async (path) => {
      if (path === '/new') await sleep(100);
      return { '/': page('Home', '/a', '/b', '/new'), '/a': redirect('/new'), '/b': redirect('/new#x') }[path];
    });
    await crawl({ seeds: [site.origin] });
    expect(site.paths().sort()).toEqual(['/', '/a', '/b', '/new']);
  });
});
