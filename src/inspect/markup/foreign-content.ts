import { nameSet } from './ascii.ts';

const HOLDS_HTML = nameSet('foreignobject desc title mi mo mn ms mtext');
const BREAKS_OUT = nameSet(`b big blockquote body br center code dd div dl dt em embed h1 h2 h3 h4 h5 h6 head hr i img
  li listing menu meta nobr ol p pre ruby s small span strong strike sub sup table tt u ul var`);
/** Bounds the search that each end tag makes. */
const MAX_DEPTH = 64;

/** The one part of tree building that changes tokenizing: in SVG and MathML no element holds raw text. */
export class ForeignContent {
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
