// What reads and scrolls a loaded document. Each function is sent as source, so it can use nothing from around it.

export interface Anchor {
  /** Absolute, with its fragment. */
  href: string;
  /** Its start tag, and the beginning of what is in it. */
  tag: string;
  inner: string;
}

export interface Screen {
  /** Those not reported before. A long list may keep only its visible rows in the DOM. */
  anchors: Anchor[];
  hasMoved: boolean;
}

/** Takes the anchors, also in open shadow roots, and then moves all that scrolls one screen down. */
export async function readScreen(mayScroll: boolean, maxAnchors: number): Promise<Screen> {
  const MAX_SCROLLERS = 4;
  const state = window as { seen?: Set<string>; scrollers?: Element[]; size?: number };
  state.seen ??= new Set();
  const { seen } = state;
  const elements: Element[] = [];
  const roots: ParentNode[] = [document];
  for (const root of roots) {
    for (const element of root.querySelectorAll('*')) {
      elements.push(element);
      if (element.shadowRoot) roots.push(element.shadowRoot);
    }
  }

  const anchors: Anchor[] = [];
  for (const element of elements) {
    if (element.localName !== 'a' && element.localName !== 'area') continue;
    const url = element.hasAttribute('href') ? URL.parse(element.getAttribute('href') ?? '', element.baseURI) : null;
    if (!url || seen.size >= maxAnchors) continue;
    // A route's query may only name a heading of this page, as in docsify's "#/guide?id=install".
    const heading = /^#[/!][^?]*\?\w+=([^&]+)$/.exec(url.hash)?.[1];
    const isHeading =
      heading &&
      /^H\d$/.test(document.getElementById(new URLSearchParams(`_=${heading}`).get('_') ?? '')?.tagName ?? '');
    const href = /^#[/!]/.test(url.hash)
      ? isHeading
        ? url.href.replace(/\?[^?]*$/, '')
        : url.href
      : url.href.replace(/#.*/, '');
    if (seen.has(href)) continue;
    seen.add(href);
    const tag = (element.cloneNode() as Element).outerHTML.replace(/<\/a>$/, '');
    anchors.push({ href, tag: tag.slice(0, 2000), inner: element.innerHTML.slice(0, 600) });
  }
  if (!mayScroll) return { anchors, hasMoved: false };

  if (state.size !== elements.length || state.scrollers?.some(({ isConnected }) => !isConnected)) {
    const scrolls = (element: Element): boolean =>
      element.scrollHeight > element.clientHeight + 20 &&
      element.clientHeight >= 100 &&
      /auto|scroll/.test(getComputedStyle(element).overflowY);
    const area = ({ clientWidth, clientHeight }: Element): number => clientWidth * clientHeight;
    const inner = elements.filter(scrolls).sort((a, b) => area(b) - area(a));
    state.scrollers = [...new Set([document.scrollingElement ?? document.documentElement, ...inner])];
    state.scrollers.length = Math.min(state.scrollers.length, MAX_SCROLLERS);
    state.size = elements.length;
  }
  let hasMoved = false;
  for (const scroller of state.scrollers ?? []) {
    const before = scroller.scrollTop;
    scroller.scrollBy({ top: Math.min(scroller.clientHeight, innerHeight) * 0.9, behavior: 'instant' });
    hasMoved ||= scroller.scrollTop > before;
  }
  if (hasMoved)
    await new Promise((resolve) => {
      if (window !== top) setTimeout(resolve, 30);
      requestAnimationFrame(() => setTimeout(resolve));
    });
  return { anchors, hasMoved };
}

export interface Serialised {
  html: string;
  /** Where the page's scripts have taken it by now. */
  url: string;
  textChars: number;
}

/** The DOM as it would have to be written to look the same without scripts. The page itself stays as it is. */
export function serialise(maxChars: number): Serialised {
  const roots: (Document | ShadowRoot)[] = [document];
  for (const root of roots)
    for (const { shadowRoot } of root.querySelectorAll('*')) if (shadowRoot) roots.push(shadowRoot);
  const added: Element[] = [];
  const styleFor = (sheet: CSSStyleSheet): Element => {
    const style = document.createElement('style');
    const rules = [...sheet.cssRules].map(({ cssText }) => cssText);
    style.textContent = rules.join('\n').replaceAll('</', '<\\/');
    added.push(style);
    return style;
  };
  for (const root of roots) {
    // Rules that scripts add to a sheet are in no element's text.
    for (const style of root.querySelectorAll('style'))
      if (!style.textContent?.trim() && style.sheet?.cssRules.length) style.after(styleFor(style.sheet));
    for (const sheet of root.adoptedStyleSheets) (root instanceof Document ? root.head : root)?.append(styleFor(sheet));
    for (const fallback of root.querySelectorAll('noscript')) fallback.remove();
  }
  const { documentElement, doctype, body } = document;
  const start = (documentElement.cloneNode() as Element).outerHTML.replace(/<\/html>$/, '');
  const inner = documentElement.getHTML({ shadowRoots: roots.slice(1) as ShadowRoot[] });
  const html = `${doctype ? new XMLSerializer().serializeToString(doctype) : ''}${start}${inner}</html>`;
  for (const style of added) style.remove();
  const inShadows = roots.slice(1).reduce((chars, { textContent }) => chars + (textContent?.length ?? 0), 0);
  // biome-ignore lint/performance/useDomNodeTextContent: only what is shown counts
  return { html: html.slice(0, maxChars), url: location.href, textChars: (body?.innerText.length ?? 0) + inShadows };
}

export function scrollToTop(): void {
  for (const scroller of (window as { scrollers?: Element[] }).scrollers ?? [])
    scroller.scrollTo({ top: 0, behavior: 'instant' });
}

/** Both are JPEG in base64. A second screenshot would cost several times as much. */
export async function shrinkPicture(picture: string, width: number): Promise<string> {
  const bytes = Uint8Array.from(atob(picture), (letter) => letter.charCodeAt(0));
  const bitmap = await createImageBitmap(new Blob([bytes]), { resizeWidth: width, resizeQuality: 'medium' });
  const canvas = document.createElementNS('http://www.w3.org/1999/xhtml', 'canvas') as HTMLCanvasElement;
  Object.assign(canvas, { width, height: bitmap.height });
  canvas.getContext('2d', { willReadFrequently: true })?.drawImage(bitmap, 0, 0);
  return canvas.toDataURL('image/jpeg', 0.7).replace(/^.*?,/, '');
}
