// How soon a collection answers: the start of a command, `extract` and `search`.
import { rmSync } from 'node:fs';
import { join } from 'node:path';
import { seededRandom } from '../../support/random.ts';
import { startNginx } from '../crawl/nginx.ts';
import { serveHosts } from '../scale/support.ts';
import type { Build, Comparison } from './comparison.ts';

const [PAGES, PARAGRAPHS, WORDS_PER_PARAGRAPH] = [3000, 100, 20];
/** Of 526 pages each. */
const MANUAL_COPIES = 6;
const SHORT_TURNS = 5;

const crawl = (comparison: Comparison, seeds: string[]) =>
  comparison.prepare((build) => build.run('crawl', ...seeds, '--preset', 'own-site', '--out', 'site'));

/** Two crawls of one site differ in the order and the times of their captures. */
async function answer(build: Build, ...args: string[]) {
  const { printed, ...cost } = await build.run(...args);
  const lines = printed.replace(/\d{4}-\d\d-\d\dT[\d:.]+Z/g, '').split('\n');
  return { ...cost, output: lines.sort().join('\n') };
}

function measureExtract(comparison: Comparison, ...fields: string[]) {
  const flags = fields.flatMap((field) => ['--field', field]);
  const title = `\`extract\` of ${fields.map((field) => `\`${field}\``).join(' and ')}`;
  return comparison.measure(title, (build) => answer(build, 'extract', 'site', ...flags));
}

async function measureSearch(comparison: Comparison, rareWord: string, commonWord: string) {
  await comparison.measure('The first `search`, which builds the index', (build) => {
    rmSync(join(build.dir, 'site/search.sqlite'), { force: true });
    return answer(build, 'search', 'site', rareWord);
  });
  await comparison.measure('A later `search`, for the best 20 pages', (build) =>
    build.run('search', 'site', commonWord, '--limit', '20'),
  );
  await comparison.measure('A later `search`, for a word on nearly every page', (build) =>
    answer(build, 'search', 'site', commonWord),
  );
}

/** A site of pages of 2,000 words, of which one in a hundred changes with the edition. */
export function serveGenerated(pages: number, edition = () => 1) {
  return serveHosts(({ url }, response) => {
    const number = Number(url.slice(1));
    if (!(number < pages)) return void response.writeHead(404).end();
    const random = seededRandom(number + 1);
    const word = () => `w${Math.floor(random() ** 3 * 1e6).toString(36)}ord`;
    const paragraph = () => `<p class="text">${Array.from({ length: WORDS_PER_PARAGRAPH }, word).join(' ')}</p>`;
    const links = [1, 2].map((child) => `<a href="/${Math.min(pages - 1, number * 2 + child)}">More</a>`);
    const heading = `<h1>Page ${number}, edition ${number % 100 === 0 ? edition() : 1}</h1>`;
    response.writeHead(200, { 'Content-Type': 'text/html' });
    response.end(
      `<title>Page ${number}</title>${heading}${Array.from({ length: PARAGRAPHS }, paragraph).join('')}${links.join('')}`,
    );
  });
}

export async function compareStart(comparison: Comparison) {
  const hosts = await serveGenerated(100);
  const seed = `${hosts.origin(0)}/0`;
  await crawl(comparison, [seed]).finally(hosts.close);
  const cat = (build: Build) => answer(build, 'cat', 'site', seed);
  await comparison.measure('`cat`', cat, SHORT_TURNS);
  await comparison.measure(
    "`status`, which the release lacks, beside the other build's `cat`",
    (build) => (build === comparison.builds[0] ? build.run('cat', 'site', seed) : build.run('status', 'site')),
    SHORT_TURNS,
  );
  await comparison.measure('`ls`', (build) => answer(build, 'ls', 'site'), SHORT_TURNS);
  await comparison.measure('`--help`', (build) => build.run('--help'), SHORT_TURNS);
}

export async function compareOnGenerated(comparison: Comparison) {
  let edition = 1;
  const hosts = await serveGenerated(comparison.sized(PAGES), () => edition);
  try {
    await crawl(comparison, [`${hosts.origin(0)}/0`]);
    await measureExtract(comparison, 'title=h1', 'link=a@href');
    await measureSearch(comparison, 'w5000ord', 'w2ord');
    edition++;
    await crawl(comparison, [`${hosts.origin(0)}/0`]);
    await comparison.measure('`diff` of two runs', (build) => build.run('diff', 'site'));
  } finally {
    hosts.close();
  }
}

export async function compareOnManual(comparison: Comparison) {
  const nginx = await startNginx(comparison.dir);
  await crawl(comparison, nginx.seeds.slice(0, comparison.sized(MANUAL_COPIES))).finally(nginx.stop);
  await measureExtract(comparison, 'title=title', 'heading=h1');
  await measureExtract(comparison, 'footer=.footer', 'next=link[rel=next]@href');
  await measureExtract(comparison, 'lead=div.body section > p', 'last=dl.py:last-of-type dt@id');
  // The release has neither of these.
  if ((await comparison.builds[0].run('extract', '--help')).printed.includes('--each')) {
    for (const flags of ['--field links=a@href --list links', '--each dt --field name=.sig-name --field id=@id'])
      await comparison.measure(`\`extract ${flags}\``, (build) =>
        answer(build, 'extract', 'site', ...flags.split(' ')),
      );
  }
  await measureSearch(comparison, 'walrus', 'python');
}
