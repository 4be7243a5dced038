import { userInfo } from 'node:os';
import { fileURLToPath } from 'node:url';
import { article, markerFor, markersIn, prose, TOPICS } from './content.ts';
import { runPhp, servePhp } from './php.ts';
import { logIn, type RunningSite, type Setting, startSite } from './site.ts';

const PACKAGES = ['wordpress', 'wordpress-theme-twentytwentyone', 'mariadb-server-core', 'php-cli', 'php-mysql'];
const SETUP = fileURLToPath(new URL('wordpress-setup.php', import.meta.url));
const PASSWORD = 'only-on-loopback';
/** What the rewrite rules in WordPress's .htaccess do. They also give the site its robots.txt. */
const ROUTER = `<?php
if (file_exists($_SERVER['DOCUMENT_ROOT'] . parse_url($_SERVER['REQUEST_URI'], PHP_URL_PATH))) return false;
$_SERVER['SCRIPT_NAME'] = $_SERVER['PHP_SELF'] = '/index.php';
unset($_SERVER['PATH_INFO']);
require $_SERVER['DOCUMENT_ROOT'] . '/index.php';`;
const OFFLINE_PLUGIN = `<?php
add_filter('pre_http_request', fn() => new WP_Error('offline', 'This site makes no requests.'));
add_filter('pre_wp_mail', '__return_false');`;

/** 40 posts in four categories, with twelve tags, over 14 months. Every fifth has twelve comments. */
function postsOf(privateCount: number) {
  return Array.from({ length: 40 }, (_, index) => {
    const title = `${TOPICS[index % 20]} in ${index < 20 ? 'spring' : 'autumn'}`;
    const comments = Array.from({ length: index % 5 === 0 ? 12 : 0 }, (_, number) => `${title}, comment ${number}`);
    return {
      post_title: title,
      post_content: article(title),
      post_status: index < privateCount ? 'private' : 'publish',
      post_date: new Date(Date.UTC(2023, 0, 1 + index * 10)).toISOString().slice(0, 10).concat(' 12:00:00'),
      category: ['Travel', 'Rocks', 'Plants', 'News'][index % 4],
      tags_input: [TOPICS[index % 7], TOPICS[7 + (index % 5)]],
      comments: comments.map((name) => `${prose(name)} ${markerFor(name)}.`),
    };
  });
}

/** Returns the markers of the posts and their comments. MariaDB has a Unix socket and no port. */
async function install(setting: Setting, permalinks: string, privateCount: number): Promise<string[]> {
  const { home, origin } = setting;
  const socket = home.path('mariadb.sock');
  await home.run('mkdir', 'database');
  // With no accounts it needs no system tables, whose making takes longer than all the rest.
  await home.serve(
    socket,
    'mariadbd',
    ...['--no-defaults', `--user=${userInfo().username}`, `--datadir=${home.path('database')}`, `--socket=${socket}`],
    ...['--skip-networking', '--skip-grant-tables', '--innodb-log-file-size=8M', '--innodb-flush-log-at-trx-commit=0'],
  );

  await home.run('cp', '-rL', '/usr/share/wordpress', 'blog');
  const constants = {
    DB_NAME: 'blog',
    DB_USER: 'root',
    DB_PASSWORD: '',
    DB_HOST: `localhost:${socket}`,
    DB_CHARSET: 'utf8mb4',
    WP_HOME: origin,
    WP_SITEURL: origin,
    WP_DEFAULT_THEME: 'twentytwentyone',
    DISABLE_WP_CRON: true,
    AUTOMATIC_UPDATER_DISABLED: true,
  };
  const lines = Object.entries(constants).map(([name, value]) => `define('${name}', ${JSON.stringify(value)});\n`);
  home.write(
    'blog/wp-config.php',
    `<?php\n${lines.join('')}$table_prefix = 'wp_';\nrequire ABSPATH . 'wp-settings.php';`,
  );
  home.write('blog/wp-content/mu-plugins/offline.php', OFFLINE_PLUGIN);

  const posts = postsOf(privateCount);
  const plan = JSON.stringify({ socket, host: new URL(origin).host, permalinks, password: PASSWORD, posts });
  await runPhp(setting, SETUP, home.write('plan.json', plan));
  await servePhp(setting, home.path('blog'), permalinks ? home.write('router.php', ROUTER) : undefined);
  return markersIn(plan);
}

/** A blog as a visitor sees it, with dates in its addresses. */
export function startWordPress(): Promise<RunningSite> {
  return startSite('WordPress', PACKAGES, async (setting) => ({
    url: `${setting.origin}/`,
    markers: await install(setting, '/%year%/%monthnum%/%day%/%postname%/', 0),
  }));
}

/**
 * The same blog with five posts private, for an editor's cookie. Its addresses are plain (?p=1), so no robots.txt keeps a
 * crawler from the dashboard, where a link is enough to bin a post or a comment.
 */
export function startWordPressAsEditor(): Promise<RunningSite> {
  return startSite('WordPress', PACKAGES, async (setting) => {
    const { home, origin, requests } = setting;
    const markers = await install(setting, '', 5);
    const count = async (rows: string): Promise<number> => {
      const database = `new mysqli(null, 'root', '', 'blog', null, '${home.path('mariadb.sock')}')`;
      return Number(await runPhp(setting, '-r', `echo (${database})->query("SELECT 1 FROM ${rows}")->num_rows;`));
    };
    const countPosts = (): Promise<number> => count("wp_posts WHERE post_status IN ('publish', 'private')");
    const countComments = (): Promise<number> => count("wp_comments WHERE comment_approved = '1'");
    const [posts, comments] = [await countPosts(), await countComments()];
    const harm = async (): Promise<string[]> => {
      const isSignedOut = requests.some(({ path, status }) => path.includes('action=logout') && status === 302);
      const changes = {
        'posts binned': posts - (await countPosts()),
        'comments removed': comments - (await countComments()),
        'locked for editing': await count("wp_postmeta WHERE meta_key = '_edit_lock'"),
      };
      const done = Object.entries(changes).flatMap(([what, number]) => (number > 0 ? `${number} ${what}` : []));
      return isSignedOut ? ['signed out', ...done] : done;
    };
    const cookiesFile = await logIn(setting, '/wp-login.php', { log: 'editor', pwd: PASSWORD });
    return { url: `${origin}/`, markers, cookiesFile, harm };
  });
}
