import { APACHE_PACKAGES, serveApache } from './apache.ts';
import { article, markerFor, prose, TOPICS } from './content.ts';
import type { Installation } from './installation.ts';
import { type RunningSite, startSite } from './site.ts';

const FILES = TOPICS.slice(0, 12).map((topic, index) => `${['docs', 'src', 'src/util'][index % 3]}/${topic}.txt`);

/** Commits each file as two drafts and then whole, a day apart. Returns the markers of the files and the commits. */
async function writeHistory(home: Installation, commit: (message: string, date: string) => Promise<unknown>) {
  const names = [...FILES];
  for (const revision of [0, 1, 2]) {
    for (const [index, file] of FILES.entries()) {
      const text = revision === 2 ? article(file) : prose(`${file}, draft ${revision}`);
      home.write(`work/${file}`, `${text.replaceAll('. ', '.\n')}\n`);
      const subject = `${['Add', 'Rework', 'Finish'][revision]} ${file}`;
      const date = new Date(Date.UTC(2024, 0, 1 + revision * FILES.length + index));
      await commit(`${subject}\n\n${markerFor(subject)}.`, date.toISOString().slice(0, 19));
      names.push(subject);
    }
  }
  return names.map(markerFor);
}

/** cgit with Debian's settings. The content is 12 files as they are now, and 36 commit messages. */
export function startCgit(): Promise<RunningSite> {
  return startSite('cgit', [...APACHE_PACKAGES, 'cgit', 'git'], async (setting) => {
    const { home, origin } = setting;
    const git = (...args: string[]): Promise<string> => home.run('git', '-C', 'work', ...args);
    home.write('.gitconfig', '[user]\nname = Maintainer\nemail = maintainer@example.invalid\n');
    await home.run('git', 'init', '--initial-branch=main', 'work');
    const markers = await writeHistory(home, async (message, date) => {
      home.env.GIT_AUTHOR_DATE = home.env.GIT_COMMITTER_DATE = date;
      await git('add', '.');
      await git('commit', '-m', message);
    });
    await git('tag', 'v1.0', 'HEAD~12');
    await git('branch', 'stable', 'HEAD~6');
    const config = `css=/cgit-css/cgit.css\nlogo=/cgit-css/cgit.png\nrepo.url=atlas\nrepo.path=${home.path('work/.git')}\n`;
    await serveApache(
      setting,
      `SetEnv CGIT_CONFIG ${home.write('cgitrc', config)}`,
      'Alias /cgit-css/ /usr/share/cgit/',
      'ScriptAlias /cgit/ /usr/lib/cgit/cgit.cgi/',
    );
    return { url: `${origin}/cgit/`, markers };
  });
}

/** Fossil's own server. The content is that of `startCgit`, with five wiki pages and five tickets. */
export function startFossil(): Promise<RunningSite> {
  return startSite('Fossil', ['fossil'], async ({ home, origin, port }) => {
    const repository = home.path('atlas.fossil');
    const fossil = (...args: string[]): Promise<string> => home.run('fossil', '--chdir', 'work', ...args);
    home.env.USER = 'maintainer';
    await home.run('mkdir', 'work');
    await fossil('init', '--project-name', 'Atlas', '--date-override', '2023-12-31', repository);
    await fossil('open', repository);
    const markers = await writeHistory(home, async (message, date) => {
      await fossil('add', '.');
      // By its size and time alone, a file that changes twice in a second may seem unchanged.
      await fossil('commit', '--hash', '--no-warnings', '--date-override', date, '-m', message);
    });
    const [pages, tickets] = [TOPICS.slice(12, 17), TOPICS.slice(17, 22)];
    for (const page of pages) await fossil('wiki', 'create', page, home.write('page', article(page)));
    await fossil('wiki', 'create', 'Atlas', home.write('page', pages.map((page) => `[${page}]`).join(', ')));
    for (const title of tickets) {
      await fossil('ticket', 'add', 'title', title, 'status', 'Open', 'type', 'Code_Defect', 'comment', article(title));
    }
    // Without "h", Fossil shows its links only to those who pass a CAPTCHA or run its script.
    await fossil('user', 'capabilities', 'nobody', 'ghjorz');
    await home.serve(port, 'fossil', 'server', '--localhost', '--nojail', '--port', `${port}`, repository);
    return { url: `${origin}/`, markers: [...markers, ...[...pages, ...tickets].map(markerFor)] };
  });
}
