import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test, vi } from 'vitest';
import { AttachableEngine } from '../../electron/attachable-engine.ts';
import { EngineHost } from '../../electron/engine-host.ts';
import { type Keychain, SecretStore } from '../../electron/secret-store.ts';
import { endlessSite, startServer } from '../remote/support.ts';
import { tempDir, until } from '../support/crawl.ts';
import { startSite, tree } from '../support/site.ts';

const flipped = (bytes: Buffer) => Buffer.from(bytes.map((byte) => ~byte));
const synchronous: Keychain = {
  isEncryptionAvailable: () => true,
  encryptString: (text) => flipped(Buffer.from(text)),
  decryptString: (bytes) => flipped(bytes).toString(),
};
const asynchronous: Keychain = {
  isAsyncEncryptionAvailable: async () => true,
  encryptStringAsync: async (text) => flipped(Buffer.from(text)),
  decryptStringAsync: async (bytes) => ({ result: flipped(bytes).toString(), shouldReEncrypt: false }),
};

function openStore(path: string, keychain: Keychain) {
  const warnings: string[] = [];
  return Object.assign(new SecretStore(path, keychain, (message) => warnings.push(message)), { warnings });
}

test.each([
  ['synchronous', synchronous],
  ['asynchronous', asynchronous],
])('with the %s keychain, a crawl resumes after a restart until its secrets are forgotten', async (_name, keychain) => {
  const [site, home] = [await endlessSite(), tempDir()];
  const [path, dir] = [join(home, 'secrets.bin'), join(home, 'crawl')];
  const startApp = () => {
    const store = openStore(path, keychain);
    const local = new EngineHost(store);
    onTestFinished(() => local.close());
    return { store, local, engine: new AttachableEngine(local.openSession(), store) };
  };
  const first = startApp();
  const targets = { '127.0.0.1': { headers: { Authorization: 'Bearer hunter2' } } };
  await first.engine.request('start', { dir, config: { seeds: [`${site.origin}/0`], rate: 10, targets } });
  await first.local.close();
  expect(readFileSync(path, 'latin1')).not.toContain('hunter2');

  const { engine, store, local } = startApp();
  const before = site.paths().length;
  await engine.request('open', { dir });
  await engine.request('resume', {});
  await until(() => site.paths().length > before + 1);
  expect(site.hits.at(-1)?.headers.authorization).toBe('Bearer hunter2');
  await engine.request('stop', {});

  // A server that has the same collection is not told the value.
  await engine.attach((await startServer({ root: dir })).address, '');
  await engine.request('open', { dir });
  expect(await engine.request('missingSecrets', {})).toHaveLength(1);
  await engine.detach();

  await engine.request('open', { dir });
  await store.forget();
  await local.restart();
  expect(existsSync(path)).toBe(false);
  await expect(engine.request('resume', {})).rejects.toThrow('needs secrets');
});

test.each([
  ['the plain-text backend', { ...synchronous, getSelectedStorageBackend: () => 'basic_text' as const }],
  ['no encryption', { isEncryptionAvailable: () => false }],
])('with %s nothing is written, and the user is told once', async (_name, keychain) => {
  const path = join(tempDir(), 'secrets.bin');
  const store = openStore(path, keychain);
  await store.keep({ A: '1' });
  await store.keep({ B: '2' });
  expect([existsSync(path), await store.all()]).toEqual([false, { A: '1', B: '2' }]);
  expect(store.warnings).toEqual([expect.stringContaining('No keychain')]);
});

