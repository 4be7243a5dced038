import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { openCollection, type RunSummary } from '../../../src/index.ts';
import { markersIn } from '../../support/software/content.ts';
import type { RunningSite } from '../../support/software/site.ts';

const CLI = fileURLToPath(new URL('../../../dist/cli.js', import.meta.url));
/** wget's codes for a crawl that ran: all well, a file name that is also a folder's, and an error status. */
const WGET_RAN = [0, 3, 8];

export interface Bounds {
  requests: number;
  seconds: number;
}

export interface Outcome {
  /** The markers in what was saved. */
  markers: Set<string>;
  /** `done`, or what cut the crawl short. */
  endReason: string;
  findings: { kind: string; title: string }[];
}

/** Crawls the site into `dir`. */
export type Crawler = (site: RunningSite, dir: string, bounds: Bounds) => Promise<Outcome>;

/** Runs a crawler, and interrupts it at either bound. Both are judged from outside, and so are the same for all. */
async function runBounded(
  [program, ...args]: string[],
  site: RunningSite,
  dir: string,
  bounds: Bounds,
  onStart?: (pid: number) => void,
) {
  const env = Object.fromEntries(Object.entries(process.env).filter(([name]) => !/_prox(y|ies)$/i.test(name)));
  const child = spawn(program, args, { cwd: dir, env });
  if (child.pid) onStart?.(child.pid);
  const result = { output: '', errors: '', bound: null as string | null };
  child.stdout.on('data', (chunk) => (result.output += chunk));
  child.stderr.on('data', (chunk) => (result.errors = (result.errors + chunk).slice(-2000)));
  const deadlineMs = performance.now() + bounds.seconds * 1000;
  const watch = setInterval(() => {
    if (site.requests.length >= bounds.requests) result.bound = 'request bound';
    else if (performance.now() >= deadlineMs) result.bound = 'time bound';
    else return;
    clearInterval(watch);
    child.kill('SIGINT');
  }, 5);
  const abandon = (): void => void child.kill('SIGKILL');
  process.once('exit', abandon);
  try {
    const [code] = await once(child, 'close');
    return { ...result, code: code as number };
  } finally {
    clearInterval(watch);
    process.off('exit', abandon);
  }
}

export async function runAndante(
  site: RunningSite,
  dir: string,
  bounds: Bounds,
  flags: string[],
  onStart?: (pid: number) => void,
) {
  const command = [process.execPath, CLI, 'crawl', site.url, '--out', dir, '--json'];
  command.push('--exclude', site.otherHosts, ...flags);
  if (site.cookiesFile) command.push('--cookies-file', site.cookiesFile);
  const startedMs = performance.now();
  const { output, errors, code, bound } = await runBounded(command, site, dir, bounds, onStart);
  const seconds = (performance.now() - startedMs) / 1000;
  if (!output) throw new Error(`Andante exited with ${code} and no summary:\n${errors}`);
  const summary: RunSummary & Partial<Pick<Outcome, 'findings'>> = JSON.parse(output);
  return { seconds, endReason: bound ?? summary.endReason, findings: summary.findings ?? [] };
}

/** On a site that needs scripts only pages count, and not the data that they were built from. */
export async function savedMarkers(site: RunningSite, dir: string): Promise<Set<string>> {
  const markers = new Set<string>();
  const collection = openCollection(dir);
  try {
    for await (const page of collection.pages()) {
      if (site.needsScripts && page.mime !== 'text/html') continue;
      for (const marker of markersIn(page.text())) markers.add(marker);
    }
  } finally {
    collection.close();
  }
  return markers;
}

export const andante: Crawler = async (site, dir, bounds) => {
  const flags = ['--preset', 'own-site', '--render', site.needsScripts ? 'auto' : 'never'];
  const { endReason, findings } = await runAndante(site, dir, bounds, flags);
  return { markers: await savedMarkers(site, dir), endReason, findings };
};

/** Without --span-hosts it follows no link elsewhere, and none of these sites redirects to another host. */
export const wget: Crawler = async (site, dir, bounds) => {
  const command = ['wget', '--no-config', '--no-verbose', '-r', '-p', '-l', 'inf', site.url];
  if (site.cookiesFile) command.push('--load-cookies', site.cookiesFile);
  const { errors, code, bound } = await runBounded(command, site, dir, bounds);
  if (!bound && !WGET_RAN.includes(code)) throw new Error(`wget exited with ${code}:\n${errors}`);
  const files = readdirSync(dir, { recursive: true, withFileTypes: true }).filter((entry) => entry.isFile());
  const markers = files.flatMap((file) => markersIn(readFileSync(join(file.parentPath, file.name), 'latin1')));
  return { markers: new Set(markers), endReason: bound ?? 'done', findings: [] };
};
