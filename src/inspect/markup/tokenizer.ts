import { internName, isSpace, nameSet } from './ascii.ts';

/** `literal` is text in which character references mean nothing: scripts, styles and CDATA. */
export type TokenType = 'start' | 'end' | 'text' | 'literal' | 'eof';
export type Syntax = 'html' | 'xml';

const BANG = 0x21;
const DOUBLE_QUOTE = 0x22;
const SINGLE_QUOTE = 0x27;
const SLASH = 0x2f;
const LESS = 0x3c;
const EQUALS = 0x3d;
const GREATER = 0x3e;
const QUESTION = 0x3f;
const COMMENT_END = /--!?>/g;

const isLetter = (code: number): boolean => (code | 0x20) >= 0x61 && (code | 0x20) <= 0x7a;

/**
 * The WHATWG tokenizer as a cursor that reports offsets and allocates nothing per token. It is written by hand
 * because every response passes through it: on the Python manual cheerio reads 79 pages/s and htmlparser2 329.
 * The XML syntax is as forgiving as the HTML one, since real feeds and sitemaps are often not well-formed.
 */
export class Tokenizer {
  /** The lower-case name of the last tag. */
  name = '';
  /** The last start tag has no content. HTML elements ignore the slash, so this is for SVG, MathML and XML. */
  selfClosed = false;
  /** The last start tag opened an SVG or MathML element inside HTML. */
  isForeign = false;
  attributeCount = 0;

  /** What the offsets count in. */
  input: string;
  private readonly isXml: boolean;
  private readonly foreign = new ForeignContent();
  /** Four offsets for each attribute: the start and end of its name, then of its value. */
  private readonly offsets: number[] = [];
  /** Where the last tag began, and where the last token ended. */
  tagStart = 0;
  position = 0;
  protected pendingText: 'text' | 'literal' | null = null;
  textStart = 0;
  textEnd = 0;

  constructor(input: string, syntax: Syntax = 'html') {
    this.input = input;
    this.isXml = syntax === 'xml';
  }

  next(): TokenType {
    const { input } = this;
    if (this.pendingText !== null) {
      const token = this.pendingText;
      this.pendingText = null;
      return this.emitText(token, this.position, rawTextEnd(input, this.position, this.name));
    }
    for (;;) {
      const at = this.position;
      if (at >= input.length) return 'eof';
      if (input.charCodeAt(at) !== LESS || at + 2 >= input.length) return this.readText(at);
      const second = input.charCodeAt(at + 1);
      if (isLetter(second)) return this.readTag(at + 1) ? this.open() : 'eof';
      if (second === SLASH && isLetter(input.charCodeAt(at + 2))) {
        if (!this.readTag(at + 2)) return 'eof';
        if (this.foreign.isOpen) this.foreign.close(this.name);
        return 'end';
      }
      if (second !== BANG && second !== SLASH && second !== QUESTION) return this.readText(at);
      if ((this.isXml || this.foreign.isCurrent) && input.startsWith('<![CDATA[', at)) {
        const end = this.find(']]>', at + 9);
        this.emitText('literal', at + 9, end);
        this.position = end + 3;
        return 'literal';
      }
      this.position = input.startsWith('<!--', at) ? this.commentEnd(at + 4) : this.find('>', at + 2) + 1;
    }
  }

  /** Jumps over what a sticky pattern matches here. It must match only whole tokens that leave the state as it is. */
  skip(pattern: RegExp): RegExpExecArray | null {
    if (this.pendingText !== null || this.foreign.isOpen) return null;
    pattern.lastIndex = this.position;
    const match = pattern.exec(this.input);
    if (match) this.position = pattern.lastIndex;
    return match;
  }

  isFollowedBy(stickyPattern: RegExp): boolean {
    stickyPattern.lastIndex = this.position;
    return stickyPattern.test(this.input);
  }

  /** The document between two offsets, undecoded. */
  slice(from: number, to: number): string {
    return this.input.slice(from, to);
  }

  /** The last text token, undecoded. */
  text(): string {
    return this.input.slice(this.textStart, this.textEnd);
  }

  attributeName(index: number): string {
    return internName(this.input, this.offsets[index * 4] as number, this.offsets[index * 4 + 1] as number);
  }

  /** Undecoded. */
  attributeValue(index: number): string {
    return this.input.slice(this.offsets[index * 4 + 2], this.offsets[index * 4 + 3]);
  }

  /** The undecoded value of the first attribute with this lower-case name, which is the one that counts. */
  attribute(name: string): string | undefined {
    for (let index = 0; index < this.attributeCount; index++) {
      if (this.attributeName(index) === name) return this.attributeValue(index);
    }
    return undefined;
  }

  private find(needle: string, from: number): number {
    const at = this.input.indexOf(needle, from);
    return at < 0 ? this.input.length : at;
  }

  private readText(start: number): TokenType {
    return this.emitText('text', start, this.find('<', start + 1));
  }

  private emitText(token: TokenType, start: number, end: number): TokenType {
    this.textStart = start;
    this.textEnd = end;
    this.position = end;
    return token;
  }

  private commentEnd(from: number): number {
    if (this.input.startsWith('>', from)) return from + 1;
    if (this.input.startsWith('->', from)) return from + 2;
    COMMENT_END.lastIndex = from;
    return COMMENT_END.test(this.input) ? COMMENT_END.lastIndex : this.input.length;
  }

