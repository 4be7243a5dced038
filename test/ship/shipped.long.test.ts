import { createHash } from 'node:crypto';
import {
  chmodSync,
  existsSync,
  mkdirSync,
  mkdtempSync,
  readdirSync,
  readFileSync,
  statSync,
  symlinkSync,
  writeFileSync,
} from 'node:fs';
import { rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { buffer } from 'node:stream/consumers';
import { pathToFileURL } from 'node:url';
import { FuseV1Options, getCurrentFuseWire } from '@electron/fuses';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { ZipFile } from 'yazl';
import { ROOT } from '../../scripts/bundles.ts';
import { copyCheckout, copySources, linkTree } from '../../scripts/support.ts';
import { ELECTRON_VERSION, VERSION } from '../../src/system/process.ts';
import { isRoot } from '../../src/system/system-packages.ts';
import { canOpenWindow, PATIENTLY } from '../e2e/app.ts';
import { endlessSite } from '../remote/support.ts';
import { capturesIn, tempDir, until } from '../support/crawl.ts';
import { pdf } from '../support/pdf.ts';
import { page, startSite, typed } from '../support/site.ts';
import { startWebhook } from '../watch/support.ts';
import { crawlAndSteer, renderAndWatch, scriptBuiltShop, steer } from './journeys.ts';
import { applyFix, startWithoutNamespaces } from './no-namespaces.ts';
import { connectToWindow, isReleaseCheck, run, start, startWindow } from './support.ts';

const PDF = typed('application/pdf', pdf('急須'));

const BUILD_MS = 400_000;
const isLinux = process.platform === 'linux';
const scratch = mkdtempSync(join(tmpdir(), 'andante-ship-'));
const clone = join(scratch, 'a clone');
const prefix = join(scratch, 'global é');
const andante = join(prefix, 'bin/andante');
const app = join(scratch, 'the app', 'andante-monitor');
const installed = join(prefix, 'lib/node_modules/andante');
const project = join(scratch, 'project');
const filesIn = (dir: string) =>
  readdirSync(dir, { recursive: true, encoding: 'utf8' }).filter((name) => statSync(join(dir, name)).isFile());

// Packing and packaging rebuild dist/, from which the other tests are running.
beforeAll(() => copyCheckout(clone), BUILD_MS);
afterAll(() => rm(scratch, { recursive: true, force: true }), BUILD_MS);

async function installTarball() {
  if (existsSync(andante)) return;
  const tarball = join(scratch, `andante-${VERSION}.tgz`);
  await run(clone, 'npm', 'pack', '--pack-destination', scratch);
  await run(scratch, 'npm', 'install', '--global', '--prefix', prefix, tarball);
  mkdirSync(join(project, 'node_modules'), { recursive: true });
  writeFileSync(join(project, 'package.json'), '{ "type": "module" }');
  symlinkSync(installed, join(project, 'node_modules/andante'));
}

async function packageApp() {
  if (existsSync(app)) return;
  const unpacked = process.arch === 'x64' ? 'linux-unpacked' : `linux-${process.arch}-unpacked`;
  await run(clone, 'npm', 'run', 'package');
  // Out of the clone, so that a package which the build lacks cannot be found in a folder above it.
  await run(clone, 'mv', join('release', unpacked), dirname(app));
}

describe.runIf(isLinux)('the packed package', () => {
  beforeAll(installTarball, BUILD_MS);

  test('holds the build and the manual, and no path of the machine that made it', () => {
    const names = filesIn(installed).filter((name) => !name.startsWith('node_modules'));
    const wanted =
      /^(package\.json|README\.md|LICENSE|docs\/.+\.(md|json|png|svg)|dist\/cmaps\/LICENSE|dist\/.+\.(c?js|css|html|woff2|png|txt|bcmap|d\.ts))$/;
    expect(names.filter((name) => !wanted.test(name))).toEqual([]);
    expect(names.filter((name) => readFileSync(join(installed, name)).includes(scratch))).toEqual([]);
    expect(readFileSync(join(installed, 'dist/third-party-licences.txt'), 'utf8')).toMatch(
      /^react \d.+\n\nMIT License/m,
    );
  });

  test('its commands crawl, extract and verify', async () => {
    const site = await startSite({ '/': page('Home', '/next', '/a.pdf'), '/next': page('Next'), '/a.pdf': PDF });
    const dir = tempDir();
    await run(dir, andante, 'crawl', site.origin, '--out', 'my site', '--preset', 'own-site');
    expect(await run(dir, andante, 'extract', 'my site', '--field', 'title=title')).toMatch(/Home.*Next/s);
    expect(await run(dir, andante, 'search', 'my site', '急須')).toContain('/a.pdf');
    expect(await run(dir, andante, 'cat', 'my site', site.origin, '--markdown')).toContain('# Home');
    await run(dir, andante, 'extract', 'my site', '--field', 'a=json:$.a', '--out', 'rows.parquet');
    await run(dir, andante, 'verify', 'my site');
  });

  test('its library is typed under both resolutions, and runs', async () => {
    const site = await startSite({ '/': page('Home') });
    const source = `import { crawl, openCollection } from 'andante';
      // @ts-expect-error Were the options untyped, this would pass.
      export const wrong = () => crawl({ out: 'out', maxPages: 'many' });
      const saved: number = (await crawl({ out: 'out', seeds: ['${site.origin}'], preset: 'own-site' })).saved;
      const collection = openCollection('out');
      for await (const { url } of collection.pages()) console.log(saved, url);
      collection.close();`;
    writeFileSync(join(project, 'main.ts'), source);
    const tsc = [join(ROOT, 'node_modules/.bin/tsc'), 'main.ts', '--strict', '--target', 'es2022'] as const;
    await run(project, ...tsc, '--module', 'preserve', '--moduleResolution', 'bundler', '--noEmit');
    await run(project, ...tsc, '--module', 'nodenext');
    expect(await run(project, process.execPath, 'main.js')).toBe(`1 ${site.origin}/\n`);
  });

  test.runIf(canOpenWindow)('it opens the monitor', async () => {
    const { window, stop } = await startWindow(andante, tempDir(), ['--demo']);
    await expect.poll(() => window.getByRole('slider').count(), PATIENTLY).toBe(10);
    expect(await stop()).toBe(0);
  });

  test('it fetches Electron into the cache, and serves a browser if the download is not the real one', async () => {
    const zip = new ZipFile();
    zip.addBuffer(Buffer.from('#!/bin/sh\necho "opening $1"\n'), 'electron', { mode: 0o100755 });
    zip.end();
    const bytes = await buffer(zip.outputStream);
    const sums = `${createHash('sha256').update(bytes).digest('hex')} *electron-v${ELECTRON_VERSION}-linux-${process.arch}.zip`;
    const mirror = await startSite((path) => typed('application/octet-stream', path.endsWith('.zip') ? bytes : sums));
    const [home, programs] = [tempDir(), tempDir()];
    // Without micromamba there is no other source.
    symlinkSync(process.execPath, join(programs, 'node'));
    symlinkSync((await run(home, 'sh', '-c', 'command -v npm')).trim(), join(programs, 'npm'));
    const env = {
      PATH: programs,
      DISPLAY: 'unused',
      XDG_CACHE_HOME: home,
      ANDANTE_HOME: home,
      ELECTRON_MIRROR: `${mirror.origin}/`,
      ELECTRON_OVERRIDE_DIST_PATH: '',
      npm_config_prefer_offline: 'true',
    };
    const before = filesIn(installed);

    const refused = start(andante, [], env);
    const address = await refused.printed(/http:\/\/127\.0\.0\.1:\d+\/(?=\S*token)/);
    expect(refused.output()).toMatch(/could not be downloaded \(.*checksum.*served to a browser/s);
    expect((await fetch(`${address}main.js`)).headers.get('content-type')).toBe('text/javascript');
    expect(readdirSync(join(home, 'andante'))).toEqual([]);
    await refused.stop();

    for (const isFirst of [true, false]) {
      const trusting = start(andante, [], { ...env, electron_use_remote_checksums: '1' });
      await trusting.printed(/opening .*\n/);
      expect(trusting.output()).toContain(`opening ${installed}\n`);
      expect(trusting.output().includes('Downloading')).toBe(isFirst);
      expect(await trusting.exited).toBe(0);
    }
    expect(readdirSync(join(home, 'andante'))).toEqual([`electron-${ELECTRON_VERSION}`]);
    // A global install may be read-only.
    expect(filesIn(installed)).toEqual(before);
  }, 120_000);
});

describe.runIf(isLinux && canOpenWindow)('the packaged app', () => {
  beforeAll(packageApp, BUILD_MS);

  test('has its fuses set, and only English locales', async () => {
    const wire = await getCurrentFuseWire(app);
    const wanted = {
      RunAsNode: '0',
      EnableNodeOptionsEnvironmentVariable: '1',
      EnableNodeCliInspectArguments: '0',
      GrantFileProtocolExtraPrivileges: '0',
      OnlyLoadAppFromAsar: '1',
      EnableEmbeddedAsarIntegrityValidation: '1',
      EnableCookieEncryption: '1',
    };
    const stateOf = (name: string) => String.fromCharCode(wire[FuseV1Options[name]]);
    expect(Object.fromEntries(Object.keys(wanted).map((name) => [name, stateOf(name)]))).toEqual(wanted);
    expect(readdirSync(join(dirname(app), 'locales')).sort()).toEqual(['en-GB.pak', 'en-US.pak']);
  });

  test('crawls the demo, replays a page, and quits cleanly each time', async () => {
    const home = tempDir();
    const { window, pageAt, stop } = await startWindow(app, home, [], { ELECTRON_RUN_AS_NODE: '1' });
    await window.getByRole('button', { name: 'Try the demo' }).click();
    await expect.poll(() => window.getByRole('slider').count(), PATIENTLY).toBe(10);
    const dir = join(home, 'collections', readdirSync(join(home, 'collections'))[0] ?? '');
    const goodPages = () =>
      capturesIn(dir).filter(
        ({ kind, verdict, title }) => kind === 'page' && verdict === 'ok' && title && !title.startsWith('Sign in'),
      );
    await expect.poll(() => goodPages().length, PATIENTLY).toBeGreaterThan(10);

    await window.getByRole('navigation').getByRole('button', { name: 'Archive' }).click();
    // The longest address is part of no other, so its row is in view.
    const [{ url, title }] = goodPages().sort((a, b) => b.url.length - a.url.length);
    await window.getByLabel('Filter by URL or title').fill(url);
    await window.getByRole('grid', { name: 'Captures' }).getByText(title, { exact: true }).first().click();
    const view = await pageAt(/^http:/);
    await expect.poll(() => view.title(), PATIENTLY).toBe(title);
    expect(await stop()).toBe(0);
    expect(readdirSync(dir).filter((name) => name.endsWith('.open'))).toEqual([]);

    // While the threads are still loading, which is when ending one is most delicate.
    for (const args of [[dir], ['--demo'], []]) expect(await (await startWindow(app, home, args)).stop()).toBe(0);
  }, 180_000);

  test('reads a large page in another charset and a PDF, on threads that load from the asar', async () => {
    // Only a page past the small limits goes to an extraction thread.
    const html = `<meta charset=koi8-r><title>\xcd\xc9\xd2</title>${'<p>Some words.'.repeat(150_000)}`;
    const site = await startSite({ '/': typed('text/html', Buffer.from(html, 'latin1')), '/a.pdf': PDF });
    const dir = tempDir();
    await run(
      dir,
      process.execPath,
      join(ROOT, 'dist/cli.js'),
      'crawl',
      site.origin,
      `${site.origin}/a.pdf`,
      '--out',
      'site',
    );
    const { window, stop } = await startWindow(app, tempDir(), [join(dir, 'site')]);
    await window.getByRole('navigation').getByRole('button', { name: 'Extract' }).click();
    await window.getByLabel('Preview').getByRole('gridcell', { name: 'мир', exact: true }).waitFor({ timeout: 60_000 });
    await window.getByRole('navigation').getByRole('button', { name: 'Archive' }).click();
    await window.getByRole('grid', { name: 'Captures' }).getByText('a.pdf').first().click();
    await window.getByRole('tab', { name: 'Markdown' }).click();
    await window.getByText('急須').waitFor({ timeout: 60_000 });
    expect(await stop()).toBe(0);
  }, 120_000);
});

describe.runIf(isReleaseCheck)('before a release', { timeout: BUILD_MS }, () => {
  beforeAll(installTarball, BUILD_MS);
  beforeAll(packageApp, BUILD_MS);

  test('the tarball renders, watches and steers', async () => {
    await renderAndWatch(andante);
    await renderAndWatch(andante, '--browser', process.env.ANDANTE_TEST_ELECTRON);
    await crawlAndSteer(andante);
  });

  test('so does an install from a git URL', { timeout: 3 * BUILD_MS }, async () => {
    const [repository, target] = [join(scratch, 'repository'), join(scratch, 'from git')];
    copySources(repository);
    const author = ['-c', 'user.name=Test', '-c', 'user.email=test@example.org'];
    for (const words of [['init'], ['add', '.'], [...author, 'commit', '-m', 'All']])
      await run(repository, 'git', ...words);
    await run(scratch, 'npm', 'install', '--global', '--prefix', target, `git+${pathToFileURL(repository)}`);
    await rm(repository, { recursive: true });
    await renderAndWatch(join(target, 'bin/andante'));
    await crawlAndSteer(join(target, 'bin/andante'));
  });

  test('the packaged app renders with its own browser, keeps a watch, and is steered from a terminal', async () => {
    const [home, shop, hook, endless] = [tempDir(), await scriptBuiltShop(), await startWebhook(), await endlessSite()];
    const { window, stop } = await startWindow(app, home);
    const startRun = (dir: string, config: object) =>
      window.evaluate((input) => globalThis.andante.engine({ name: 'start', input }), { dir, config });
    const dir = join(home, 'shop');
    await startRun(dir, { seeds: [shop.origin], preset: 'own-site', render: 'always' });
    await window.locator('.run-state').getByText('Finished').waitFor({ timeout: 120_000 });
    expect(await run(home, andante, 'cat', dir, shop.origin, '--rendered')).toContain('<p class="price">13</p>');

    shop.price = 9.5;
    await window.getByRole('navigation').getByRole('button', { name: 'Schedule' }).click();
    await window.getByLabel('Crawl again every').fill('1d');
    await window.getByLabel('Webhook').fill(hook.origin);
    for (const name of ['Start watching', 'Run now']) await window.getByRole('button', { name }).click();
    await window.getByLabel('Notices').getByText('13 → 9.5').waitFor({ timeout: 120_000 });
    await until(() => hook.alerts.length === 1);

    await startRun(join(home, 'endless'), { seeds: [`${endless.origin}/0`] });
    await steer(andante, join(home, 'endless'));
    await window.locator('.run-state').getByText('Stopped').waitFor();
    expect(await stop()).toBe(0);
  });

  describe.runIf(isRoot)('a user without user namespaces', () => {
    const ADVICE = /AppArmor keeps it from creating user namespaces.*sudo chown.*userns,.*ANDANTE_NO_SANDBOX/s;
    const DEBUGGING = ['--remote-debugging-port=0', '--disable-gpu'];
    beforeAll(() => chmodSync(scratch, 0o755));

    async function expectSandboxedWindow(started) {
      const { window } = await connectToWindow(started);
      await window.getByRole('button', { name: 'Try the demo' }).waitFor();
      const scripts = await window.evaluate(() => globalThis.andante.desktop({ name: 'replayScripts', input: {} }));
      expect(scripts).toEqual({ result: 'sandboxed' });
    }

    test('is told the fix by the window, --render and login, and it works', async () => {
      const [electronDir, shop] = [join(scratch, 'electron-é'), await scriptBuiltShop()];
      linkTree(dirname(process.env.ANDANTE_TEST_ELECTRON), electronDir);
      const as = (args: string[], env = {}) =>
        startWithoutNamespaces(scratch, [andante, ...args], { ELECTRON_OVERRIDE_DIST_PATH: electronDir, ...env });
      const browser = ['--out', 'shop', '--browser', join(electronDir, 'electron')];
      const render = ['crawl', shop.origin, '--render', 'always', '--preset', 'own-site', ...browser];

      const monitor = await as([]);
      await monitor.printed(/served to a browser/);
      expect(monitor.output()).toMatch(ADVICE);
      for (const args of [render, ['login', shop.origin, ...browser]]) {
        const refused = await as(args);
        expect([await refused.exited, refused.output()]).toEqual([2, expect.stringMatching(ADVICE)]);
      }
      expect(shop.paths()).not.toContain('/hidden');
      const without = await as(render, { ANDANTE_NO_SANDBOX: '1' });
      expect([await without.exited, without.output()]).toEqual([
        0,
        expect.stringContaining("without Chromium's sandbox"),
      ]);

      applyFix(monitor.output(), electronDir);
      await expectSandboxedWindow(await as(DEBUGGING));
      const mended = await as(render);
      expect([await mended.exited, mended.output()]).toEqual([0, expect.not.stringContaining('sandbox')]);
      expect(shop.paths().filter((path) => path === '/hidden')).toHaveLength(2);
    });

    test('is told the fix by the packaged app, and it works', async () => {
      const as = (...command: string[]) => startWithoutNamespaces(scratch, [...command, ...DEBUGGING], {});
      await (await as(join(dirname(app), 'start-andante'))).printed(/cannot run from a path with a space/);
      const appDir = join(scratch, 'app');
      linkTree(dirname(app), appDir);
      const launcher = join(appDir, 'start-andante');
      const refused = await as(launcher);
      await refused.printed(ADVICE);
      // As an AppImage's own launcher starts it.
      const { window } = await connectToWindow(await as(join(appDir, 'andante-monitor'), '--no-sandbox'));
      await window.getByText(/without Chromium's sandbox.*sudo chown/s).waitFor();

      applyFix(refused.output(), appDir);
      await expectSandboxedWindow(await as(launcher));
    });
  });
});