test("a site's cookies are stored encrypted, outlive a restart, and are forgotten with the secrets", async () => {
  const site = await startSite((path) => ({
    body: tree(9)(path),
    headers: path === '/0' ? { 'Set-Cookie': 'sid=hunter2' } : undefined,
  }));
  const home = tempDir();
  const [dir, folder] = [join(home, 'crawl'), join(home, 'andante', 'cookies')];
  vi.stubEnv('XDG_STATE_HOME', home);
  const cookieSentAfterRestart = async (maxPages: number) => {
    const host = new EngineHost(openStore(join(home, 'secrets.bin'), asynchronous));
    onTestFinished(() => host.close());
    const config = { seeds: [`${site.origin}/0`], preset: 'own-site', maxPages };
    const session = host.openSession();
    await session.request('open', { dir, create: true });
    await (maxPages === 1
      ? session.request('start', { dir, config })
      : session.request('resume', { config: { maxPages } }));
    await until(() => site.paths().length === maxPages && host.crawls.running === 0);
    await host.close();
    return site.hits.at(-1)?.headers.cookie;
  };
  await cookieSentAfterRestart(1);
  const texts = readdirSync(folder).map((name) => readFileSync(join(folder, name), 'utf8'));
  expect(texts.map((text) => text.includes('hunter2'))).toEqual([false]);
  expect(await cookieSentAfterRestart(2)).toBe('sid=hunter2');
  await openStore(join(home, 'secrets.bin'), asynchronous).forget();
  expect(await cookieSentAfterRestart(3)).toBeUndefined();
});

test('what a locked keychain cannot read is not written over', async () => {
  const path = join(tempDir(), 'secrets.bin');
  await openStore(path, synchronous).keep({ A: '1' });
  const locked = openStore(path, { ...asynchronous, decryptStringAsync: () => Promise.reject(new Error('locked')) });
  await locked.keep({ B: '2' });
  expect(locked.warnings[0]).toContain('cannot be read');
  expect(await openStore(path, asynchronous).all()).toEqual({ A: '1' });
});

test('each collection and each saved file keeps its own cookie over a restart, and an undone one is dropped', async () => {
  const [site, home] = [await endlessSite(), tempDir()];
  const startApp = () => {
    const store = openStore(join(home, 'secrets.bin'), synchronous);
    const local = new EngineHost(store);
    onTestFinished(() => local.close());
    return { store, local, engine: new AttachableEngine(local.openSession(), store) };
  };
  const sending = (Cookie: string) => ({ targets: { '127.0.0.1': { headers: { Cookie } } } });
  const base = { seeds: [`${site.origin}/0`], preset: 'own-site', maxRate: 50 };
  const cookieSent = async (engine: AttachableEngine) => {
    const count = site.hits.length;
    await until(() => site.hits.length > count + 1);
    await engine.request('stop', {});
    return site.hits.at(-1)?.headers.cookie;
  };
  const first = startApp();
  for (const name of ['a', 'b']) {
    await first.engine.request('start', { dir: join(home, name), config: { ...base, ...sending(`member=${name}`) } });
    await first.engine.request('stop', {});
  }
  const { undo } = await first.engine.request('configure', { config: sending('member=undone') });
  await first.engine.request('edit', { patch: undo });
  const file = await first.engine.forSettingsFile((await first.engine.request('snapshot', {})).config);
  await first.engine.forSettingsFile(sending('member=draft'));
  expect(JSON.stringify(file)).not.toContain('member=');
  await first.local.close();

  const { engine, store } = startApp();
  expect(Object.values(await store.all())).not.toContain('member=undone');
  for (const name of ['a', 'b']) {
    await engine.request('open', { dir: join(home, name) });
    await engine.request('resume', {});
    expect(await cookieSent(engine)).toBe(`member=${name}`);
  }
  await engine.request('start', { dir: join(home, 'c'), config: { ...base, ...file } });
  expect(await cookieSent(engine)).toBe('member=b');

  // Release 1 stored each value under its bare name.
  await engine.request('close', {});
  await store.forget();
  await store.keep({ ANDANTE_HEADER_127_0_0_1_COOKIE: 'member=a' });
  const upgraded = startApp().engine;
  await upgraded.request('open', { dir: join(home, 'a') });
  await upgraded.request('resume', {});
  expect(await cookieSent(upgraded)).toBe('member=a');
});
