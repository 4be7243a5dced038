import { decodeHTML, decodeHTMLAttribute } from 'entities/decode';
import { decodeAs } from '../charset.ts';
import { isAsciiText } from './ascii.ts';
import { PieceTokenizer } from './piece-tokenizer.ts';
import { type Syntax, Tokenizer } from './tokenizer.ts';

/**
 * A document ready for scanning. UTF-8 stays as bytes, one character each, and only the pieces that are used get
 * decoded. Other encodings are decoded first, because their trail bytes can look like ASCII.
 */
export class MarkupSource {
  private constructor(
    private text: string | null,
    private readonly bytes: Buffer | null,
    readonly syntax: Syntax,
  ) {}

  static fromBytes(bytes: Buffer, encoding: string, syntax: Syntax): MarkupSource {
    if (encoding !== 'utf-8') return MarkupSource.fromText(decodeAs(bytes, encoding), syntax);
    const bomBytes = bytes[0] === 0xef && bytes[1] === 0xbb && bytes[2] === 0xbf ? 3 : 0;
    return new MarkupSource(null, bytes.subarray(bomBytes), syntax);
  }

  static fromText(text: string, syntax: Syntax = 'html'): MarkupSource {
    return new MarkupSource(text, null, syntax);
  }

  get input(): string {
    this.text ??= this.bytes?.toString('latin1') ?? '';
    return this.text;
  }

  get length(): number {
    return (this.bytes ?? this.input).length;
  }

  tokenize(): Tokenizer {
    return new Tokenizer(this.input, this.syntax);
  }

  /** Quicker for a large page, but the offsets hold only until the next token. */
  tokenizeInPieces(): Tokenizer {
    return this.bytes ? new PieceTokenizer(this.bytes, this.syntax) : this.tokenize();
  }

  decodeLiteral(raw: string): string {
    return this.bytes && !isAsciiText(raw) ? Buffer.from(raw, 'latin1').toString('utf8') : raw;
  }

  decodeAttribute(raw: string): string {
    const text = this.decodeLiteral(raw);
    return text.includes('&') ? decodeHTMLAttribute(text) : text;
  }

  decodeToken(token: 'text' | 'literal', raw: string): string {
    if (token === 'literal') return this.decodeLiteral(raw);
    // The attribute rules leave `&copy=3` alone, which is right for a URL in careless XML.
    if (this.syntax === 'xml') return this.decodeAttribute(raw);
    const text = this.decodeLiteral(raw);
    return text.includes('&') ? decodeHTML(text) : text;
  }
}
