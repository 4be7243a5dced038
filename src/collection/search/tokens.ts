// SQLite's own tokenizers take a Japanese sentence for one word, or cannot find fewer than three characters.
// Here each character of an unspaced script is a token, so that a word of any length is a phrase.
import QuickLRU from 'quick-lru';

/** Korean has spaces, but joins particles to its words. */
const UNSPACED_SCRIPTS = String.raw`[\p{scx=Han}\p{scx=Hiragana}\p{scx=Katakana}\p{sc=Hangul}\p{sc=Thai}\p{sc=Lao}\p{sc=Khmer}\p{sc=Myanmar}\p{sc=Tibetan}]`;
const UNSPACED = String.raw`[[\p{L}\p{N}]&&${UNSPACED_SCRIPTS}][\p{M}\uff9e\uff9f]*`;
const LETTER = String.raw`[[\p{L}\p{N}]--${UNSPACED_SCRIPTS}]`;
const MAX_WORD_CHARS = 201;
const WORD = String.raw`${LETTER}[${LETTER}\p{M}\u00ad\u200c\u200d]{0,${MAX_WORD_CHARS - 1}}`;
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

/** Folding takes six passes over a word, and a language repeats its words. */
const folded = new QuickLRU<string, string>({ maxSize: 50_000 });

function fold(word: string): string {
  if (/^[\w\u4e00-\u9fff\u3041-\u3096\u30a1-\u30fc]+$/.test(word)) return word.toLowerCase();
  let term = folded.get(word);
  if (term === undefined) {
    term = foldAny(word);
    // A copy, since a slice of the text would keep all of that alive.
    folded.set(Buffer.from(word).toString(), term);
  }
  return term;
}

function foldAny(word: string): string {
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

const isAsciiWordCode = (code: number): boolean =>
  ((code | 0x20) >= 0x61 && (code | 0x20) <= 0x7a) || (code >= 0x30 && code <= 0x39);
/** A word in ASCII that follows ASCII. No token reaches across this place, and none depends on what came before. */
const ASCII_WORD_START = /[\0-/:-@[-`{-\x7f](?=[a-zA-Z\d])/g;

/**
 * A text in which SQLite's `ascii` tokenizer finds the terms of `termsOf`. That tokenizer cuts and folds words in ASCII
 * just as `tokensOf` does, ten times as fast, so those are left as they are.
 */
export function indexableText(fullText: string): string {
  const text = fullText.normalize('NFC');
  let [result, copiedTo, wordStart] = ['', 0, 0];
  for (let at = 0; at < text.length; at++) {
    const code = text.charCodeAt(at);
    const isInWord = isAsciiWordCode(code);
    if (isInWord ? at - wordStart < MAX_WORD_CHARS : code > 0 && code < 0x80) {
      if (!isInWord) wordStart = at + 1;
      continue;
    }
    ASCII_WORD_START.lastIndex = at;
    const end = ASCII_WORD_START.test(text) ? ASCII_WORD_START.lastIndex : text.length;
    result += text.slice(copiedTo, wordStart);
    for (const { term } of tokensOf(text.slice(wordStart, end))) result += `${term} `;
    copiedTo = wordStart = end;
    at = end - 1;
  }
  return result + text.slice(copiedTo);
}

/** The phrases that a page must all hold: each quoted stretch, and each word outside quotes. */
export function parseQuery(query: string): string[][] {
  const parts = query.match(/["“”„][^"“”„]*["“”]|[^\s"“”„]+/g) ?? [];
  return parts.map(termsOf).filter((terms) => terms.length > 0);
}
