import { nameSet } from './markup/ascii.ts';
import { MarkupSource } from './markup/source.ts';

export const BLOCK_ELEMENTS = nameSet(`address article aside blockquote body br button caption center dd details dialog
  dir div dl dt fieldset figcaption figure footer form h1 h2 h3 h4 h5 h6 header hgroup hr legend li main menu nav
  noscript ol option p pre section select summary table td textarea th tr ul xmp`);
/** Their text is code, a fallback or the window's title. */
export const UNSEEN_ELEMENTS = nameSet('script style title iframe noembed noframes');

/** What a reader sees, without the title: one line for each block and each line of a `pre`, white space collapsed. */
export function visibleText(html: string): string {
  const source = MarkupSource.fromText(html);
  const tokens = source.tokenize();
  const lines: string[] = [];
  let line = '';
  let isUnseen = false;
  let templateDepth = 0;
  let preDepth = 0;

  const endLine = (): void => {
    if (line === '') return;
    for (const part of preDepth > 0 ? line.split('\n') : [line]) {
      const text = collapseSpace(part);
      if (text !== '') lines.push(text);
    }
    line = '';
  };

  for (let token = tokens.next(); token !== 'eof'; token = tokens.next()) {
    if (token === 'text' || token === 'literal') {
      if (!isUnseen && templateDepth === 0) line += source.decodeToken(token, tokens.text());
      continue;
    }
    const { name } = tokens;
    const step = token === 'start' ? 1 : -1;
    isUnseen = token === 'start' && !tokens.selfClosed && UNSEEN_ELEMENTS.has(name);
    if (BLOCK_ELEMENTS.has(name)) endLine();
    if (name === 'pre') preDepth = Math.max(0, preDepth + step);
    else if (name === 'template') templateDepth = Math.max(0, templateDepth + step);
  }
  endLine();
  return lines.join('\n');
}

export function collapseSpace(text: string): string {
  return text.replace(/\s{2,}|[^\S ]/g, ' ').trim();
}

export const MAX_TITLE_CHARS = 500;
