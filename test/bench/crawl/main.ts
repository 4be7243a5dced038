// npm run bench [-- --rounds N --only NAME,NAME --mode on-the-fly|precompressed]
// Eight loopback copies of the Python manual, crawled by Andante and by its peers. docs/performance.md has the results.
import { spawnSync } from 'node:child_process';
import { existsSync, mkdirSync, mkdtempSync, rmSync } from 'node:fs';
import { availableParallelism, tmpdir } from 'node:os';
import { join } from 'node:path';
import { parseArgs } from 'node:util';
import { restartOnVirtualDisplay } from '../../../scripts/support.ts';
import { hasProgram, installPackages } from '../../../src/system/system-packages.ts';
import { andante, andanteWindow, type Contender, type Cost, scrapy, wget2, wgets } from './contenders.ts';
import { MODES, type Mode, type Served, SITE_DIR, startNginx } from './nginx.ts';

const { values } = parseArgs({
  options: { rounds: { type: 'string', default: '3' }, only: { type: 'string' }, mode: { type: 'string' } },
});
const BASELINES = ['wget2', 'wget'];
/** Scrapy takes over a minute, so it runs once. */
const CONTENDERS: Record<string, { title: string; run: Contender; rounds?: number }> = {
  andante: { title: 'Andante', run: andante },
  window: { title: 'Andante, window open', run: andanteWindow },
  wget: { title: '8 × wget --warc-file', run: wgets() },
  'wget-gzip': { title: '8 × wget --warc-file --compression=gzip', run: wgets('--compression=gzip') },
  wget2: { title: 'wget2 (no WARC)', run: wget2 },
  ...(hasProgram('scrapy') && { scrapy: { title: 'Scrapy (no WARC)', run: scrapy, rounds: 1 } }),
};

const present: Record<string, boolean> = {
  'nginx-light': hasProgram('nginx') || existsSync('/usr/sbin/nginx'),
  'python3.11-doc': existsSync(SITE_DIR),
  wget: hasProgram('wget'),
  wget2: hasProgram('wget2'),
  time: existsSync('/usr/bin/time'),
  xvfb: hasProgram('xvfb-run'),
  xauth: hasProgram('xauth'),
};
if (
  !installPackages(
    Object.keys(present).filter((name) => !present[name]),
    'This benchmark',
  )
)
  process.exit(1);

const names = values.only?.split(',') ?? Object.keys(CONTENDERS);
const unknown = names.find((name) => !CONTENDERS[name]);
if (unknown) throw new Error(`There is no "${unknown}". Choose from ${Object.keys(CONTENDERS).join(', ')}.`);
const modes = MODES.filter((mode) => mode === (values.mode ?? mode));
if (modes.length === 0) throw new Error(`There is no mode "${values.mode}". Choose from ${MODES.join(', ')}.`);
if (names.includes('window') && !process.env.DISPLAY) restartOnVirtualDisplay();

type Result = Cost & { served: Served };

/** Each contender's results, in the order of the rounds. */
async function measure(mode: Mode): Promise<Map<string, Result[]>> {
  const results = new Map<string, Result[]>(names.map((name) => [name, []]));
  const dir = mkdtempSync(join(tmpdir(), 'andante-bench-'));
  const nginx = await startNginx(dir, mode);
  try {
    // In turns, so that a change in the machine's load falls on all alike.
    for (let round = 1; round <= Number(values.rounds); round++) {
      for (const name of names.filter((name) => round <= (CONTENDERS[name].rounds ?? Infinity))) {
        const own = join(dir, name);
        mkdirSync(own);
        const cost = await CONTENDERS[name].run(nginx.seeds, own);
        results.get(name).push({ ...cost, served: nginx.takeLog() });
        console.error(`${mode}, round ${round}, ${name}: ${cost.seconds.toFixed(2)} s`);
        rmSync(own, { recursive: true });
        spawnSync('sync');
      }
    }
  } finally {
    await nginx.stop();
    rmSync(dir, { recursive: true, force: true });
  }
  return results;
}

const speedOf = ({ served, seconds }: Result) => served.pages / seconds;
const medianOf = (rounds: Result[]) => rounds.toSorted((a, b) => speedOf(a) - speedOf(b))[rounds.length >> 1];

function printTable(mode: Mode, results: Map<string, Result[]>): void {
  console.log(`\nCompression: ${mode}.\n`);
  console.log(
    '| Crawler | Pages | Pages/s | Range | × wget2 | × wgets | Pages/s at the server | CPU, s | Peak memory, MB | Requests | MB sent |',
  );
  console.log(`|---|${'--:|'.repeat(10)}`);
  for (const [name, rounds] of results) {
    const [result, speeds] = [medianOf(rounds), rounds.map(speedOf)];
    const { served, cpuSeconds, peakBytes } = result;
    const cells = [
      CONTENDERS[name].title,
      served.pages,
      Math.round(speedOf(result)),
      `${Math.round(Math.min(...speeds))}–${Math.round(Math.max(...speeds))}`,
      ...BASELINES.map((baseline) =>
        results.has(baseline) ? (speedOf(result) / speedOf(medianOf(results.get(baseline)))).toFixed(2) : '–',
      ),
      Math.round(served.pages / served.seconds),
      cpuSeconds?.toFixed(1) ?? '–',
      peakBytes === null ? '–' : Math.round(peakBytes / 1e6),
      served.requests,
      Math.round(served.bytes / 1e6),
    ];
    console.log(`| ${cells.join(' | ')} |`);
  }
}

console.log(`${availableParallelism()} cores, Node ${process.version}. The median of ${values.rounds} rounds.`);
for (const mode of modes) printTable(mode, await measure(mode));
if (!values.only && !hasProgram('scrapy')) console.log('\nScrapy is not on the PATH, so it was left out.');
