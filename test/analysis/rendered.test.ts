import { rmSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { capturesByRequest, eachCapture } from '../../src/collection/capture-index.ts';
import { Collection, DATABASE_NAME } from '../../src/collection/collection.ts';
import { readRequest, requestDigestOf } from '../../src/collection/read-request.ts';
import { documentOf, readRendering, readRenderingNotes, renderingOf } from '../../src/collection/renderings.ts';
import { cli, crawl } from '../support/crawl.ts';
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

async function output(...args: string[]) {
  const { code, stdout, stderr } = await cli(...args);
  expect(code, stderr).toBe(0);
  return stdout;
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
