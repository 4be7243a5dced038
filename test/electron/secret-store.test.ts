import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { AttachableEngine } from '../../electron/attachable-engine.ts';
import { EngineHost } from '../../electron/engine-host.ts';
import { type Keychain, SecretStore, withoutSecrets } from '../../electron/secret-store.ts';
import { endlessSite, startServer } from '../remote/support.ts';
import { tempDir, until } from '../support/crawl.ts';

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
    const local = new EngineHost(() => store.all());
    onTestFinished(() => local.close());
    return { store, local, engine: new AttachableEngine(local, store) };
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

test('what a locked keychain cannot read is not written over', async () => {
  const path = join(tempDir(), 'secrets.bin');
  await openStore(path, synchronous).keep({ A: '1' });
  const locked = openStore(path, { ...asynchronous, decryptStringAsync: () => Promise.reject(new Error('locked')) });
  await locked.keep({ B: '2' });
  expect(locked.warnings[0]).toContain('cannot be read');
  expect(await openStore(path, asynchronous).all()).toEqual({ A: '1' });
});

test('secrets are taken from a fleet’s URL and from answers, but not from a check', () => {
  const valuesOf = (name: string, input: object) => Object.values(withoutSecrets({ name, input }).values);
  const redis = 'redis://:hunter2@redis.test';
  expect(valuesOf('watchFleet', { redis, name: 'news' })).toEqual(['hunter2']);
  expect(valuesOf('provideSecrets', { values: { A: 'b' } })).toEqual(['b']);
  expect(valuesOf('checkConfig', { config: { redis } })).toEqual([]);
});
