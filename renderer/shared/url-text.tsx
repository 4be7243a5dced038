import type { ReactElement } from 'react';

const NON_ASCII_ESCAPES = /(?:%[89a-f][0-9a-f])+/gi;
const UNSEEN = /[\p{C}\p{Z}\p{Default_Ignorable_Code_Point}]/gu;

/** Shows "緑茶" for "%E7%B7%91%E8%8C%B6". Characters that are invisible or reorder text stay escaped. */
export function readableUrl(url: string): string {
  return url.replace(NON_ASCII_ESCAPES, (escapes) => {
    try {
      return decodeURIComponent(escapes).replace(UNSEEN, encodeURIComponent);
    } catch {
      return escapes;
    }
  });
}

/** The reverse, so that a search finds what is on show. */
export function storedUrl(text: string): string {
  return text.replace(/[^\0-\x7f\p{Surrogate}]+/gu, encodeURIComponent);
}

/** A URL on one line. The host gives way first, because rows mostly differ by path. */
export function UrlText({ url, hasScheme = true }: { url: string; hasScheme?: boolean }): ReactElement {
  const [, scheme, host, path = url] = /^(https?:\/\/)([^/]*)(.*)$/.exec(url) ?? [];
  return (
    <span className="url-text" title={url}>
      <span className="clip quiet">
        {hasScheme && scheme}
        {host}
      </span>
      <span className="clip">{readableUrl(path)}</span>
    </span>
  );
}
