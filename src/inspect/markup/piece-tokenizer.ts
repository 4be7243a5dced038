import { type Syntax, Tokenizer, type TokenType } from './tokenizer.ts';

/** V8 maps fresh memory for each string over 128 kB, and on the Python manual that was two fifths of a crawl's page faults. */
const PIECE_BYTES = 64 * 1024;

/** Gives the tokens of bytes, one character each, with only a piece of them in `input` at a time. */
export class PieceTokenizer extends Tokenizer {
  /** Where `input` begins in the bytes. */
  private start = 0;

  constructor(
    private readonly bytes: Buffer,
    syntax: Syntax,
    private readonly pieceBytes = PIECE_BYTES,
  ) {
    super(bytes.toString('latin1', 0, pieceBytes), syntax);
  }

  override next(): TokenType {
    for (;;) {
      const { position, pendingText, input } = this;
      const token = super.next();
      const isWhole = this.position < input.length || token === 'start' || token === 'end';
      if (isWhole || this.start + input.length === this.bytes.length) return token;
      // The token may go on, so it is read again in a piece that begins with it.
      this.start += position;
      const end = this.start + Math.max(this.pieceBytes, 2 * (input.length - position));
      this.input = this.bytes.toString('latin1', this.start, end);
      this.position = 0;
      this.pendingText = pendingText;
    }
  }

  override slice(from: number, to: number): string {
    if (to <= this.input.length) return super.slice(from, to);
    return this.bytes.toString('latin1', this.start + from, this.start + to);
  }
}
