import { execFile } from 'node:child_process';
import { Readable } from 'node:stream';
import { promisify } from 'node:util';
import { gzipSync } from 'node:zlib';
import { expect, test } from 'vitest';
import { CLI, capturesIn, tempDir } from '../support/crawl.ts';
import { isFullSoak } from '../support/needs.ts';
import { page, startSite } from '../support/site.ts';

const MIB = 2 ** 20;
/** Past the 32 MiB that are parsed. */
const PAGE_MIB = isFullSoak ? 512 : 40;
const REPORT_PEAK = 'process.on("exit", () => console.error("peak", process.resourceUsage().maxRSS))';

async function crawlMeasured(url: string) {
  const dir = tempDir();
  const probe = `--import=data:text/javascript,${encodeURIComponent(REPORT_PEAK)}`;
  const args = [probe, CLI, 'crawl', url, '--out', dir, '--preset=own-site'];
  const { stderr } = await promisify(execFile)(process.execPath, args);
  const peakKib = Math.max(...[...stderr.matchAll(/^peak (\d+)/gm)].map(([, kib]) => Number(kib)));
  expect(peakKib).toBeGreaterThan(0);
  return { peakBytes: peakKib * 1024, captures: capturesIn(dir) };
}

test(`a page of ${PAGE_MIB} MiB is stored whole and read in part`, { timeout: 180_000 }, async () => {
  const site = await startSite((path, _request, response) => {
    if (path !== '/') return undefined;
    const block = Buffer.alloc(MIB, page('Large', '/next'));
    Readable.from(Array(PAGE_MIB).fill(block)).pipe(response.writeHead(200, { 'Content-Type': 'text/html' }));
    return null;
  });
  const { peakBytes, captures } = await crawlMeasured(site.origin);
  expect(captures[1]).toMatchObject({ bytes: PAGE_MIB * MIB, truncated: null, reason: expect.stringMatching(/limit/) });
  expect(site.paths()).toEqual(['/', '/next']);
  expect(peakBytes).toBeLessThan(450 * MIB);
});

test('a gzip bomb of 2 GiB is stored but not unpacked', async () => {
  const body = Buffer.concat(Array(2048).fill(gzipSync(Buffer.alloc(MIB, ' '))));
  const site = await startSite({ '/': { headers: { 'Content-Encoding': 'gzip' }, body } });
  const { peakBytes, captures } = await crawlMeasured(site.origin);
  expect(captures[1]).toMatchObject({ bytes: body.length, reason: expect.stringMatching(/limit/) });
  expect(peakBytes).toBeLessThan(450 * MIB);
});
