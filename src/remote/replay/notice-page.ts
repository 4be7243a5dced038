import { escapeUTF8 } from 'entities/escape';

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