  private open(): TokenType {
    const { name } = this;
    if (this.isXml) return 'start';
    this.isForeign =
      (this.foreign.isOpen || name === 'svg' || name === 'math') && this.foreign.open(name, this.selfClosed);
    if (this.isForeign) return 'start';
    this.selfClosed = false;
    switch (name) {
      case 'title':
      case 'textarea':
        this.pendingText = 'text';
        break;
      case 'script':
      case 'style':
      case 'iframe':
      case 'noembed':
      case 'noframes':
      case 'xmp':
      case 'plaintext':
        this.pendingText = 'literal';
    }
    return 'start';
  }

  /** False when the input ends inside the tag, which then does not exist. */
  private readTag(nameStart: number): boolean {
    const { input, offsets } = this;
    const { length } = input;
    let at = nameStart + 1;
    let code = 0;
    for (; at < length; at++) {
      code = input.charCodeAt(at);
      if (code <= GREATER && (code === GREATER || code === SLASH || isSpace(code))) break;
    }
    this.tagStart = nameStart - 1;
    this.name = internName(input, nameStart, at);
    let used = 0;
    let afterSlash = false;
    while (at < length) {
      code = input.charCodeAt(at);
      if (code === GREATER) {
        this.attributeCount = used >> 2;
        this.selfClosed = afterSlash;
        this.position = at + 1;
        return true;
      }
      afterSlash = code === SLASH;
      if (afterSlash || isSpace(code)) {
        at++;
        continue;
      }
      offsets[used++] = at++;
      for (; at < length; at++) {
        code = input.charCodeAt(at);
        if (code <= GREATER && (code === EQUALS || code === GREATER || code === SLASH || isSpace(code))) break;
      }
      offsets[used++] = at;
      while (at < length && isSpace(input.charCodeAt(at))) at++;
      let valueStart = at;
      let valueEnd = at;
      if (at < length && input.charCodeAt(at) === EQUALS) {
        at++;
        while (at < length && isSpace(input.charCodeAt(at))) at++;
        if (at >= length) break;
        code = input.charCodeAt(at);
        if (code === DOUBLE_QUOTE || code === SINGLE_QUOTE) {
          valueStart = at + 1;
          valueEnd = this.find(code === DOUBLE_QUOTE ? '"' : "'", valueStart);
          at = valueEnd + 1;
        } else {
          valueStart = at;
          while (at < length && input.charCodeAt(at) !== GREATER && !isSpace(input.charCodeAt(at))) at++;
          valueEnd = at;
        }
      }
      offsets[used++] = valueStart;
      offsets[used++] = valueEnd;
    }
    this.position = length;
    return false;
  }
}

const HOLDS_HTML = nameSet('foreignobject desc title mi mo mn ms mtext');
const BREAKS_OUT = nameSet(`b big blockquote body br center code dd div dl dt em embed h1 h2 h3 h4 h5 h6 head hr i img
  li listing menu meta nobr ol p pre ruby s small span strong strike sub sup table tt u ul var`);
/** Bounds the search that each end tag makes. */
const MAX_DEPTH = 64;

/** The one part of tree building that changes tokenizing: in SVG and MathML no element holds raw text. */
class ForeignContent {
  isOpen = false;
  /** False again inside an element such as `foreignObject`, whose children are HTML. */
  isCurrent = false;
  private readonly stack: string[] = [];

  /** Whether this start tag makes a foreign element. */
  open(name: string, selfClosed: boolean): boolean {
    if (this.isCurrent && BREAKS_OUT.has(name)) this.breakOut();
    if (!this.isCurrent && name !== 'svg' && name !== 'math') return false;
    if (!selfClosed && this.stack.length < MAX_DEPTH) {
      this.stack.push(name);
      this.update();
    }
    return true;
  }

  close(name: string): void {
    const depth = this.stack.lastIndexOf(name);
    if (depth >= 0) {
      this.stack.length = depth;
      this.update();
    } else if (BREAKS_OUT.has(name)) {
      // With no tree to ask, assume that it closes the HTML element around an unclosed drawing.
      this.breakOut();
    }
  }

  private breakOut(): void {
    while (this.isCurrent) {
      this.stack.pop();
      this.update();
    }
  }

  private update(): void {
    const top = this.stack.at(-1);
    this.isOpen = top !== undefined;
    this.isCurrent = top !== undefined && !HOLDS_HTML.has(top);
  }
}

const SCRIPT_MARK = /<!(?=--)|-->|<\/?script[\t\n\f\r />]/gi;
const END_TAGS = new Map<string, RegExp>(
  ['title', 'textarea', 'style', 'iframe', 'noembed', 'noframes', 'xmp'].map((name) => [
    name,
    new RegExp(`</${name}[\\t\\n\\f\\r />]`, 'gi'),
  ]),
);

/** Where the content of an element that cannot hold tags ends. */
function rawTextEnd(input: string, from: number, name: string): number {
  if (name === 'script') return scriptEnd(input, from);
  const endTag = END_TAGS.get(name);
  if (!endTag) return input.length;
  endTag.lastIndex = from;
  return endTag.exec(input)?.index ?? input.length;
}

/** After `<!--` and then `<script`, the next `</script>` belongs to the script's text. */
function scriptEnd(input: string, from: number): number {
  let state: 'plain' | 'escaped' | 'double-escaped' = 'plain';
  SCRIPT_MARK.lastIndex = from;
  for (let mark = SCRIPT_MARK.exec(input); mark; mark = SCRIPT_MARK.exec(input)) {
    const second = mark[0][1];
    if (second === '-') state = 'plain';
    else if (second === '!') state = state === 'plain' ? 'escaped' : state;
    else if (second !== '/') state = state === 'escaped' ? 'double-escaped' : state;
    else if (state === 'double-escaped') state = 'escaped';
    else return mark.index;
  }
  return input.length;
}
