// SQLite's own tokenizers take a Japanese sentence for one word, or cannot find fewer than three characters.
// Here each character of an unspaced script is a token, so that a word of any length is a phrase.

/** Korean has spaces, but joins particles to its words. */
const UNSPACED_SCRIPTS = String.raw`[\p{scx=Han}\p{scx=Hiragana}\p{scx=Katakana}\p{sc=Hangul}\p{sc=Thai}\p{sc=Lao}\p{sc=Khmer}\p{sc=Myanmar}\p{sc=Tibetan}]`;
const UNSPACED = String.raw`[[\p{L}\p{N}]&&${UNSPACED_SCRIPTS}][\p{M}\uff9e\uff9f]*`;
const LETTER = String.raw`[[\p{L}\p{N}]--${UNSPACED_SCRIPTS}]`;
const WORD = String.raw`${LETTER}[${LETTER}\p{M}\u00ad\u200c\u200d]{0,200}`;
const TOKEN = new RegExp(String.raw`(${UNSPACED})|${WORD}|\p{Emoji_Presentation}`, 'gv');
/** Stands for punctuation or a new block between unspaced characters, so that no word is found across it. */
const BREAK = '¶';
/** Letters that Unicode does not decompose, but that people type without their stroke or as two. */
const PLAIN_LETTERS: Record<string, string> = { ß: 'ss', æ: 'ae', œ: 'oe', ø: 'o', ł: 'l', đ: 'd', ı: 'i', ς: 'σ' };

export interface SearchToken {
  term: string;
  start: number;
  end: number;
}

function fold(word: string): string {
  if (/^[\w\u4e00-\u9fff\u3041-\u3096\u30a1-\u30fc]+$/.test(word)) return word.toLowerCase();
  return word
    .normalize('NFKD')
    .toLowerCase()
    .replace(/([\p{sc=Latin}\p{sc=Greek}])\p{M}+/gu, '$1')
    .replace(/[^\p{L}\p{N}\p{M}\p{Emoji_Presentation}]|\p{Variation_Selector}/gu, '')
    .replace(/[ßæœøłđıς]/g, (letter) => PLAIN_LETTERS[letter] ?? letter)
    .normalize('NFC');
}

/** `text` must be in NFC. Changing what this yields calls for a new index version. */
export function* tokensOf(text: string): Generator<SearchToken> {
  let unspacedEnd = -1;
  for (const { 0: word, 1: unspaced, index: start } of text.matchAll(TOKEN)) {
    // A plain space is no break: it is what a line wrapped in the page's source becomes.
    if (unspaced && unspacedEnd >= 0 && start > unspacedEnd && /[^ \u200b]/.test(text.slice(unspacedEnd, start))) {
      yield { term: BREAK, start: unspacedEnd, end: start };
    }
    const end = start + word.length;
    unspacedEnd = unspaced ? end : -1;
    const term = fold(word);
    if (term !== '') yield { term, start, end };
  }
}

export function termsOf(text: string): string[] {
  return Array.from(tokensOf(text.normalize('NFC')), ({ term }) => term);
}

/** The phrases that a page must all hold: each quoted stretch, and each word outside quotes. */
export function parseQuery(query: string): string[][] {
  const parts = query.match(/["“”„][^"“”„]*["“”]|[^\s"“”„]+/g) ?? [];
  return parts.map(termsOf).filter((terms) => terms.length > 0);
}
