import { createSocket } from 'node:dgram';
import { once } from 'node:events';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { capturesIn, cli, crawl, reasons, startCli, startCrawl, tempDir, until } from '../support/crawl.ts';
import { has } from '../support/needs.ts';
import { hasProxies, startTinyproxy } from '../support/proxies.ts';
import { page, startSite, toLoopback, typed } from '../support/site.ts';
import { browsersOf, hasChromium, json, rendered, shell } from './support.ts';

const ELECTRON = process.env.ANDANTE_TEST_ELECTRON;
const BROWSERS = [hasChromium && 'chromium', has('Electron', Boolean(ELECTRON)) && ELECTRON].filter(Boolean);

/** Pages /0 to /count-1. Each shows its data only once that and some pictures have come, and gives up after 4 s. */
function app(count: number, pictures = 0) {
  const script = `const giveUp = setTimeout(() => { window.isLate = true }, 4000);
    const picture = (_, index) => new Promise((done) => Object.assign(new Image(), { onerror: done, src: '/picture' + location.pathname + '-' + index }));
    Promise.all([fetch('/data' + location.pathname).then((r) => r.json()), ...Array.from({ length: ${pictures} }, picture)]).then(([data]) => {
      clearTimeout(giveUp);
      document.getElementById('app').innerHTML = window.isLate ? 'Too late' : data.html;
    })`;
  return (path: string) => {
    if (path === '/app.js') return typed('text/javascript', script);
    if (path.startsWith('/picture/')) return typed('image/png');
    if (/^\/\d+$/.test(path)) return shell('', '<script src="/app.js"></script>');
    const number = Number(/^\/data\/(\d+)$/.exec(path)?.[1] ?? count);
    const children = [number * 2 + 1, number * 2 + 2].filter((child) => child < count).map((child) => `/${child}`);
    return number < count ? json({ html: page(`Story ${number}`, ...children) }) : undefined;
  };
}

async function expectAllRendered(dir: string, origin: string, count: number) {
  for (let number = 0; number < count; number++)
    expect((await rendered(dir, `${origin}/${number}`))?.html).toContain(`<h1>Story ${number}</h1>`);
}

describe.runIf(hasProxies).each(BROWSERS)('with %s', { timeout: 120_000 }, (browser) => {
  test('nothing goes around the proxy or the address guard', async () => {
    const inner = await startSite(() => 'Private');
    const udp = createSocket('udp4');
    const datagrams = [];
    await once(udp.on('message', (message) => datagrams.push(message)).bind(0, '127.0.0.1'), 'listening');
    onTestFinished(() => udp.close());
    const [host, stun] = [`localhost:${inner.port}`, `stun:127.0.0.1:${udp.address().port}`];
    const from = new Set();
    const site = await startSite((path, request) => {
      from.add(request.socket.remoteAddress);
      if (path === '/data') return json({});
      if (path === '/w.js')
        return typed('text/javascript', `new WebSocket('ws://${host}/w'); fetch('http://${host}/w')`);
      const tags = `<link rel="preconnect" href="http://${host}"><img src="http://${host}/i"><iframe src="http://${host}/f"></iframe>`;
      const script = `fetch('/data', { method: 'POST', body: 'q' }); fetch('http://${host}/x'); new Worker('/w.js');
        new WebSocket('ws://${host}'); new WebSocket('ws://' + location.host); app.textContent = 'Shown';
        const Peer = document.body.appendChild(document.createElement('iframe')).contentWindow.RTCPeerConnection;
        if (Peer) { const peer = new Peer({ iceServers: [{ urls: '${stun}' }] }); peer.createDataChannel('x'); peer.setLocalDescription() }`;
      return path === '/' ? shell(script, tags) : undefined;
    });
    const proxy = await startTinyproxy({ from: '127.0.0.7' });
    const config = { seeds: [site.origin], render: 'always', browser, proxies: [{ url: proxy.url }] };
    const { dir } = await crawl(config, { lookup: toLoopback });

    const { html, notes, screenshot } = await rendered(dir, `${site.origin}/`);
    expect(html).toContain('Shown');
    expect(screenshot.length).toBeGreaterThan(1000);
    expect(notes).toContainEqual(expect.stringMatching(/\/x is missing: Private address/));
    expect(site.paths()).toEqual(expect.arrayContaining(['/data', '/w.js']));
    expect([inner.connections, datagrams, [...from]]).toEqual([0, [], ['127.0.0.7']]);
  });

  test('a kill leaves no browser, and a resume loses nothing', async () => {
    const [dir, pages] = [join(tempDir(), 'crawl'), app(5)];
    let onRequest = (_path: string) => {};
    const site = await startSite((path) => onRequest(path) ?? pages(path));
    // As on a server.
    vi.stubEnv('DISPLAY', '');
    const flags = ['--preset=own-site', '--render=auto', '--browser', browser];
    const { child, result } = startCli('crawl', `${site.origin}/0`, '--out', dir, ...flags);
    let running = [];
    onRequest = (path) => {
      if (path !== '/data/1') return;
      running = browsersOf(child.pid);
      child.kill('SIGKILL');
    };
    await result;
    expect(running).not.toEqual([]);
    await until(() => browsersOf(child.pid).length === 0);

    onRequest = () => {};
    const { code, stdout } = await cli('resume', dir, '--json');
    expect([code, JSON.parse(stdout).saved]).toEqual([0, 5]);
    await expectAllRendered(dir, site.origin, 5);
    expect(site.paths().filter((path) => path === '/app.js')).toHaveLength(1);
  });
});

