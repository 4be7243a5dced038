import { appendFileSync } from 'node:fs';
import { article, markerFor, prose, TOPICS } from './content.ts';
import { runPhp, servePhp } from './php.ts';
import { type RunningSite, startSite } from './site.ts';

const CODE = '/usr/share/mediawiki';
export const MEDIAWIKI_PACKAGES = ['mediawiki', 'php-cli', 'php-sqlite3'];
export const MEDIAWIKI_TITLES = TOPICS.slice(0, 20);

/** Only the last revision holds the marker. Each article links to three others. */
function revisionOf(index: number, revision: number): string {
  const title = MEDIAWIKI_TITLES[index];
  const links = [1, 3, 7].map((step) => `[[${MEDIAWIKI_TITLES[(index + step) % MEDIAWIKI_TITLES.length]}]]`);
  const drafts = [prose(title), `${prose(title)}\n\n${prose(`${title}, draft`)}`];
  // The comment splits the marker in the source, so that an edit form does not count as the article.
  const text = drafts[revision] ?? article(title).replace('keyword', 'key<!-- -->word');
  return `${text}\n\n== See also ==\n${links.join(', ')}\n`;
}

/** A default install with no robots.txt: 20 linked articles at /index.php/TITLE, with three revisions each. */
export function startMediaWiki(): Promise<RunningSite & { prepend(title: string, text: string): Promise<void> }> {
  return startSite('MediaWiki', MEDIAWIKI_PACKAGES, async (setting) => {
    const { home, origin } = setting;
    const maintain = (script: string, ...args: string[]): Promise<string> =>
      runPhp(setting, `${CODE}/maintenance/${script}.php`, ...args);
    const config = home.path('LocalSettings.php');
    home.env.MW_CONFIG_FILE = config;
    await maintain(
      'install',
      ...['--dbtype=sqlite', `--dbpath=${home.path('data')}`, `--confpath=${home.dir}`, `--server=${origin}`],
      ...['--scriptpath=', '--skins=Vector', '--pass=only-on-loopback', 'Wiki', 'Admin'],
    );
    // The folder of the language cache is shared by all wikis of the machine unless it is named.
    appendFileSync(config, `$wgPingback = false;\n$wgJobRunRate = 0;\n$wgCacheDirectory = '${home.path('cache')}';\n`);

    const mainPage = `${prose('Main Page')}\n\nStart with [[${MEDIAWIKI_TITLES[0]}]] or [[${MEDIAWIKI_TITLES[10]}]].`;
    for (const revision of [0, 1, 2]) {
      const files = MEDIAWIKI_TITLES.map((title, index) => home.write(`text/${title}`, revisionOf(index, revision)));
      if (revision === 2) files.push(home.write('text/Main Page', mainPage));
      await maintain(
        'importTextFiles',
        '--overwrite',
        '--rc',
        '--user=Admin',
        `--summary=Edit ${revision + 1}`,
        ...files,
      );
    }
    await maintain('runJobs');
    await servePhp(setting, CODE);
    const prepend = async (title: string, text: string): Promise<void> => {
      const file = home.write(`text/${title}`, `${text}\n\n${revisionOf(MEDIAWIKI_TITLES.indexOf(title), 2)}`);
      await maintain('importTextFiles', '--overwrite', '--rc', '--user=Admin', '--summary=Edit 4', file);
      await maintain('runJobs');
    };
    return { url: `${origin}/`, markers: MEDIAWIKI_TITLES.map(markerFor), prepend };
  });
}
