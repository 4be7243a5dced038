// What rendering costs: `auto` where it adds nothing, and `always` where every page needs it.
import { mkdtempSync, readdirSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { startLightSite } from '../../support/software/script-built.ts';
import type { RunningSite } from '../../support/software/site.ts';
import { startPythonDocs } from '../../support/software/static-sites.ts';
import { percentile } from '../percentile.ts';
import { runAndante, savedMarkers } from './crawlers.ts';

const BOUNDS = { requests: 20_000, seconds: 1800 };
const SAMPLE_MS = 500;

/** Empty for a process that has just ended. */
function readProc(path: string): string {
  try {
    return readFileSync(`/proc/${path}`, 'utf8');
  } catch {
    return '';
  }
}

/** The PSS of a process and its descendants. Their RSS would count what Chromium's processes share many times. */
function treeBytes(rootPid: number): number {
  const children = new Map<number, number[]>();
  for (const pid of readdirSync('/proc').map(Number).filter(Number.isInteger)) {
    const parent = Number(/.*\) \S (\d+)/s.exec(readProc(`${pid}/stat`))?.[1]);
    children.set(parent, [...(children.get(parent) ?? []), pid]);
  }
  const bytesUnder = (pid: number): number =>
    Number(/^Pss: +(\d+)/m.exec(readProc(`${pid}/smaps_rollup`))?.[1] ?? 0) * 1024 +
    (children.get(pid) ?? []).reduce((sum, child) => sum + bytesUnder(child), 0);
  return bytesUnder(rootPid);
}

async function measure(site: RunningSite, mode: string, preset: string, watchesMemory = false) {
  const dir = mkdtempSync(join(tmpdir(), 'andante-render-'));
  const removeDir = (): void => rmSync(dir, { recursive: true, force: true, maxRetries: 5 });
  process.once('exit', removeDir);
  site.requests.length = 0;
  const samples: number[] = [];
  let sampler: NodeJS.Timeout | undefined;
  const watch = (pid: number): void => {
    if (watchesMemory) sampler = setInterval(() => samples.push(treeBytes(pid)), SAMPLE_MS);
  };
  try {
    const { seconds, endReason } = await runAndante(
      site,
      dir,
      BOUNDS,
      ['--preset', preset, '--render', mode],
      watch,
    ).finally(() => clearInterval(sampler));
    if (endReason !== 'done') throw new Error(`The crawl with --render ${mode} was ended by: ${endReason}`);
    const saved = await savedMarkers(site, dir);
    const pages = site.markers.filter((marker) => saved.has(marker)).length;
    console.log(
      `  ${mode.padEnd(6)} ${pages} of ${site.markers.length} pages, ${site.requests.length} requests, ${seconds.toFixed(1)} s`,
    );
    return { seconds, pages, samples };
  } finally {
    process.off('exit', removeDir);
    removeDir();
  }
}

export async function compareAutoWithNever(preset: string, rounds: number): Promise<void> {
  console.log(`python3.11-doc with the preset ${preset}, in turns:`);
  const site = await startPythonDocs();
  try {
    const [never, auto]: number[][] = [[], []];
    for (let round = 0; round < rounds; round++) {
      never.push((await measure(site, 'never', preset)).seconds);
      auto.push((await measure(site, 'auto', preset)).seconds);
    }
    const [plain, sampled] = [percentile(never, 0.5), percentile(auto, 0.5)];
    console.log(
      `Medians: never ${plain.toFixed(1)} s, auto ${sampled.toFixed(1)} s, ${(sampled / plain).toFixed(2)} times as long.`,
    );
  } finally {
    await site.stop();
  }
}

export async function measureAlways(): Promise<void> {
  console.log('A light script-built site:');
  const site = await startLightSite();
  try {
    const { seconds, pages, samples } = await measure(site, 'always', 'own-site', true);
    const peakMb = (part: number[]): string => `${Math.round(Math.max(...part) / 1e6)} MB`;
    const half = Math.ceil(samples.length / 2);
    console.log(
      `${(pages / seconds).toFixed(1)} pages a second. Peak PSS ${peakMb(samples)}: ` +
        `${peakMb(samples.slice(0, half))} in the first half, ${peakMb(samples.slice(half))} in the second.`,
    );
  } finally {
    await site.stop();
  }
}
