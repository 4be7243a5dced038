// Reads the text of PDFs, on a thread of its own.
import { fileURLToPath } from 'node:url';

const MAX_TEXT_CHARS = 16_000_000;

// PDF.js makes these as it loads, and otherwise warns that it lacks a native canvas. Only drawing uses them.
for (const name of ['DOMMatrix', 'ImageData', 'Path2D']) Object.assign(globalThis, { [name]: class {} });
console.warn = () => {};
// Loading its worker's code here makes it work on this thread.
// @ts-expect-error: it has no types
await import('pdfjs-dist/legacy/build/pdf.worker.mjs');
const { getDocument } = await import('pdfjs-dist/legacy/build/pdf.mjs');

/** A line for each line, and an empty one between pages. */
export default async function pdfText(data: Uint8Array): Promise<string> {
  const cMapUrl = `${fileURLToPath(new URL('cmaps', import.meta.url))}/`;
  const loading = getDocument({ data, cMapUrl, isEvalSupported: false, useSystemFonts: true, verbosity: 0 });
  try {
    const document = await loading.promise;
    let text = '';
    for (let number = 1; number <= document.numPages && text.length < MAX_TEXT_CHARS; number++) {
      const page = await document.getPage(number);
      for (const item of (await page.getTextContent()).items)
        if ('str' in item) text += item.str + (item.hasEOL ? '\n' : '');
      text += '\n\n';
      page.cleanup();
    }
    // A word that was hyphenated at the end of a line is one word.
    return text.replace(/(?<=\p{Ll})[-\u00ad\u2010]\n(?=\p{Ll})/gu, '').trim();
  } catch (error) {
    // Its own kinds of error lose their message on the way between threads.
    throw new Error((error as Error).name === 'PasswordException' ? 'it needs a password' : (error as Error).message);
  } finally {
    await loading.destroy();
  }
}
