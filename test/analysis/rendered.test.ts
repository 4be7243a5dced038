import { createReadStream, readFileSync, renameSync, rmSync, truncateSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { CDXIndexer } from 'warcio';
import { capturesByRequest, eachCapture } from '../../src/collection/capture-index.ts';
import { Collection, DATABASE_NAME } from '../../src/collection/collection.ts';
import { prune } from '../../src/collection/prune/prune.ts';
import { readRequest, requestDigestOf } from '../../src/collection/read-request.ts';
import { documentOf, readRendering, readRenderingNotes, renderingOf } from '../../src/collection/renderings.ts';
import { openCollection } from '../../src/index.ts';
import { filesHolding, output, revisitableSite } from '../archive/support.ts';
import { capturesIn, cli, crawl, tempDir, warcsIn } from '../support/crawl.ts';
import { addRendered, pictureOf } from '../support/rendered.ts';
import { page, startSite } from '../support/site.ts';

const SHELL = page('Loading', '/plain', '/other');
const dom = (title: string, text: string) => `<!doctype html><title>${title}</title><h1>${title}</h1><p>${text}</p>`;
const [HOME, GUIDE, OTHER] = [dom('Café', 'zanzibar'), dom('Guide', 'timbuktu'), dom('Other', 'samarkand')];
const NOTE = 'A WebSocket to ws://a.test/ was blocked';

/** Two rendered pages and a plain one, a route of the first, and two POSTs to the URL of the first. */
async function renderedSite(options = {}) {
  const site = await startSite({ '/': SHELL, '/plain': page('Plain'), '/other': page('Waiting') });
  const { dir, engine } = await crawl({ seeds: [site.origin] });
  await engine.request('close', {});
  const url = `${site.origin}/`;
  const added = [
    { url, body: '{"page":1}', answer: '["one"]' },
    { url: `${url}other`, html: OTHER, screenshot: null, thumbnail: null },
    { url, body: '{"page":2}', answer: '["two"]' },
    { url, html: HOME, notes: [NOTE], requested: [url] },
    { url: `${url}#/guide`, html: GUIDE },
  ];
  await addRendered(dir, added, options);
  return { site, dir, url };
}

/** All that a collection holds of pages and POSTs, read through its index. */
async function holdings(dir: string) {
  using collection = Collection.openForReading(dir);
  const { db } = collection;
  const found: Record<string, object> = {};
  for (const capture of eachCapture(db, `kind = 'page' OR method != 'GET'`)) {
    const { url, method, title, verdict, kind } = capture;
    const path = url.replace(/^http:..[^/]+/, '');
    const row = renderingOf(db, capture.id);
    if (method !== 'GET') {
      const { body } = await readRequest(collection, capture);
      expect(capture.requestDigest).toBe(requestDigestOf(body));
      found[`${method} ${path} ${body}`] = { verdict, kind, row };
    } else if (!row) found[path] = { title };
    else
      found[path] = {
        title,
        document: documentOf(db, capture)?.url,
        dom: String(await readRendering(dir, row, 'dom')),
        pictures: [await readRendering(dir, row, 'screenshot'), await readRendering(dir, row, 'thumbnail')],
        ...(await readRenderingNotes(dir, row)),
      };
  }
  return found;
}

function everything(url: string) {
  const pictures = (of: string) => [pictureOf(of, 'screenshot'), pictureOf(of, 'thumbnail')];
  const post = { verdict: 'ok', kind: 'requisite', row: undefined };
  const unnoted = { notes: [], requested: [] };
  return {
    '/': { title: 'Café', document: url, dom: HOME, pictures: pictures(url), notes: [NOTE], requested: [url] },
    '/#/guide': { title: 'Guide', document: url, dom: GUIDE, pictures: pictures(`${url}#/guide`), ...unnoted },
    '/other': { title: 'Other', document: `${url}other`, dom: OTHER, pictures: [null, null], ...unnoted },
    '/plain': { title: 'Plain' },
    'POST / {"page":1}': post,
    'POST / {"page":2}': post,
  };
}

test('DOMs, pictures, routes and POSTs are indexed as they are written, and again from the WARC files alone', async () => {
  const { dir, url } = await renderedSite();
  expect(await holdings(dir)).toEqual(everything(url));
  await output('verify', dir);
  rmSync(join(dir, DATABASE_NAME));
  await output('reindex', dir);
  expect(await holdings(dir)).toEqual(everything(url));
  using collection = Collection.openForReading(dir);
  expect(['GET', 'POST'].map((method) => capturesByRequest(collection.db, method, url).length)).toEqual([1, 2]);
});

test('what a kill left out of the index is found', async () => {
  const { dir, url } = await renderedSite({ commits: false });
  expect(await output('ls', dir)).toContain('#/guide');
  expect(await holdings(dir)).toEqual(everything(url));
});

test('a DOM that a kill cut short is set aside, and its page stays as it was fetched', async () => {
  const { dir, url } = await renderedSite({ commits: false });
  const file = warcsIn(dir).at(-1);
  truncateSync(file, readFileSync(file).lastIndexOf('screenshot of') + 60);
  renameSync(file, `${file}.open`);
  const { '/#/guide': _route, ...rest } = everything(url);
  await output('prune', dir, '--match', '#/guide', '--yes');
  expect(await holdings(dir)).toEqual(rest);
  expect(filesHolding(dir, `of ${url}#/guide`)).toEqual([]);
  await output('verify', dir);
});

describe('reading', () => {
  test('cat gives the response, the DOM or the screenshot, and says what a page lacks', async () => {
    const { dir, url } = await renderedSite();
    const cat = (path: string, ...flags: string[]) => cli('cat', dir, url + path, ...flags);
    const printed = async (path: string, ...flags: string[]) => (await cat(path, ...flags)).stdout;
    for (const path of ['', '#top', '#/guide', '#/unsaved']) expect(await printed(path)).toBe(SHELL);
    for (const path of ['', '#top', '#/']) expect(await printed(path, '--rendered')).toBe(HOME);
    expect(await printed('#/guide', '--rendered')).toBe(GUIDE);
    expect((await cat('#/guide', '--screenshot')).bytes).toEqual(pictureOf(`${url}#/guide`, 'screenshot'));
    for (const [path, flag, message] of [
      ['plain', '--rendered', '--render always'],
      ['#/unsaved', '--rendered', 'was not saved, only its document'],
      ['other', '--screenshot', 'No screenshot'],
    ])
      expect(await cat(path, flag)).toMatchObject({ code: 1, stdout: '', stderr: expect.stringContaining(message) });
    expect((await cat('', '--rendered', '--raw')).code).toBe(2);
  });

  test('search, extract and the library read the DOM', async () => {
    const { dir, url } = await renderedSite();
    expect(await output('search', dir, 'timbuktu')).toBe(`${url}#/guide\tGuide timbuktu\n`);
    expect(await output('search', dir, 'Loading')).toBe('');
    const rows = (await output('extract', dir, '--field', 'h=h1', '--format', 'jsonl')).trim().split('\n');
    expect(rows.map((row) => JSON.parse(row).h).sort()).toEqual(['Café', 'Guide', 'Other', 'Plain']);
    expect(await output('extract', dir, '--field', 'h=h1', '--match', `${url}#/guide`)).not.toContain('Plain');

    const collection = openCollection(dir);
    const pages = {};
    for await (const { url: address, isRendered, text, headers, response, screenshot } of collection.pages()) {
      expect(headers.map(([name]) => name)).toContain('Date');
      pages[address.slice(url.length)] = [isRendered, text(), (await response()).text(), await screenshot()];
    }
    collection.close();
    expect(pages).toMatchObject({
      '': [true, HOME, SHELL, pictureOf(url, 'screenshot')],
      '#/guide': [true, GUIDE, SHELL, pictureOf(`${url}#/guide`, 'screenshot')],
      plain: [false, page('Plain'), page('Plain'), null],
    });
  });

  test('a shadow root is read as content, and a template is not', async () => {
    const { dir, url } = await renderedSite();
    const html = `<title>Card</title><my-card><template shadowrootmode="open"><script>"</template>"</script>
      <template><p>unseen</p></template><h2>kathmandu</h2></template></my-card>`;
    await addRendered(dir, [{ url: `${url}#/card`, html }]);
    expect(await output('search', dir, 'kathmandu')).toBe(`${url}#/card\tkathmandu\n`);
    expect(await output('extract', dir, '--field', 'h=my-card > h2', '--match', 'card')).toContain(',kathmandu');
  });

  test('a page that was searched before it was rendered is searched by its DOM afterwards', async () => {
    const { dir, url } = await renderedSite();
    expect(await output('search', dir, 'Plain')).toContain(`${url}plain`);
    await addRendered(dir, [{ url: `${url}plain`, html: dom('Late', 'kathmandu') }]);
    expect(await output('search', dir, 'kathmandu')).toContain(`${url}plain`);
    expect(await output('search', dir, 'Plain')).toBe('');
  });

  test('diff compares DOMs behind a 304, and responses where only one run rendered', async () => {
    const site = await revisitableSite({ '/': SHELL, '/plain': page('Plain'), '/other': page('Waiting') });
    const [dir, url] = [tempDir(), `${site.origin}/`];
    const run = async (price: number | null) => {
      await (await crawl({ seeds: [url] }, { dir })).engine.request('close', {});
      if (price === null) return;
      await addRendered(dir, [
        { url, html: dom('Shop', `costs ${price}`) },
        { url: `${url}other`, html: `${OTHER}<div id="generated-${price}"></div>` },
        { url: `${url}plain`, html: `${OTHER}<img src="/${price}.png">` },
        { url: `${url}#/guide`, html: GUIDE },
      ]);
      // The route was found on the home page.
      using collection = Collection.openForWriting(dir, { create: false });
      collection.db.run(
        `INSERT INTO urls (run_id, url, errand, target, kind, state, rank, position, depth, hops, referrer_id, is_seed)
         SELECT run_id, url || '#/guide', '', target, kind, state, 0, 0, 1, 0, id, 0 FROM urls
         WHERE url = ? AND errand = '' ORDER BY id DESC LIMIT 1`,
        url,
      );
    };
    for (const price of [1, 2, null]) await run(price);
    expect(capturesIn(dir).filter((capture) => capture.url === url && capture.status === 304)).toHaveLength(2);
    for (const _time of ['as crawled', 'reindexed']) {
      expect(await output('diff', dir, '--runs', '1,2')).toBe(`changed\t${url}\nchanged\t${url}plain\n`);
      expect(await output('diff', dir, url, '--runs', '1,2')).toContain('-costs 1\n+costs 2\n');
      expect(await output('diff', dir)).toBe('');
      expect(await cli('diff', dir, url)).toMatchObject({ stdout: '', stderr: expect.stringContaining('Only one') });
      expect(await output('cat', dir, url, '--rendered')).toContain('costs 2');
      await output('reindex', dir);
    }
  });
});

describe('pruning', () => {
  test.each([
    ['other', '/other', ['samarkand']],
    ['#/guide', '/#/guide', ['timbuktu', '#/guide']],
  ])('%s takes its own DOM and pictures, and leaves the rest readable', async (path, key, traces) => {
    const { dir, url } = await renderedSite();
    await output('search', dir, 'zanzibar');
    await output('prune', dir, '--match', url + path, '--yes');
    const { [key]: _gone, ...rest } = everything(url);
    for (const trace of traces) expect(filesHolding(dir, trace).filter((name) => name !== 'deletions.log')).toEqual([]);
    for (const command of ['verify', 'reindex']) {
      await output(command, dir);
      expect(await holdings(dir)).toEqual(rest);
    }
  });

  test('a route outlives a document that a pattern names', async () => {
    const { dir, url } = await renderedSite();
    await output('prune', dir, '--match', '\\d/$', '--yes');
    expect(filesHolding(dir, 'zanzibar')).toEqual([]);
    expect(await output('cat', dir, `${url}#/guide`, '--rendered')).toBe(GUIDE);
    expect((await cli('cat', dir, `${url}#/guide`)).stderr).toContain('--rendered prints its DOM');
  });

  test.each([false, true])(
    'by age keeps what a newer page was built from, unless it is a policy: %s',
    async (isPolicy) => {
      const { dir, url } = await renderedSite();
      const [dayMs, nowMs] = [86_400_000, Date.now()];
      const late = { url: `${url}#/late`, html: GUIDE, timeMs: nowMs + 2 * dayMs, requested: [`${url}plain`] };
      await addRendered(dir, [late]);
      {
        using collection = Collection.openForWriting(dir, { create: false });
        await prune(collection, { olderThanDays: 1, match: null, nowMs: late.timeMs, isPolicy });
      }
      const { '/other': _other, '/#/guide': _guide, ...needed } = everything(url);
      expect(filesHolding(dir, 'samarkand')).toEqual([]);
      for (const command of ['verify', 'reindex']) {
        await output(command, dir);
        expect(await holdings(dir)).toEqual({
          ...(!isPolicy && needed),
          '/#/late': expect.objectContaining({ dom: GUIDE }),
        });
      }
    },
  );
});

describe('import and export', () => {
  test('a WACZ brings it all into another collection, once', async () => {
    const { dir, url } = await renderedSite();
    const [wacz, other] = [join(tempDir(), 'a.wacz'), tempDir()];
    await output('export', dir, wacz);
    for (const source of [wacz, wacz, dir]) await output('import', other, source);
    expect(await holdings(other)).toEqual(everything(url));
    expect(warcsIn(other)).toHaveLength(warcsIn(dir).length);
    await output('verify', other);
  });

  test('a WACZ lists routes at the time of their documents, with the rendered text', async () => {
    const { dir, url } = await renderedSite();
    const path = join(tempDir(), 'a.wacz');
    await output('export', dir, path);
    // Nothing in a WACZ is compressed by the zip.
    const lines = readFileSync(path, 'utf8').match(/\{"(format":"json-pages|id":"\d).*/g);
    const [header, ...pages] = lines.map((line) => JSON.parse(line));
    const byPath = Object.fromEntries(pages.map((line) => [line.url.slice(url.length), line]));
    expect(header.hasText).toBe(true);
    expect(Object.keys(byPath).sort()).toEqual(['', '#/guide', 'other', 'plain']);
    expect(byPath['#/guide']).toMatchObject({ title: 'Guide', text: 'Guide\ntimbuktu', ts: byPath[''].ts });
    expect([byPath[''].text, byPath.plain.text]).toEqual(['Café\nzanzibar', undefined]);
  });

  test.each(['before', 'after'])('renderings may be imported %s their pages', async (order) => {
    const { dir, url } = await renderedSite();
    const [other, files] = [tempDir(), warcsIn(dir)];
    for (const file of order === 'after' ? files : files.reverse()) await output('import', other, file);
    expect(await holdings(other)).toEqual(everything(url));
  });

  test('a backup brings back the renderings of a file that is lost', async () => {
    const { dir, url } = await renderedSite();
    const backup = join(tempDir(), 'backup.warc.gz');
    renameSync(warcsIn(dir).at(-1), backup);
    await cli('import', dir, backup);
    expect(await holdings(dir)).toEqual(everything(url));
  });

  test("a POST's index line is the one that warcio writes", async () => {
    const { dir, url } = await renderedSite();
    const api = `${url}api?v=1`;
    await addRendered(dir, [
      { url: api, body: '{"list":[1,2],"in":{"flag":true}}', answer: '1' },
      { url: api, type: 'application/x-www-form-urlencoded', body: 'q=tea&page=2', answer: '2' },
      { url: api, type: 'application/octet-stream', body: 'bytes!', answer: '3' },
    ]);
    const [path, file] = [join(tempDir(), 'a.cdxj'), warcsIn(dir).at(-1)];
    await output('export', dir, path);
    // The keys are pywb's, which sorts the arguments in another way.
    const argumentsOf = (key: string) => key.split(/[?&]/).sort();
    const ours = readFileSync(path, 'utf8')
      .split('\n')
      .filter((line) => line.includes('/api?'))
      .map((line) => {
        const { method, requestBody, offset } = JSON.parse(line.slice(line.indexOf('{')));
        return [argumentsOf(line.split(' ')[0]), method, requestBody, Number(offset)];
      });
    const theirs = [];
    for await (const line of new CDXIndexer().iterIndex([{ filename: file, reader: createReadStream(file) }]))
      if (line.method) theirs.push([argumentsOf(line.urlkey), line.method, line.requestBody, line.offset]);
    expect(ours).toHaveLength(3);
    expect(ours).toEqual(theirs.sort());
  });
});
