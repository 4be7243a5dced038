import { isSecretHeader } from '../../src/protocol/headers.ts';

const START = String.raw`(?:\w+:\/\/)?`;
const HOST = String.raw`(?:\[[^\]]*\]|[^:@/]*)`;
/** The spellings of an address with a password, which is the second group. The first that fits counts. */
const WITH_PASSWORD = [
  // A key in place of the user name.
  String.raw`(${START})([^:@/]+)(:?@[^@:]+:\d+\/?)`,
  String.raw`(${START}${HOST}:(?!\/\/))(.+)(@[^@]+:\d+(?:[/#?,;|].*)?)`,
  String.raw`(${START}${HOST}:\d+[:@][^:]*:)(.+)()`,
  String.raw`(${START}${HOST}:(?!\/\/))(.+)(@[^@]*|:[^:]+:\d+)`,
  // Still being typed: whatever follows the colon is not a port.
  String.raw`(${START}${HOST}:(?!\/\/|\d+(?:[/#]|$)))(.+)()`,
].map((source) => new RegExp(`^${source}$`));

/** A secret's name, such as `${TOKEN}`, is no secret. */
function dots(secret: string): string {
  return /^\$\{\w+\}$/.test(secret) ? secret : '•'.repeat(secret.length);
}

function maskAddress(word: string): string {
  const [, start, password, end] = WITH_PASSWORD.map((pattern) => pattern.exec(word)).find(Boolean) ?? [];
  return password ? start + dots(password) + end : word;
}

/** In addresses, and in the password column of a provider's table. */
export function maskPasswords(text: string): string {
  const [, before, separator] = /^\s*(.*?([\t,;|]))[ "]*pass(?:word)?[ "]*(?:\2|$)/im.exec(text) ?? [];
  if (!before || !separator) return text.replace(/\S+/g, maskAddress);
  const cell = `(?:"[^"\\n]*")*[^${separator}\\n]*`;
  const row = new RegExp(`(\\n(?:${cell}[${separator}]){${before.split(separator).length - 1}})(${cell})`, 'g');
  return text.replace(row, (_row, start, password) => start + dots(password));
}

export function maskHeaders(text: string, publicHeaders?: string[]): string {
  return text.replace(/^([^:\n]*: *)(.+)$/gm, (line, name, value) =>
    isSecretHeader(name.replace(/:.*/, '').trim(), value, publicHeaders) ? name + dots(value) : line,
  );
}
