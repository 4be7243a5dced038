export interface Trap {
  /** A plain sentence. */
  reason: string;
  /** An RE2 expression over the whole URL, to offer as an exclusion. The same for all URLs of one trap. */
  pattern: string;
}

export function quote(text: string): string {
  return text.replace(/[\\^$.*+?()[\]{}|]/g, '\\$&');
}

export function hostPattern(url: URL): string {
  return `^https?://${quote(url.host)}`;
}
