import { type Parser, Token, type TokenHandler, Tokenizer, TokenizerMode, type TreeAdapterTypeMap } from 'parse5';
import { internName, isSpace } from './ascii.ts';

const [DOUBLE_QUOTE, SINGLE_QUOTE, SLASH, LESS, EQUALS, GREATER] = [0x22, 0x27, 0x2f, 0x3c, 0x3d, 0x3e];
const { CHARACTER, WHITESPACE_CHARACTER: WHITESPACE, START_TAG, END_TAG } = Token.TokenType;
/** In a column group and in or after a frameset, parse5 keeps the white space of a text and drops its words. */
const MODES_THAT_SPLIT_TEXT = new Set<number>([11, 19, 20, 22]);
/** More are left to parse5, where they are counted. */
const MAX_PLAIN_ATTRIBUTES = 64;

const isLetter = (code: number): boolean => (code | 0x20) >= 0x61 && (code | 0x20) <= 0x7a;

/** Where a name of printable ASCII ends. */
function nameEnd(html: string, start: number): number {
  let at = start;
  for (let code = html.charCodeAt(at); code > 0x20 && code < 0x7f; code = html.charCodeAt(++at))
    if (code === SLASH || code === EQUALS || code === GREATER) break;
  return at;
}

const TEXT = /[^<&\0]*/y;
const ATTRIBUTE_TEXT = { double: /[^"&\0]*/y, single: /[^'&\0]*/y, unquoted: /[^\t\n\f >&\0]*/y };

function runEnd(run: RegExp, html: string, start: number): number {
  run.lastIndex = start;
  run.test(html);
  return run.lastIndex;
}

/**
 * parse5's tokenizer, which takes a character at a time, with short cuts for whole runs of text and for plain tags.
 * That was two thirds of the time of parsing. All else, and the building of the tree, is still parse5's, so the tree is
 * the same. The input must be written in one piece and hold no CR. Locations and parse errors are not reported.
 */
export class TreeTokenizer extends Tokenizer {
  private attributeCount = 0;

  /** `onAttribute` hears how many attributes a tag has so far, unless it is a plain one with few. */
  constructor(
    private readonly parser: Pick<Parser<TreeAdapterTypeMap>, 'insertionMode'> & TokenHandler,
    private readonly onAttribute: (count: number) => void,
  ) {
    super({}, parser);
  }

  protected override _stateData(code: number): void {
    const { preprocessor } = this;
    // Past a surrogate pair, the position is not where the character begins.
    if (code > 0xffff || !this.takeToken(preprocessor.pos)) super._stateData(code);
    else while (this.state === TokenizerMode.DATA && this.takeToken(preprocessor.pos + 1));
  }

  protected override _stateRcdata(code: number): void {
    if (!this.takeRawText(code)) super._stateRcdata(code);
  }

  protected override _stateRawtext(code: number): void {
    if (!this.takeRawText(code)) super._stateRawtext(code);
  }

  protected override _stateScriptData(code: number): void {
    if (!this.takeRawText(code)) super._stateScriptData(code);
  }

  protected override _stateAttributeValueDoubleQuoted(code: number): void {
    if (!this.takeAttributeText(code, ATTRIBUTE_TEXT.double)) super._stateAttributeValueDoubleQuoted(code);
  }

  protected override _stateAttributeValueSingleQuoted(code: number): void {
    if (!this.takeAttributeText(code, ATTRIBUTE_TEXT.single)) super._stateAttributeValueSingleQuoted(code);
  }

  protected override _createAttr(firstCharacter: string): void {
    this.onAttribute(++this.attributeCount);
    super._createAttr(firstCharacter);
  }

  protected override prepareToken(token: Token.Token): void {
    this.attributeCount = 0;
    super.prepareToken(token);
  }

  /** Each `take` leaves the position on the last character that it took, or returns false and changes nothing. */
  private takeToken(start: number): boolean {
    const { html } = this.preprocessor;
    if (start >= html.length) return false;
    return html.charCodeAt(start) === LESS ? this.takeTag(html, start) : this.takeText(html, start);
  }

  private takeRawText(code: number): boolean {
    return code > 0 && code <= 0xffff && this.takeText(this.preprocessor.html, this.preprocessor.pos);
  }

  private takeText(html: string, start: number): boolean {
    const end = MODES_THAT_SPLIT_TEXT.has(this.parser.insertionMode) ? start : runEnd(TEXT, html, start);
    if (end === start) return false;
    this._emitCurrentCharacterToken(null);
    this.preprocessor.pos = end - 1;
    // Before its first word, a text may belong elsewhere: in the head, in a table, or nowhere.
    let wordStart = start;
    while (wordStart < end && isSpace(html.charCodeAt(wordStart))) wordStart++;
    if (wordStart > start)
      this.parser.onWhitespaceCharacter({ type: WHITESPACE, chars: html.slice(start, wordStart), location: null });
    if (end > wordStart)
      this.parser.onCharacter({ type: CHARACTER, chars: html.slice(wordStart, end), location: null });
    return true;
  }

  private takeAttributeText(code: number, run: RegExp): boolean {
    const { html, pos: start } = this.preprocessor;
    const end = code > 0 && code <= 0xffff ? runEnd(run, html, start) : start;
    if (end === start) return false;
    this.currentAttr.value += html.slice(start, end);
    this.preprocessor.pos = end - 1;
    return true;
  }

  /** A plain tag has names in ASCII, no space around an equals sign, and no character reference. */
  private takeTag(html: string, start: number): boolean {
    const isEnd = html.charCodeAt(start + 1) === SLASH;
    const nameStart = start + (isEnd ? 2 : 1);
    if (!isLetter(html.charCodeAt(nameStart))) return false;
    let at = nameEnd(html, nameStart);
    const tagName = internName(html, nameStart, at);
    const attrs: Token.Attribute[] = [];
    let code = html.charCodeAt(at);
    while (isSpace(code)) {
      while (isSpace(code)) code = html.charCodeAt(++at);
      if (code === GREATER || code === SLASH) break;
      const end = nameEnd(html, at);
      if (end === at || attrs.length === MAX_PLAIN_ATTRIBUTES) return false;
      const name = internName(html, at, end);
      for (const earlier of attrs) if (earlier.name === name) return false;
      let value = '';
      at = end;
      if (html.charCodeAt(at) === EQUALS) {
        const quote = html.charCodeAt(++at);
        const isQuoted = quote === DOUBLE_QUOTE || quote === SINGLE_QUOTE;
        const run =
          quote === DOUBLE_QUOTE ? ATTRIBUTE_TEXT.double : isQuoted ? ATTRIBUTE_TEXT.single : ATTRIBUTE_TEXT.unquoted;
        const valueStart = isQuoted ? at + 1 : at;
        at = runEnd(run, html, valueStart);
        value = html.slice(valueStart, at);
        if (isQuoted ? html.charCodeAt(at++) !== quote : value === '') return false;
      }
      attrs.push({ name, value });
      code = html.charCodeAt(at);
    }
    const selfClosing = code === SLASH;
    if (html.charCodeAt(selfClosing ? ++at : at) !== GREATER) return false;
    this.preprocessor.pos = at;
    const type = isEnd ? END_TAG : START_TAG;
    this.currentToken = { type, tagName, tagID: 0, selfClosing, ackSelfClosing: false, attrs, location: null };
    this.emitCurrentTagToken();
    return true;
  }
}
