import { randomBytes } from 'node:crypto';
import { existsSync } from 'node:fs';
import { mkdir, readFile, rm } from 'node:fs/promises';
import { dirname } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import type { SafeStorage } from 'electron';
import pLimit from 'p-limit';
import * as z from 'zod';
import { messageOf } from '../src/protocol/errors.ts';
import type { SecretValues } from '../src/settings/secrets.ts';
import { writeAtomically } from '../src/system/files.ts';

/** Electron 41 has only the synchronous calls, and 46 only the others. */
export type Keychain = Partial<SafeStorage>;

const MEMORY_ONLY = 'Andante keeps passwords only until it quits, and asks for them when you resume.';

/** A collection's secret is stored under its name, this sign, and the collection's folder. No name holds the sign. */
const IN_FOLDER = '@';

/** The values of secrets, encrypted with a key that the system's keychain holds. */
export class SecretStore {
  private values: SecretValues = {};
  private readonly inTurn = pLimit(1);
  /** What cannot be decrypted now, as with a locked keychain, must not be written over. */
  private isUnreadable = false;
  private hasWarned = false;
  private key: Uint8Array | null = null;

  constructor(
    private readonly path: string,
    private readonly keychain: Keychain,
    private readonly warn: (message: string) => void,
  ) {
    void this.inTurn(() => this.read());
  }

  async all(): Promise<SecretValues> {
    await this.inTurn(() => {});
    return this.values;
  }

  /** By collection. Undefined stands for those of saved settings files, and for all that release 1 stored. */
  async byFolder(): Promise<Map<string | undefined, SecretValues>> {
    const folders = new Map<string | undefined, SecretValues>();
    for (const [key, value] of Object.entries(await this.all())) {
      const [name = '', ...rest] = key.split(IN_FOLDER);
      const dir = rest.join(IN_FOLDER) || undefined;
      folders.set(dir, Object.assign(folders.get(dir) ?? {}, { [name]: value }));
    }
    return folders;
  }

  /** Without a keyring, Linux "encrypts" with a key that everybody knows. */
  async isOnDisk(): Promise<boolean> {
    const { keychain } = this;
    if (this.isUnreadable || ['basic_text', 'unknown'].includes(keychain.getSelectedStorageBackend?.() ?? ''))
      return false;
    return (await keychain.isAsyncEncryptionAvailable?.()) ?? keychain.isEncryptionAvailable?.() ?? false;
  }

  /** With `dir`, the values replace all that is stored for that collection. */
  async keep(values: SecretValues, dir?: string): Promise<void> {
    const suffix = dir === undefined ? '' : IN_FOLDER + dir;
    await this.inTurn(async () => {
      const others = Object.entries(this.values).filter(([key]) => key.replace(/^[^@]*/, '') !== suffix || !suffix);
      const given = Object.entries(values).map(([name, value]) => [name + suffix, value]);
      const next = Object.fromEntries([...others, ...given]);
      if (isDeepStrictEqual(next, this.values)) return;
      this.values = next;
      if (await this.isOnDisk()) return this.write(this.path, JSON.stringify(this.values));
      if (!this.hasWarned) this.warn(`No keychain is available to protect passwords. ${MEMORY_ONLY}`);
      this.hasWarned = true;
    }).catch((error: unknown) => this.warn(`Passwords could not be stored (${messageOf(error)}). ${MEMORY_ONLY}`));
  }

  /** The key for the cookies that runs store. Null without a keychain, or while it is locked. */
  cookieKey(): Promise<Uint8Array | null> {
    return this.inTurn(async () => {
      if (this.key || !(await this.isOnDisk())) return this.key;
      if (!existsSync(this.keyPath)) await this.write(this.keyPath, randomBytes(32).toString('hex'));
      this.key = Buffer.from(await this.decrypt(this.keyPath), 'hex');
      return this.key;
    }).catch(() => null);
  }

  forget(): Promise<void> {
    return this.inTurn(async () => {
      this.key = null;
      await rm(this.keyPath, { force: true });
      this.values = {};
      this.isUnreadable = false;
      return rm(this.path, { force: true });
    });
  }

  private get keyPath(): string {
    return `${this.path}.cookie-key`;
  }

  private async decrypt(path: string): Promise<string> {
    const bytes = await readFile(path);
    return (await this.keychain.decryptStringAsync?.(bytes))?.result ?? this.keychain.decryptString?.(bytes) ?? '';
  }

  private async read(): Promise<void> {
    // The keychain may prompt, so it is left alone until there is a secret.
    if (!existsSync(this.path)) return;
    try {
      this.values = z.record(z.string(), z.string()).parse(JSON.parse(await this.decrypt(this.path)));
    } catch {
      this.isUnreadable = true;
      this.warn('The stored secrets cannot be read. Unlock the keychain and restart, or forget them in the File menu.');
    }
  }

  private async write(path: string, text: string): Promise<void> {
    const bytes = (await this.keychain.encryptStringAsync?.(text)) ?? this.keychain.encryptString?.(text);
    await mkdir(dirname(path), { recursive: true });
    await writeAtomically(path, (file) => file.writeFile(bytes as Buffer));
  }
}
