// npm run bench [-- --rounds N --only NAME,NAME]
// Eight loopback copies of the Python manual, crawled by Andante and by its peers. docs/performance.md has the results.
import { spawnSync } from 'node:child_process';
import { existsSync, mkdirSync, mkdtempSync, rmSync } from 'node:fs';
import { availableParallelism, tmpdir } from 'node:os';
import { join } from 'node:path';
import { parseArgs } from 'node:util';
import { restartOnVirtualDisplay } from '../../../scripts/support.ts';
import { hasProgram, installPackages } from '../../../src/system/system-packages.ts';
import { andante, andanteWindow, type Contender, type Cost, scrapy, wget2, wgets } from './contenders.ts';
import { type Served, SITE_DIR, startNginx } from './nginx.ts';

const { values } = parseArgs({ options: { rounds: { type: 'string', default: '3' }, only: { type: 'string' } } });
const BASELINE = 'wget';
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
if (!process.env.DISPLAY) restartOnVirtualDisplay();

const names = values.only?.split(',') ?? Object.keys(CONTENDERS);
const unknown = names.find((name) => !CONTENDERS[name]);
if (unknown) throw new Error(`There is no "${unknown}". Choose from ${Object.keys(CONTENDERS).join(', ')}.`);
const results = new Map<string, (Cost & { served: Served })[]>(names.map((name) => [name, []]));
const dir = mkdtempSync(join(tmpdir(), 'andante-bench-'));
const nginx = await startNginx(dir);
try {
  // In turns, so that a change in the machine's load falls on all alike.
  for (let round = 1; round <= Number(values.rounds); round++) {
    for (const name of names.filter((name) => round <= (CONTENDERS[name].rounds ?? Infinity))) {
      const own = join(dir, name);
      mkdirSync(own);
      const cost = await CONTENDERS[name].run(nginx.seeds, own);
      results.get(name).push({ ...cost, served: nginx.takeLog() });
      console.error(`Round ${round}, ${name}: ${cost.seconds.toFixed(2)} s`);
      rmSync(own, { recursive: true });
      spawnSync('sync');
    }
  }
} finally {
  await nginx.stop();
  rmSync(dir, { recursive: true, force: true });
}

const speedOf = ({ served, seconds }: Cost & { served: Served }) => served.pages / seconds;
const medianOf = (name: string) =>
  results.get(name)?.toSorted((a, b) => speedOf(a) - speedOf(b))[results.get(name).length >> 1];
console.log(`\n${availableParallelism()} cores, Node ${process.version}. The median of ${values.rounds} rounds.\n`);
console.log(
  '| Crawler | Pages | Pages/s | Range | × wgets | Pages/s at the server | CPU, s | Peak memory, MB | Requests | MB sent |',
);
console.log(`|---|${'--:|'.repeat(9)}`);
for (const name of names) {
  const [result, baseline, speeds] = [medianOf(name), medianOf(BASELINE), results.get(name).map(speedOf)];
  const { served, cpuSeconds, peakBytes } = result;
  const cells = [
    CONTENDERS[name].title,
    served.pages,
    Math.round(speedOf(result)),
    `${Math.round(Math.min(...speeds))}–${Math.round(Math.max(...speeds))}`,
    baseline ? (speedOf(result) / speedOf(baseline)).toFixed(2) : '–',
    Math.round(served.pages / served.seconds),
    cpuSeconds?.toFixed(1) ?? '–',
    peakBytes === null ? '–' : Math.round(peakBytes / 1e6),
    served.requests,
    Math.round(served.bytes / 1e6),
  ];
  console.log(`| ${cells.join(' | ')} |`);
}
if (!hasProgram('scrapy')) console.log('\nScrapy is not on the PATH, so it was left out.');
