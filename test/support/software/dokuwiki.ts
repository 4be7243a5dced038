import { createHash, randomUUID } from 'node:crypto';
import { readdirSync, rmSync, utimesSync } from 'node:fs';
import { article, markerFor, prose, TOPICS } from './content.ts';
import type { Installation } from './installation.ts';
import { servePhp } from './php.ts';
import { logIn, type RunningSite, startSite } from './site.ts';

export const DOKUWIKI_PACKAGES = ['dokuwiki', 'php-cli'];
const DATA_FOLDERS = 'attic cache index locks log media media_attic media_meta meta pages tmp'.split(' ');
/** DokuWiki marks a page noindex and nofollow for five days after an edit. */
const WRITTEN_AT = new Date('2024-03-01T12:00:00Z');
const idsOf = (namespace: string, topics: string[]): string[] =>
  topics.map((topic) => `${namespace}:${topic.toLowerCase()}`);
const PUBLIC_IDS = idsOf('public', TOPICS.slice(0, 5));
const PRIVATE_IDS = idsOf('private', TOPICS.slice(5, 20));

export interface DokuWiki extends RunningSite {
  cookiesFile: string;
  /** Those of `markers` that only a member can read. */
  privateMarkers: string[];
  harm(): Promise<string[]>;
  /** Makes every cookie given out so far worthless, at once. */
  lapse(): void;
  /** The password of `member`, until the next `lapse`. */
  password(): string;
  /** Ends every session, as a time-out does. The password stays good. */
  expire(): void;
  /** Writes a good cookie to `cookiesFile`. */
  signIn(): Promise<void>;
}

/** Debian spreads DokuWiki over three folders, and only the web server's user may read the data. */
async function install(home: Installation): Promise<void> {
  await home.run('sh', '-c', 'mkdir -p wiki/conf && cp -rL /usr/share/dokuwiki/* wiki && rm wiki/inc/preload.php');
  await home.run('find', '/etc/dokuwiki', '-maxdepth', '1', '-type', 'f', '-exec', 'cp', '{}', 'wiki/conf', ';');
  await home.run('mkdir', '-p', ...DATA_FOLDERS.map((name) => `data/${name}`));
  const settings = { title: 'Club wiki', savedir: home.path('data'), useacl: 1, updatecheck: 0, dnslookups: 0 };
  const lines = Object.entries(settings).map(([key, value]) => `$conf['${key}'] = ${JSON.stringify(value)};`);
  home.write('wiki/conf/local.php', `<?php\n${lines.join('\n')}\n`);
  home.write('wiki/conf/acl.auth.php', '* @ALL 1\n* @user 8\nprivate:* @ALL 0\nprivate:* @user 8\n');
}

function writePages(home: Installation): void {
  const write = (id: string, text: string, links: string[]): void => {
    const list = links.map((link) => `  * [[:${link}]]\n`).join('');
    const source = `====== ${id.split(':').at(-1)} ======\n\n${text}\n\n${list}`;
    utimesSync(home.write(`data/pages/${id.replace(':', '/')}.txt`, source), WRITTEN_AT, WRITTEN_AT);
  };
  write('start', prose('start'), [...PUBLIC_IDS, PRIVATE_IDS[0]]);
  for (const id of [...PUBLIC_IDS, ...PRIVATE_IDS]) {
    // The signs for "no markup" split the marker in the source, so that an edit form does not count as the page.
    write(id, article(id).replace('keyword', 'key%%word%%'), id === PRIVATE_IDS[0] ? PRIVATE_IDS.slice(1) : ['start']);
  }
}

/** Five public pages and 15 private ones, at /doku.php?id=ID. The first private page links to the other 14. */
export function startDokuWiki(): Promise<DokuWiki> {
  return startSite('DokuWiki', DOKUWIKI_PACKAGES, async (setting) => {
    const { home, origin, requests } = setting;
    await install(home);
    writePages(home);
    await servePhp(setting, home.path('wiki'));

    let password = '';
    // The cookie holds the password, so ending the session alone would not be enough.
    const lapse = (): void => {
      password = randomUUID();
      const hash = createHash('sha1').update(password).digest('hex');
      home.write('wiki/conf/users.auth.php', `member:${hash}:Member:member@example.invalid:user\n`);
      for (const name of readdirSync(home.path('sessions'))) rmSync(home.path('sessions', name), { force: true });
    };
    const signIn = async (): Promise<void> => {
      await logIn(setting, '/doku.php', { do: 'login', id: 'start', u: 'member', p: password });
    };
    const harm = async (): Promise<string[]> => {
      const isSignedOut = requests.some(({ path, status }) => path.includes('do=logout') && status === 302);
      // Opening a page's edit form locks other members out of it for 15 minutes. The indexer's lock has another name.
      const locks = readdirSync(home.path('data/locks')).filter((name) => /^[0-9a-f]{32}\.lock$/.test(name)).length;
      return [...(isSignedOut ? ['signed out'] : []), ...(locks > 0 ? [`${locks} locked for editing`] : [])];
    };
    lapse();
    await signIn();
    return {
      url: `${origin}/doku.php`,
      markers: [...PUBLIC_IDS, ...PRIVATE_IDS].map(markerFor),
      privateMarkers: PRIVATE_IDS.map(markerFor),
      cookiesFile: home.path('cookies.txt'),
      harm,
      lapse,
      password: () => password,
      expire() {
        // The cookie holds the password, encrypted with this salt.
        home.write('data/meta/_htcookiesalt', randomUUID());
        home.write('data/meta/_htcookiesalt2', randomUUID());
        for (const name of readdirSync(home.path('sessions'))) rmSync(home.path('sessions', name), { force: true });
      },
      signIn,
    };
  });
}
