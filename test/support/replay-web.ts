// The real ReplayWeb.page in Chromium. `npm test` fetches it.
import { createReadStream, existsSync, statSync } from 'node:fs';
import { extname, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { chromium } from 'playwright-core';
import { onTestFinished } from 'vitest';
import { executablePath, FLAGS, hasChromium } from '../e2e/browser.ts';
import { has } from './needs.ts';
import { startSite } from './site.ts';

const TOOL_DIR = fileURLToPath(new URL('../../node_modules/.cache/test-tools/replaywebpage', import.meta.url));
const TYPES: Record<string, string> = { '.html': 'text/html', '.js': 'text/javascript', '.wacz': 'application/zip' };

export const hasReplayWeb = hasChromium && has('ReplayWeb.page', existsSync(join(TOOL_DIR, 'sw.js')));

/** Serves the tool and a WACZ until the test ends. Close the crawled site first, so that nothing can come from it. */
export async function openReplayWeb(waczPath: string) {
  const files: Record<string, string> = {
    '/': join(TOOL_DIR, 'index.html'),
    '/ui.js': join(TOOL_DIR, 'ui.js'),
    '/sw.js': join(TOOL_DIR, 'sw.js'),
    '/archive.wacz': waczPath,
  };
  const { origin } = await startSite((path, request, response) => {
    const file = files[path.replace(/\?.*/, '')];
    if (!file) return undefined;
    const { size } = statSync(file);
    const range = /^bytes=(\d+)-(\d*)$/.exec(request.headers.range ?? '');
    const [start, end] = [Number(range?.[1] ?? 0), Math.min(Number(range?.[2] || size), size - 1)];
    response.writeHead(range ? 206 : 200, {
      'Content-Type': TYPES[extname(file)],
      'Content-Length': end - start + 1,
      'Accept-Ranges': 'bytes',
      ...(range && { 'Content-Range': `bytes ${start}-${end}/${size}` }),
    });
    createReadStream(file, { start, end }).pipe(response);
    return null;
  });
  const browser = await chromium.launch({ executablePath, args: FLAGS });
  onTestFinished(() => browser.close());

  /** A page as of a time, loaded in a fresh context, since a warm one hides faults. `failed` lists what was not 2xx or 3xx. */
  return async function replay(url: string, timeMs = Date.now()) {
    const tab = await browser.newPage();
    tab.setDefaultTimeout(60_000);
    const failed: string[] = [];
    tab.on('response', (response) => {
      const archived = /\d\w\w_\/(https?:.*)/.exec(response.url())?.[1];
      if (archived && response.status() >= 400) failed.push(archived);
    });
    const ts = new Date(timeMs).toISOString().replace(/\D/g, '').slice(0, 14);
    const [frame] = await Promise.all([
      tab.waitForEvent('framenavigated', (navigated) => navigated.url().includes('mp_/')),
      tab.goto(`${origin}/?source=${origin}/archive.wacz#${new URLSearchParams({ view: 'pages', url, ts })}`),
    ]);
    await frame.waitForLoadState('load');
    return { frame, failed, close: () => tab.close() };
  };
}
