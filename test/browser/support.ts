import { execFileSync } from 'node:child_process';
import { Collection } from '../../src/collection/collection.ts';
import { readRendering, readRenderingNotes, renderingOf } from '../../src/collection/renderings.ts';
import { hasProgram } from '../../src/system/system-packages.ts';
import { capturesIn } from '../support/crawl.ts';
import { has } from '../support/needs.ts';
import { INLINE_ICON, typed } from '../support/site.ts';

export const hasChromium = has('Chromium', hasProgram('chromium'));

/** A page that is empty until its script has run. */
export const shell = (script: string, body = '') =>
  `<!doctype html><title>App</title>${INLINE_ICON}<div id="app"></div>${body}<script>const app = document.getElementById('app');\n${script}</script>`;

export const json = (value: unknown) => typed('application/json', JSON.stringify(value));

/** The DOM, pictures and notes of the newest capture of the URL that ends so. Null if it was not rendered. */
export async function rendered(dir: string, urlEnd: string) {
  const capture = capturesIn(dir).findLast(({ url, method }) => url.endsWith(urlEnd) && method === 'GET');
  if (!capture) throw new Error(`Nothing was captured for ${urlEnd}`);
  using collection = Collection.openForReading(dir);
  const row = renderingOf(collection.db, capture.id);
  if (!row) return null;
  const [dom, screenshot, thumbnail] = await Promise.all(
    (['dom', 'screenshot', 'thumbnail'] as const).map((part) => readRendering(dir, row, part)),
  );
  // The page's own source would hold every word that a test looks for.
  const html = String(dom).replace(/<script>.*?<\/script>/gs, '');
  return { capture, html, screenshot, thumbnail, ...(await readRenderingNotes(dir, row)) };
}

/** The browser processes that the process with this id has started, by the name of their profile. */
export const browsersOf = (pid = process.pid) =>
  execFileSync('ps', ['-eww', '-o', 'pid=,args='], { encoding: 'utf8' })
    .split('\n')
    .filter((line) => line.includes(`andante-browser-${pid}-`))
    .map((line) => ({ pid: Number.parseInt(line, 10), type: /--type=(\S+)/.exec(line)?.[1] ?? 'browser' }));