describe.runIf(hasChromium)('in a browser', { timeout: 120_000 }, () => {
  test('the ceiling and a pause hold for all requests, and waiting costs a page none of its time', async () => {
    const site = await startSite(app(2, 5));
    const config = { seeds: [`${site.origin}/0`], render: 'always', preset: 'standard', rate: 3, maxRate: 3, burst: 1 };
    const { engine, dir, ended } = await startCrawl(config);
    await until(() => site.paths().some((path) => path.startsWith('/picture/')));
    await engine.request('pause', {});
    await until(async () => (await engine.request('snapshot', {})).run.totals.inFlight === 0);
    const hitsAtPause = site.hits.length;
    await sleep(4500);
    expect(site.hits).toHaveLength(hitsAtPause);
    await engine.request('resume', {});

    expect(await ended()).toMatchObject({ saved: 2, findings: [] });
    await expectAllRendered(dir, site.origin, 2);
    const captures = capturesIn(dir);
    expect(site.hits.map(({ path }) => site.origin + path).sort()).toEqual(captures.map(({ url }) => url).sort());
    for (const { atMs } of site.hits)
      expect(site.hits.filter((hit) => hit.atMs >= atMs && hit.atMs < atMs + 2000).length).toBeLessThanOrEqual(7);
  });

  test('a 429 is waited out for the page, and a challenge is never run', async () => {
    const pages = app(1);
    const challenge = `<title>Just a moment...</title><p>Checking your browser before accessing the site.</p>`;
    let isLimited = true;
    const site = await startSite((path) => {
      if (path === '/data/0' && isLimited) {
        isLimited = false;
        return { status: 429, headers: { 'Retry-After': '1' } };
      }
      if (path === '/gate.js') return typed('text/javascript', `document.documentElement.innerHTML = '${challenge}'`);
      if (path === '/gate') return shell('', '<script src="/gate.js"></script><iframe src="/frame"></iframe>');
      return path === '/frame'
        ? { status: 403, headers: { 'cf-mitigated': 'challenge' }, body: shell(`fetch('/pass')`) }
        : pages(path);
    });
    const limited = await crawl({ seeds: [`${site.origin}/0`], render: 'auto' });
    await expectAllRendered(limited.dir, site.origin, 1);
    expect(limited.summary.verdicts.throttled).toBe(1);

    const gated = await startCrawl({ seeds: [`${site.origin}/gate`], render: 'auto' });
    await until(() =>
      capturesIn(gated.dir).some(({ url, verdict }) => url.endsWith('/gate') && verdict === 'challenge'),
    );
    await gated.engine.request('stop', {});
    expect((await gated.ended()).saved).toBe(0);
    expect(site.paths()).not.toContain('/pass');
  });

  test('a browser that dies is started again', async () => {
    const pages = app(3);
    let isAlive = true;
    const site = await startSite((path) => {
      if (path === '/data/1' && isAlive) {
        isAlive = false;
        for (const { pid, type } of browsersOf()) if (type === 'browser') process.kill(pid, 'SIGKILL');
      }
      return pages(path);
    });
    const run = await crawl({ seeds: [`${site.origin}/0`], render: 'always' });
    expect([isAlive, await reasons(run, 'failed'), run.summary.findings]).toEqual([false, {}, []]);
    await expectAllRendered(run.dir, site.origin, 3);
  });

  test('a program that is no browser ends the run with the fix, and the page stays queued', async () => {
    const [site, dir] = [await startSite(app(1)), join(tempDir(), 'crawl')];
    const failed = await cli(
      'crawl',
      `${site.origin}/0`,
      '--out',
      dir,
      '--preset=own-site',
      '--render=auto',
      '--browser=false',
    );
    expect([failed.code, failed.stderr]).toEqual([1, expect.stringContaining('did not start as a browser')]);
    expect((await cli('resume', dir, '--browser=chromium')).code).toBe(0);
    await expectAllRendered(dir, site.origin, 1);
  });
});
