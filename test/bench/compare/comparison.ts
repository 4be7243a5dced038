import { mkdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { type Cost, timed } from '../crawl/contenders.ts';
import { percentile } from '../percentile.ts';

export interface Outcome extends Cost {
  /** Where there is one, both builds must give the same. */
  output?: string;
}

export interface Build {
  /** A folder of its own, which lasts for one part. Commands run in it. */
  dir: string;
  /** Its `dist/cli.js`. */
  cli: string;
  /** Runs `andante`. What it prints is in `printed`. */
  run(...args: string[]): Promise<Cost & { printed: string }>;
}

function buildIn(dir: string, checkout: string): Build {
  mkdirSync(dir, { recursive: true });
  const cli = join(checkout, 'dist/cli.js');
  const run = async (...args: string[]) => {
    const cost = await timed([['sh', '-c', 'exec "$@" > printed', 'sh', process.execPath, cli, ...args]], dir);
    return { ...cost, printed: readFileSync(join(dir, 'printed'), 'utf8') };
  };
  return { dir, cli, run };
}

/** One part's measurements of two builds. */
export class Comparison {
  readonly rows: Record<string, string>[] = [];
  /** The other build, then this one. */
  readonly builds: Build[];

  constructor(
    readonly dir: string,
    checkouts: string[],
    private readonly options: { rounds: number; size: number; match: RegExp },
  ) {
    this.builds = checkouts.map((checkout, index) => buildIn(join(dir, `build-${index}`), checkout));
  }

  /** A full-size count, scaled by --size. */
  sized(count: number) {
    return Math.max(1, Math.round(count * this.options.size));
  }

  /** Whether --match picks this row. */
  isWanted(title: string) {
    return this.options.match.test(title);
  }

  /** Work that is not measured. */
  async prepare(work: (build: Build) => Promise<unknown>) {
    for (const build of this.builds) await work(build);
  }

  /** Has the builds take turns, so that the machine's drift falls on both alike. Short work asks for more turns. */
  async measure(title: string, work: (build: Build) => Promise<Outcome>, turnsPerRound = 1) {
    if (!this.isWanted(title)) return;
    const outcomes: Outcome[][] = [[], []];
    for (let turn = 0; turn < this.options.rounds * turnsPerRound; turn++) {
      for (const side of turn % 2 === 0 ? [0, 1] : [1, 0]) outcomes[side].push(await work(this.builds[side]));
    }
    const medians = (read: (outcome: Outcome) => number) => outcomes.map((side) => percentile(side.map(read), 0.5));
    const [wall, cpu] = [medians(({ seconds }) => seconds), medians(({ cpuSeconds }) => cpuSeconds)];
    const both = (values: number[], digits: number) => values.map((value) => value.toFixed(digits)).join(' → ');
    const outputs = new Set(outcomes.flat().map(({ output }) => output));
    if (outputs.size > 1) process.exitCode = 1;
    const row = {
      Work: title,
      'Time, s': both(wall, 2),
      'Times as fast': (wall[0] / wall[1]).toFixed(2),
      'CPU, s': both(cpu, 2),
      'CPU ratio': (cpu[0] / cpu[1]).toFixed(2),
      'Peak memory, MB': both(
        medians(({ peakBytes }) => peakBytes / 1e6),
        0,
      ),
      Output: outputs.size > 1 ? 'DIFFERS' : outputs.has(undefined) ? '' : 'same',
    };
    console.error(Object.values(row).join(' | '));
    this.rows.push(row);
  }
}
