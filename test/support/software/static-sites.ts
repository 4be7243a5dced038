import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { APACHE_PACKAGES, serveApache } from './apache.ts';
import { article, markerFor, TOPICS } from './content.ts';
import { type RunningSite, startSite } from './site.ts';

/** Pages of the Python documentation to which no other links. */
const ORPHANS = /^(distutils\/(_setuptools_disclaimer|packageindex|uploading)|includes\/wasm-notavail)\.html$/;

/** Sphinx's pages as Debian ships them. Each marker is in a comment, so that no page's text changes. */
export function startPythonDocs(): Promise<RunningSite> {
  return startSite('The Python documentation', [...APACHE_PACKAGES, 'python3.11-doc'], async (setting) => {
    const { home, origin } = setting;
    await home.run('cp', '-rL', '/usr/share/doc/python3.11/html', 'www');
    const files = readdirSync(home.path('www'), { recursive: true, encoding: 'utf8' });
    const pages = files.filter((file) => file.endsWith('.html') && !ORPHANS.test(file));
    for (const page of pages) {
      const path = home.path('www', page);
      writeFileSync(path, readFileSync(path, 'utf8').replace('</head>', `<!-- ${markerFor(page)} --></head>`));
    }
    await serveApache(setting);
    return { url: `${origin}/`, markers: pages.map(markerFor) };
  });
}

/** Apache's listings of 72 text files in 31 folders. Each listing can be sorted in eight ways. */
export function startListings(): Promise<RunningSite> {
  return startSite('Directory listings', APACHE_PACKAGES, async (setting) => {
    const files = TOPICS.slice(0, 6).flatMap((project) =>
      ['1.0', '1.1', '2.0', '2.1'].flatMap((version) =>
        ['NEWS', 'INSTALL', 'manual'].map((name) => `${project.toLowerCase()}/${version}/${name}.txt`),
      ),
    );
    for (const file of files) setting.home.write(`www/${file}`, article(file));
    await serveApache(
      setting,
      'Options +Indexes',
      'IndexOptions FancyIndexing VersionSort HTMLTable NameWidth=* Charset=UTF-8',
      'Alias /icons/ /usr/share/apache2/icons/',
      'AddIcon /icons/back.gif ..',
      'AddIcon /icons/folder.gif ^^DIRECTORY^^',
      'AddIcon /icons/blank.gif ^^BLANKICON^^',
      'DefaultIcon /icons/text.gif',
    );
    return { url: `${setting.origin}/`, markers: files.map(markerFor) };
  });
}
