import { createWriteStream } from 'node:fs';
import { mkdtemp, open, rm } from 'node:fs/promises';
import type { IncomingMessage, ServerResponse } from 'node:http';
import { tmpdir } from 'node:os';
import { basename, dirname, join } from 'node:path';
import { pipeline } from 'node:stream/promises';
import { UsageError } from '../protocol/errors.ts';
import { safeFileName } from '../protocol/file-jobs.ts';
import { randomKey } from './access.ts';

const MAX_TRANSFERS = 10_000;

/** One client's uploads and downloads. Each has a private folder, and an address that cannot be guessed. */
export class Transfers {
  private readonly paths = new Map<string, string>();

  async create(name: string): Promise<string> {
    if (this.paths.size >= MAX_TRANSFERS) throw new UsageError(`Send at most ${MAX_TRANSFERS} files at a time.`);
    const transfer = `transfer/${randomKey()}`;
    const dir = await mkdtemp(join(tmpdir(), 'andante-transfer-'));
    this.paths.set(transfer, join(dir, safeFileName(name.slice(-80)) || 'file'));
    return transfer;
  }

  has(transfer: string): boolean {
    return this.paths.has(transfer);
  }

  pathOf(transfer: string): string {
    const path = this.paths.get(transfer);
    if (path === undefined)
      throw new UsageError('A client cannot name a file on the server. Ask for one with "newTransfer".');
    return path;
  }

  async receive(transfer: string, request: IncomingMessage): Promise<void> {
    try {
      await pipeline(request, createWriteStream(this.pathOf(transfer), { mode: 0o600 }));
    } catch (error) {
      await this.remove([transfer]);
      throw error;
    }
  }

  async send(transfer: string, response: ServerResponse): Promise<void> {
    const path = this.pathOf(transfer);
    const file = await open(path);
    this.paths.delete(transfer);
    try {
      response.writeHead(200, {
        'Content-Type': 'application/octet-stream',
        'Content-Length': (await file.stat()).size,
        'Content-Disposition': `attachment; filename*=UTF-8''${encodeURIComponent(basename(path))}`,
      });
      await pipeline(file.createReadStream({ autoClose: false }), response);
    } finally {
      await file.close();
      await rm(dirname(path), { recursive: true, force: true });
    }
  }

  async remove(transfers = [...this.paths.keys()]): Promise<void> {
    for (const transfer of transfers) {
      const path = this.paths.get(transfer);
      this.paths.delete(transfer);
      if (path) await rm(dirname(path), { recursive: true, force: true }).catch(() => {});
    }
  }
}
