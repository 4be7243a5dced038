// Where a run's cookies wait for a resume: outside the collection, which gets copied, served and shared.

import { createCipheriv, createDecipheriv, hash, randomBytes } from 'node:crypto';
import { appendFileSync, mkdirSync, readdirSync, readFileSync, renameSync, rmSync, statSync } from 'node:fs';
import { homedir } from 'node:os';
import { isAbsolute, join } from 'node:path';
import { codeOf, messageOf } from '../protocol/errors.ts';
import { newPartPath } from '../system/files.ts';

const ABANDONED_AFTER_MS = 90 * 86_400_000;
const MIN_LINES_TO_COMPACT = 2000;
const [IV_BYTES, TAG_BYTES] = [12, 16];

function cookiesFolder(): string {
  const { XDG_STATE_HOME: state = '', LOCALAPPDATA: local = '' } = process.env;
  if (isAbsolute(state)) return join(state, 'andante', 'cookies');
  if (process.platform === 'win32') return join(local || join(homedir(), 'AppData', 'Local'), 'andante', 'cookies');
  const parts = process.platform === 'darwin' ? ['Library', 'Application Support'] : ['.local', 'state'];
  return join(homedir(), ...parts, 'andante', 'cookies');
}

interface JournalOptions {
  /** The collection's real path. */
  dir: string;
  /** Tells this run from the others in that folder. */
  run: string;
  /** From the app's keychain. Without one, only the file's permissions protect it. */
  key: Uint8Array | null;
  warn(message: string): void;
}

/**
 * One line for each change, written before the page that caused it is committed, so that a kill loses none. A failure
 * costs only the resume its cookies, and so is a warning.
 */
export class CookieJournal {
  private readonly folder = cookiesFolder();
  private readonly prefix: string;
  private readonly path: string;
  private lines = 0;
  private compactAtLines = MIN_LINES_TO_COMPACT;
  private hasWarned = false;
  /** The file may end in half a line, or lack some. */
  private needsRewrite = true;

  constructor(private readonly options: JournalOptions) {
    this.prefix = hash('sha256', options.dir).slice(0, 32);
    this.path = join(this.folder, `${this.prefix}-${options.run}`);
  }

  /** Also removes what the collection's earlier runs have left, and what nobody has come back to. */
  read(): unknown[] {
    let lines: string[] = [];
    this.attempt('read', () => {
      for (const name of readdirSync(this.folder)) {
        const path = join(this.folder, name);
        if (path === this.path) lines = readFileSync(path, 'utf8').split('\n').slice(0, -1);
        else if (name.startsWith(this.prefix) || isAbandoned(path)) rmSync(path, { force: true });
      }
    });
    const entries = lines.flatMap((line) => this.decode(line));
    if (entries.length < lines.length) {
      this.options.warn(
        "The run's stored cookies are damaged, or locked by the desktop app's keychain. It goes on without them.",
      );
    }
    return entries;
  }

  /** `all` gives the entries that still count, this one included. */
  append(entry: unknown[], all: () => unknown[][]): void {
    const isDue = this.needsRewrite && !this.hasWarned;
    if (++this.lines >= this.compactAtLines || isDue) this.replace(all());
    else if (!this.needsRewrite)
      this.needsRewrite = !this.attempt('written', () =>
        appendFileSync(this.path, this.encode(entry), { mode: 0o600 }),
      );
  }

  replace(entries: unknown[][]): void {
    this.lines = entries.length;
    this.compactAtLines = Math.max(MIN_LINES_TO_COMPACT, entries.length * 3);
    this.needsRewrite = !this.attempt('written', () => {
      mkdirSync(this.folder, { recursive: true, mode: 0o700 });
      const partPath = newPartPath(this.path);
      try {
        appendFileSync(partPath, entries.map((entry) => this.encode(entry)).join(''), { mode: 0o600, flag: 'ax' });
        renameSync(partPath, this.path);
      } finally {
        rmSync(partPath, { force: true });
      }
    });
  }

  remove(): void {
    this.attempt('removed', () => rmSync(this.path, { force: true }));
  }

  private attempt(verb: 'read' | 'written' | 'removed', work: () => void): boolean {
    try {
      work();
      return true;
    } catch (error) {
      const isAbsent = verb !== 'written' && ['ENOENT', 'ENOTDIR'].includes(codeOf(error) ?? '');
      if (isAbsent || this.hasWarned) return false;
      this.hasWarned = true;
      this.options.warn(
        `The cookies for a resume cannot be ${verb} (${messageOf(error)}). Set XDG_STATE_HOME to a folder that you can write to.`,
      );
      return false;
    }
  }

  private encode(entry: unknown[]): string {
    const [text, { key }] = [JSON.stringify(entry), this.options];
    if (!key) return `${text}\n`;
    const iv = randomBytes(IV_BYTES);
    const cipher = createCipheriv('aes-256-gcm', key, iv);
    return `${Buffer.concat([iv, cipher.update(text), cipher.final(), cipher.getAuthTag()]).toString('base64')}\n`;
  }

  private decode(line: string): unknown[] {
    try {
      if (line.startsWith('[')) return [JSON.parse(line)];
      const bytes = Buffer.from(line, 'base64');
      const cipher = createDecipheriv('aes-256-gcm', this.options.key ?? '', bytes.subarray(0, IV_BYTES));
      cipher.setAuthTag(bytes.subarray(-TAG_BYTES));
      const text = Buffer.concat([cipher.update(bytes.subarray(IV_BYTES, -TAG_BYTES)), cipher.final()]);
      return [JSON.parse(text.toString())];
    } catch {
      return [];
    }
  }
}

function isAbandoned(path: string): boolean {
  return (statSync(path, { throwIfNoEntry: false })?.mtimeMs ?? Infinity) < Date.now() - ABANDONED_AFTER_MS;
}
