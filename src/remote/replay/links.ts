import { scanCss } from '../../inspect/links/css.ts';
import { scanSrcset } from '../../inspect/links/srcset.ts';
import { type OnReference, resolveUrl } from '../../inspect/links/url.ts';
import { type ReplayAddress, replayHref } from '../../protocol/remote.ts';

const NOWHERE = 'about:invalid';

/** Turns one document's references into addresses of the replay. */
export class Links {
  constructor(
    private readonly document: ReplayAddress,
    private readonly encoding: string,
    private readonly base = document.url,
  ) {}

  withBase(reference: string): Links {
    return new Links(this.document, this.encoding, resolveUrl(reference, this.base, this.encoding) ?? this.base);
  }

  /** For a document that is written inside this one. */
  inFrame(): Links {
    return new Links({ ...this.document, as: 'frame' }, this.encoding, this.base);
  }

  /** Null for what is not on the web. By default it takes this document's place. */
  href(reference: string, as = this.document.as): string | null {
    const text = reference.trim();
    if (text.startsWith('#') || (as === 'part' && /^data:/i.test(text))) return text;
    const url = text === '' && as !== 'page' ? null : resolveUrl(text, this.base, this.encoding);
    if (url === null) return null;
    const fragment = URL.parse(text, this.base)?.hash.replace(
      /['(),\\]/g,
      (mark) => `%${mark.charCodeAt(0).toString(16)}`,
    );
    return replayHref({ ...this.document, as, url, captureId: null }) + (fragment ?? '');
  }

  css(text: string): string {
    return this.replacing(text, scanCss);
  }

  srcset(text: string): string {
    return this.replacing(text, scanSrcset);
  }

  private replacing(text: string, scan: (text: string, found: OnReference) => void): string {
    let result = '';
    let copiedTo = 0;
    scan(text, (reference, start, end) => {
      if (/^\s*(#|data:)/i.test(reference)) return;
      result += text.slice(copiedTo, start) + (this.href(reference, 'part') ?? NOWHERE);
      copiedTo = end;
    });
    return result + text.slice(copiedTo);
  }
}
