import { join } from 'node:path';
import { seededRandom } from '../../support/random.ts';
import { andanteCommand, timed } from '../crawl/contenders.ts';
import { printTable, serveHosts } from './support.ts';

const [PAGES, PARAGRAPHS, WORDS_PER_PARAGRAPH] = [3000, 100, 20];

/** Two runs over pages of 2,000 words, of which one in a hundred changes in between. */
export async function measureAnalysis(dir: string) {
  let run = 1;
  const hosts = await serveHosts(({ url }, response) => {
    const number = Number(url.slice(1));
    if (!(number < PAGES)) return void response.writeHead(404).end();
    const random = seededRandom(number + 1);
    const word = () => `w${Math.floor(random() ** 3 * 1e6).toString(36)}ord`;
    const paragraph = () => `<p class="text">${Array.from({ length: WORDS_PER_PARAGRAPH }, word).join(' ')}</p>`;
    const links = [1, 2].map((child) => `<a href="/${Math.min(PAGES - 1, number * 2 + child)}">More</a>`);
    const heading = `<h1>Page ${number}, edition ${number % 100 === 0 ? run : 1}</h1>`;
    response.writeHead(200, { 'Content-Type': 'text/html' });
    response.end(
      `<title>Page ${number}</title>${heading}${Array.from({ length: PARAGRAPHS }, paragraph).join('')}${links.join('')}`,
    );
  });
  const out = join(dir, 'collection');
  const rows = [];
  const measure = async (name: string, ...args: string[]) => {
    const { seconds, cpuSeconds } = await timed([andanteCommand(...args)], dir);
    rows.push({ Command: name, 'Time, s': seconds.toFixed(1), 'Cores used': (cpuSeconds / seconds).toFixed(1) });
  };
  const crawl = () =>
    timed([andanteCommand('crawl', `${hosts.origin(0)}/0`, '--preset', 'own-site', '--out', out)], dir);
  await crawl();
  await measure('`extract` with two fields', 'extract', out, '--field', 'title=h1', '--field', 'link=a@href');
  await measure('The first `search`, which builds the index', 'search', out, 'w1ord', '--limit', '20');
  await measure('A later `search`, for the best 20 pages', 'search', out, 'w2ord', '--limit', '20');
  await measure('The same for all, nearly 3,000', 'search', out, 'w2ord');
  run++;
  await crawl();
  await measure('`diff` of two runs', 'diff', out);
  hosts.close();
  printTable('Questions to a collection', rows);
}
