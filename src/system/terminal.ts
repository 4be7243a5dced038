/** Sites choose what URLs, titles and reasons say, and a terminal would obey their escape sequences. */
export function printable(text: string): string {
  // biome-ignore lint/suspicious/noControlCharactersInRegex: these are what is being replaced
  return text.replace(/[\x00-\x09\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]/g, '\ufffd');
}

export function warn(text: string): void {
  process.stderr.write(`${printable(text)}\n`);
}
