import { readFile } from 'node:fs/promises';
import { createRequire } from 'node:module';
import { dirname, extname, join } from 'node:path';
import { escapeUTF8 } from 'entities/escape';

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

export const NOT_ARCHIVED = {
  title: 'Not in this archive',
  explanation:
    'The crawl has not saved this address. It may be still queued, out of scope or disallowed; the Frontier screen says which.',
};

/** What a replay shows in place of a capture. */
export function noticePage(title: string, url: string, explanation: string): string {
  return `<!doctype html><html lang="en"><meta charset="utf-8"><meta name="color-scheme" content="light dark">
    <title>${escapeUTF8(title)}</title>
    <body style="font:15px/1.5 system-ui,sans-serif;max-width:34rem;margin:16vh auto;padding:0 2rem;background:Canvas">
    <h1 style="font-size:1.3rem">${escapeUTF8(title)}</h1>
    <p style="font-family:monospace;overflow-wrap:anywhere;opacity:.75">${escapeUTF8(url)}</p><p>${escapeUTF8(explanation)}</p>`;
}
