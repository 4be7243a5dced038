// npm run bench:pacing [-- --sockets] [--seed N] [--hosts N]
// npm run bench:pacing -- --real [--seed N] [--minutes N] [--copies N] [--out DIR]
import { parseArgs } from 'node:util';
import { HEADLINE, OTHERS, VARIANTS } from './hosts.ts';
import { LIMITERS } from './limiters.ts';
import { printTable, type Score } from './score.ts';
import { type RateRange, simulate, simulateLimiter } from './virtual.ts';

const { values } = parseArgs({
  options: {
    sockets: { type: 'boolean' },
    out: { type: 'string' },
    real: { type: 'boolean' },
    minutes: { type: 'string', default: '10' },
    copies: { type: 'string', default: '1' },
    seed: { type: 'string', default: '1' },
    hosts: { type: 'string', default: '40' },
  },
});
const firstSeed = Number(values.seed);

async function scoresOf(kinds: string[], hosts: number, seconds: number, range: RateRange) {
  const rows: [string, Score[]][] = [];
  for (const kind of kinds) {
    const scores = [];
    for (let seed = firstSeed; seed < firstSeed + hosts; seed++)
      scores.push((await simulate(kind, seed, seconds, range)).score);
    rows.push([kind, scores]);
  }
  return rows;
}

const all = (rows: [string, Score[]][]) => rows.flatMap(([, scores]) => scores);

if (values.real) {
  const [minutes, copies] = [Number(values.minutes), Number(values.copies)];
  if (!Number.isInteger(firstSeed) || !(minutes > 0) || !Number.isInteger(copies) || copies < 1 || copies > 100)
    throw new Error('Give a whole --seed, --minutes above 0, and from 1 to 100 --copies.');
  const { againstRealLimiters } = await import('./real.ts');
  await againstRealLimiters(firstSeed, minutes, copies, values.out);
} else if (values.sockets) {
  const { overSockets } = await import('./sockets.ts');
  const rows = await overSockets(firstSeed);
  printTable('2 minutes over loopback sockets, one host of each kind', [...rows, ['**Mean of the eight**', all(rows)]]);
} else {
  for (const minutes of [2, 30]) {
    const hosts = Math.ceil(Number(values.hosts) / (minutes === 2 ? 1 : 4));
    const run = (kinds: object, range: RateRange) => scoresOf(Object.keys(kinds), hosts, minutes * 60, range);
    const headline = await run(HEADLINE, [3, 20]);
    printTable(`${minutes} simulated minutes, ${hosts} hosts of each kind`, [
      ...headline,
      ['**Mean of the eight**', all(headline)],
      ...(await run({ ...OTHERS, ...VARIANTS }, [3, 20])),
      ['the eight, limits of 1 to 3/s', all(await run(HEADLINE, [1, 3]))],
      ['the eight, limits of 0.3 to 1/s', all(await run(HEADLINE, [0.3, 1]))],
    ]);
  }
  const hosts = Math.ceil(Number(values.hosts) / 2);
  const rows: [string, Score[]][] = [];
  for (const kind of Object.keys(LIMITERS)) {
    const scores = [];
    for (let seed = firstSeed; seed < firstSeed + hosts; seed++) scores.push((await simulateLimiter(kind, seed)).score);
    rows.push([kind, scores]);
  }
  printTable(`Models of the real limiters for 10 minutes, ${hosts} of each`, [...rows, ['**Mean**', all(rows)]]);
}
