interface Refresh {
  delaySeconds: number;
  /** Empty when the page reloads itself. */
  reference: string;
}

/** The value of a Refresh header or meta element, by HTML's "shared declarative refresh steps". */
export function parseRefresh(value: string): Refresh | null {
  const text = value.trim();
  const delay = /^[\d.]+/.exec(text)?.[0];
  if (delay === undefined || !/^(?:$|[\s;,])/.test(text.slice(delay.length))) return null;
  let reference = text
    .slice(delay.length)
    .replace(/^\s*[;,]?\s*/, '')
    .replace(/^url\s*=\s*/i, '');
  const quote = reference[0];
  if (quote === '"' || quote === "'") reference = reference.slice(1).split(quote, 1)[0] ?? '';
  return { delaySeconds: Number.parseInt(delay, 10) || 0, reference };
}
