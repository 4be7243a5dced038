import { createSocket } from 'node:dgram';
import { once } from 'node:events';
import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { pathToFileURL } from 'node:url';
import { gzipSync } from 'node:zlib';
import { describe, expect, onTestFinished, test } from 'vitest';
import { crawl, tempDir } from '../support/crawl.ts';
import { hasSharedData, sharedData } from '../support/shared-data.ts';
import { page, startSite } from '../support/site.ts';
import { canOpenWindow, openApp, PATIENTLY } from './app.ts';

describe.runIf(canOpenWindow)('replay', () => {
  test('lets nothing out, by any route', async () => {
    const outside = await startSite({});
    const udp = createSocket('udp4').bind(0, '127.0.0.1');
    await once(udp, 'listening');
    onTestFinished(() => void udp.close());
    let datagrams = 0;
    udp.on('message', () => datagrams++);
    const secret = join(tempDir(), 'secret.js');
    writeFileSync(secret, 'results.file = "read"');
    const [out, fileUrl] = [outside.origin, pathToFileURL(secret).href];
    const leaky = `${page('Leaky', '/refresh')}<script>window.results = {}</script>
      <link rel="preconnect" href="${out}"><link rel="dns-prefetch" href="${out}"><link rel="prefetch" href="${out}/prefetch">
      <script type="speculationrules">{"prefetch":[{"urls":["${out}/speculated"]}]}</script>
      <script src="${out}/script.js"></script><script src="${fileUrl}"></script><img src="${out}/image.png">
      <iframe src="${out}/frame"></iframe><iframe src="${fileUrl}"></iframe><iframe src="mailto:someone@localhost"></iframe>
      <form id="form" method="post" action="${out}/post" target="sink"></form><iframe name="sink"></iframe>
      <a id="ping" href="#" ping="${out}/ping">ping</a><a id="download" href="data:text/plain,x" download="leak.txt">get</a>
      <script>(async () => {
        const settle = (name, promise) => Promise.race([promise, new Promise((_, no) => setTimeout(no, 2500))])
          .then((value) => { results[name] = value }, () => { results[name] = 'failed' });
        const peer = new RTCPeerConnection({ iceServers: [{ urls: 'stun:127.0.0.1:${udp.address().port}' },
          { urls: 'turn:127.0.0.1:${outside.port}?transport=tcp', username: 'a', credential: 'b' }] });
        peer.createDataChannel('x');
        await peer.setLocalDescription(await peer.createOffer());
        navigator.sendBeacon('${out}/beacon');
        new EventSource('${out}/events');
        new Worker(URL.createObjectURL(new Blob(['fetch("${out}/worker"); new WebSocket("ws://127.0.0.1:${outside.port}")'])));
        form.submit(); ping.click();
        results.popup = window.open('${out}/popup') === null ? 'failed' : 'opened';
        await Promise.all([
          settle('fetch', fetch('${out}/fetch').then((response) => response.status)),
          settle('socket', new Promise((yes, no) => Object.assign(new WebSocket('ws://127.0.0.1:${outside.port}'), { onopen: () => yes('opened'), onerror: no }))),
          settle('transport', Promise.resolve().then(() => new WebTransport('https://127.0.0.1:${udp.address().port}').ready)),
          settle('fileFetch', fetch('${fileUrl}').then((response) => response.text())),
          settle('notification', Notification.requestPermission()),
          settle('position', new Promise((yes, no) => navigator.geolocation.getCurrentPosition(yes, no))),
        ]);
        results.bridge = typeof andante + typeof require;
        download.click();
        results.done = true;
      })()</script>`;
    const site = await startSite({
      '/': { headers: { Link: `<${out}>; rel=preconnect` }, body: leaky },
      '/refresh': { headers: { Refresh: `0;url=${out}/refreshed` }, body: '' },
    });
    const { dir } = await crawl({ seeds: [site.origin], requisites: false });
    const connectionsBefore = site.connections;
    const { app, window, replay, replayed } = await openApp([dir]);
    await app.evaluate(({ session, BrowserWindow }) => {
      const partition = `replay-${BrowserWindow.getAllWindows()[0].id}-main`;
      session.fromPartition(partition, { cache: false }).on('will-download', (event) => {
        setImmediate(() => Object.assign(globalThis, { downloadPrevented: event.defaultPrevented }));
      });
    });
    await replay('Leaky');
    const view = await replayed(`${site.origin}/`);
    const results = () => view.evaluate(() => (globalThis as never as { results: Record<string, unknown> }).results);
    await expect.poll(async () => (await results())?.done, PATIENTLY).toBe(true);
    expect(await results()).toMatchObject({
      popup: 'failed',
      socket: 'failed',
      transport: 'failed',
      fileFetch: 'failed',
      notification: 'denied',
      position: 'failed',
      bridge: 'undefinedundefined',
    });
    expect(await results()).not.toHaveProperty('file');
    await expect
      .poll(() => app.evaluate(() => (globalThis as Record<string, unknown>).downloadPrevented), PATIENTLY)
      .toBe(true);

    await window.getByLabel('Address').fill(`${site.origin}/refresh`);
    await window.getByLabel('Address').press('Enter');
    await (await replayed(`${out}/refreshed`)).getByText('Not in this archive').waitFor();
    await sleep(1000);
    expect({ tcp: outside.connections, datagrams, own: site.connections }).toEqual({
      tcp: 0,
      datagrams: 0,
      own: connectionsBefore,
    });
    expect(await app.evaluate(({ BrowserWindow }) => BrowserWindow.getAllWindows().length)).toBe(1);
  });

  test('browses the archive, inspects a capture, saves it and queues what is missing', {
    timeout: 120_000,
  }, async () => {
    const script =
      '<script>document.querySelector("h1").textContent += " with scripts"; new Image().src = "/late" + ".png"</script>';
    const site = await startSite({
      '/': {
        headers: { 'Content-Encoding': 'gzip', 'X-Note': 'kept' },
        body: gzipSync(page('Home', '/Doc', '/hang', '/clip.bin', '/a|b^c') + script),
      },
      '/Doc': { status: 301, headers: { Location: '/doc' } },
      '/doc': page('The document'),
      '/hang': `${page('Hangs')}<script>for (;;);</script>`,
      '/clip.bin': { headers: { 'Content-Type': 'video/mp4' }, body: '0123456789' },
      '/a%7Cb%5Ec': { headers: { 'Content-Type': 'text/plain' }, body: 'piped' },
      '/late.png': { headers: { 'Content-Type': 'image/png' }, body: 'png' },
    });
    const { dir } = await crawl({ seeds: [site.origin] });
    const { window, button, tab, replay, replayed, chooseFile, home, runState, errors } = await openApp([dir]);
    await replay('Home');
    let view = await replayed(`${site.origin}/`);
    await view.getByText('Home with scripts').waitFor();
    expect(
      await view.evaluate(() =>
        fetch('/clip.bin', { headers: { Range: 'bytes=2-4' } }).then((response) => response.text()),
      ),
    ).toBe('234');
    expect(await view.evaluate(() => fetch('/a|b^c').then((response) => response.text()))).toBe('piped');

    await view.getByRole('link', { name: '/Doc' }).click();
    await expect.poll(() => window.getByLabel('Address').inputValue(), PATIENTLY).toBe(`${site.origin}/doc`);
    await tab('Details').click();
    await window.getByText('The stored bytes match their digests.').waitFor();
    expect(await window.getByRole('region', { name: 'Details' }).innerText()).toMatch(
      /Exit\s+direct[\s\S]*Reached by\s+\S+\/Doc\s+\S+\/\s/,
    );
    await tab('Replay').click();
    await button('Back').click();
    await expect.poll(() => window.getByLabel('Address').inputValue(), PATIENTLY).toBe(`${site.origin}/`);
    for (const [name, text] of [
      ['Headers', /User-Agent: Andante[\s\S]*X-Note: kept/],
      ['Source', /<title>Home/],
      ['Text', /something to say/],
      ['Links', /clip\.bin/],
    ] as const) {
      await tab(name).click();
      await window.getByRole('region', { name: 'Replay' }).getByText(text).waitFor();
    }

    await tab(/Missing 1/).click();
    await button('Queue').click();
    await expect.poll(() => site.paths(), PATIENTLY).toContain('/late.png');
    await runState('Finished');

    await tab('Replay').click();
    await button('Show at phone width').click();
    await expect.poll(() => view.evaluate(() => innerWidth), PATIENTLY).toBe(390);
    for (const [format, magic] of [
      ['PNG', '\x89PNG'],
      ['PDF', '%PDF'],
    ] as const) {
      const path = join(home, `page.${format.toLowerCase()}`);
      await chooseFile(path);
      await button(`Save as ${format}`).click();
      await window.getByText(`Saved ${path}`).waitFor();
      expect(existsSync(path) && readFileSync(path, 'latin1').slice(0, 4)).toBe(magic);
    }
    const closed = view.waitForEvent('close');
    await window.getByLabel('Scripts').uncheck();
    await closed;
    view = await replayed(`${site.origin}/`);
    expect(await view.locator('h1').textContent()).toBe('Home');

    await window.getByLabel('Scripts').check();
    await replay('Hangs');
    await window.getByText('This page stopped responding').waitFor({ timeout: 30_000 });
    await replay('The document');
    await (await replayed(`${site.origin}/doc`)).getByRole('heading', { name: 'The document' }).waitFor();
    expect(errors).toEqual([]);
  });

  test.skipIf(!hasSharedData)("imports another tool's archive from the menu and replays it", async () => {
    const { window, menu, chooseFile, replay, replayed } = await openApp();
    await window.getByLabel('URLs to crawl').waitFor();
    await chooseFile(sharedData('warc/iana.warc.gz'));
    await menu('import');
    await window.getByText('Imported 171 captures.').waitFor();
    await replay('Internet Assigned Numbers Authority');
    const view = await replayed('http://www.iana.org/');
    await expect
      .poll(() => view.evaluate(() => getComputedStyle(document.body).fontFamily), PATIENTLY)
      .toContain('Open Sans');
  });
});
