import { readFile } from 'node:fs/promises';
import { createRequire } from 'node:module';
import { dirname, extname, join } from 'node:path';

const MEDIA_TYPES: Record<string, string> = {
  '.html': 'text/html; charset=utf-8',
  '.js': 'text/javascript',
  '.css': 'text/css',
  '.woff2': 'font/woff2',
  '.png': 'image/png',
};

export const distDir = (): string => dirname(createRequire(import.meta.url).resolve('#workers/engine'));

/** One of the built monitor's files, for the window or a browser. */
export async function monitorFile(name: string): Promise<{ type: string; body: Buffer<ArrayBuffer> } | null> {
  const type = /^[\w.-]+$/.test(name) ? MEDIA_TYPES[extname(name)] : undefined;
  const path = join(distDir(), name === 'icon.png' ? '' : 'renderer', name);
  const body = type && (await readFile(path).catch(() => null));
  return type && body ? { type, body } : null;
}
