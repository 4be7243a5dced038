import { existsSync } from 'node:fs';
import { mkdir, readFile, rm } from 'node:fs/promises';
import { dirname } from 'node:path';
import type { SafeStorage } from 'electron';
import { z } from 'zod';
import { writeWhole } from '../src/durable-files.ts';
import { messageOf } from '../src/protocol/errors.ts';
import type { RawRequest } from '../src/protocol/requests.ts';
import { type SecretValues, splitSecrets } from '../src/settings/secrets.ts';
import { Turns } from '../src/turns.ts';

/** Electron 41 has only the synchronous calls, and 46 only the others. */
export type Keychain = Partial<SafeStorage>;

const MEMORY_ONLY = 'Andante keeps passwords only until it quits, and asks for them when you resume.';
/** Checks and previews are left out, as they see half-typed passwords. */
const SETS_CONFIG = ['start', 'joinFleet', 'crawlAgain', 'resume', 'configure'];

/** The request with names in place of its secrets, and their values. It has not been checked yet; the engine does that. */
export function withoutSecrets(request: RawRequest): { request: RawRequest; values: SecretValues } {
  const { name } = request;
  const input = { ...(request.input as Record<string, unknown>) };
  if (name === 'provideSecrets') return { request, values: (input.values ?? {}) as SecretValues };
  if (name === 'tune' && Array.isArray(input.targets)) {
    const targets = Object.fromEntries(input.targets.map((target) => [target, input.override]));
    // One override stands for many targets, each with its own name for the value, so the engine splits this one.
    return { request, values: splitSecrets({ targets }).values };
  }
  if (name === 'watchFleet') {
    const { config, values } = splitSecrets({ redis: input.redis as string });
    return { request: { name, input: { ...input, ...config } }, values };
  }
  if (!SETS_CONFIG.includes(name) || !input.config) return { request, values: {} };
  const { config, values } = splitSecrets(input.config);
  return { request: { name, input: { ...input, config } }, values };
}

/** The values of secrets, encrypted with a key that the system's keychain holds. */
export class SecretStore {
  private values: SecretValues = {};
  private readonly turns = new Turns();
  /** What cannot be decrypted now, as with a locked keychain, must not be written over. */
  private isUnreadable = false;
  private hasWarned = false;

  constructor(
    private readonly path: string,
    private readonly keychain: Keychain,
    private readonly warn: (message: string) => void,
  ) {
    void this.turns.take(() => this.read());
  }

  async all(): Promise<SecretValues> {
    await this.turns.over;
    return this.values;
  }

  /** Without a keyring, Linux "encrypts" with a key that everybody knows. */
  async isOnDisk(): Promise<boolean> {
    const { keychain } = this;
    if (this.isUnreadable || ['basic_text', 'unknown'].includes(keychain.getSelectedStorageBackend?.() ?? ''))
      return false;
    return (await keychain.isAsyncEncryptionAvailable?.()) ?? keychain.isEncryptionAvailable?.() ?? false;
  }

  async keep(values: SecretValues): Promise<void> {
    if (Object.keys(values).length === 0) return;
    await this.turns
      .take(async () => {
        this.values = { ...this.values, ...values };
        if (await this.isOnDisk()) return this.write();
        if (!this.hasWarned) this.warn(`No keychain is available to protect passwords. ${MEMORY_ONLY}`);
        this.hasWarned = true;
      })
      .catch((error: unknown) => this.warn(`Passwords could not be stored (${messageOf(error)}). ${MEMORY_ONLY}`));
  }

  forget(): Promise<void> {
    return this.turns.take(() => {
      this.values = {};
      this.isUnreadable = false;
      return rm(this.path, { force: true });
    });
  }

  private async read(): Promise<void> {
    // The keychain may prompt, so it is left alone until there is a secret.
    if (!existsSync(this.path)) return;
    try {
      const bytes = await readFile(this.path);
      const text = (await this.keychain.decryptStringAsync?.(bytes))?.result ?? this.keychain.decryptString?.(bytes);
      this.values = z.record(z.string(), z.string()).parse(JSON.parse(text ?? ''));
    } catch {
      this.isUnreadable = true;
      this.warn('The stored secrets cannot be read. Unlock the keychain and restart, or forget them in the File menu.');
    }
  }

  private async write(): Promise<void> {
    const text = JSON.stringify(this.values);
    const bytes = (await this.keychain.encryptStringAsync?.(text)) ?? this.keychain.encryptString?.(text);
    await mkdir(dirname(this.path), { recursive: true });
    await writeWhole(this.path, (file) => file.writeFile(bytes as Buffer));
  }
}
