import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { launchApp } from '../../../scripts/drive-app.ts';
import type { Bridge } from '../../../src/protocol/desktop.ts';
import { findElectron } from '../../../src/system/find-electron.ts';

const CLI = fileURLToPath(new URL('../../../dist/cli.js', import.meta.url));
const SPIDER = fileURLToPath(new URL('spider.py', import.meta.url));
/** wget's code for "a server answered with an error", which the site's few dead links cause. */
const DEAD_LINKS = 8;

export interface Cost {
  seconds: number;
  /** Null where several processes make it unknown. */
  cpuSeconds: number | null;
  peakBytes: number | null;
}

/** Crawls the seeds, with `dir` to write in. */
export type Contender = (seeds: string[], dir: string) => Promise<Cost>;

/** Runs the commands side by side under GNU time, from the first start to the last exit. */
export async function timed(commands: string[][], dir: string): Promise<Cost> {
  const env = Object.fromEntries(Object.entries(process.env).filter(([name]) => !/_prox(y|ies)$/i.test(name)));
  const startedMs = performance.now();
  const usages = await Promise.all(
    commands.map(async (command, index) => {
      const file = join(dir, `usage-${index}`);
      const child = spawn('/usr/bin/time', ['-q', '-f', '%U %S %M', '-o', file, ...command], {
        cwd: dir,
        env,
        stdio: ['ignore', 'ignore', 'pipe'],
      });
      let errors = '';
      child.stderr.on('data', (chunk) => (errors = (errors + chunk).slice(-2000)));
      const [code] = await once(child, 'close');
      if (code !== 0 && code !== DEAD_LINKS) throw new Error(`${command[0]} exited with ${code}:\n${errors}`);
      return readFileSync(file, 'utf8').trim().split(' ').map(Number);
    }),
  );
  return {
    seconds: (performance.now() - startedMs) / 1000,
    cpuSeconds: usages.reduce((sum, [user, system]) => sum + user + system, 0),
    peakBytes: usages.reduce((sum, [, , kibibytes]) => sum + kibibytes * 1024, 0),
  };
}

export const andanteCommand = (...args: string[]) => [process.execPath, CLI, ...args];

export const andante: Contender = (seeds, dir) =>
  timed([andanteCommand('crawl', ...seeds, '--preset', 'own-site', '--out', 'collection')], dir);

/** From the start command to the end of the run, with the Monitor on show. */
export const andanteWindow: Contender = async (seeds, dir) => {
  const { app, window } = await launchApp(findElectron().executable, dir);
  try {
    await window.getByRole('button', { name: 'Try the demo' }).waitFor();
    await window.waitForTimeout(1000);
    const input = { dir: join(dir, 'collection'), config: { seeds, preset: 'own-site' } };
    const elapsedMs = await window.evaluate(async (input) => {
      const bridge = Reflect.get(globalThis, 'andante') as Bridge;
      const startedMs = performance.now();
      const ended = new Promise((resolve) =>
        bridge.subscribe((json) => json.includes('"endReason":"done"') && resolve(null)),
      );
      const reply = await bridge.engine({ name: 'start', input });
      if ('error' in reply) throw new Error(reply.error);
      await ended;
      return performance.now() - startedMs;
    }, input);
    await window.getByRole('slider').first().waitFor();
    return { seconds: elapsedMs / 1000, cpuSeconds: null, peakBytes: null };
  } finally {
    await app.close();
  }
};

export const wgets =
  (...flags: string[]): Contender =>
  (seeds, dir) => {
    const common = ['wget', '--quiet', '--recursive', '--level=inf', '--page-requisites', '--delete-after', ...flags];
    return timed(
      seeds.map((seed, index) => [...common, `--warc-file=copy-${index}`, seed]),
      dir,
    );
  };

export const wget2: Contender = (seeds, dir) =>
  timed([['wget2', '--quiet', '--recursive', '--level=0', '--page-requisites', '--max-threads=16', ...seeds]], dir);

export const scrapy: Contender = (seeds, dir) => timed([['scrapy', 'runspider', SPIDER, '-a', `seeds=${seeds}`]], dir);
