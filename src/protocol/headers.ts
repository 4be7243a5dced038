export type HeaderList = [name: string, value: string][];

/** By index, since destructuring runs an iterator until V8 optimises it, and this is called for each header many times. */
const isNamed = (header: HeaderList[number], name: string): boolean =>
  header[0].length === name.length && header[0].toLowerCase() === name;

/** The first value of a header. `name` must be lower case. */
export function headerValue(headers: HeaderList, name: string): string | undefined {
  for (const header of headers) if (isNamed(header, name)) return header[1];
  return undefined;
}

/** Every value of a header, in order. `name` must be lower case. */
export function headerValues(headers: HeaderList, name: string): string[] {
  const values: string[] = [];
  for (const header of headers) if (isNamed(header, name)) values.push(header[1]);
  return values;
}

const HARMLESS =
  /^(accept(-language|-charset)?|user-agent|from|referer|origin|content-type|cache-control|pragma|priority|dnt|save-data|upgrade-insecure-requests|x-requested-with|sec-(gpc|fetch-.+|ch-.+))$/i;
const CREDENTIAL = /auth|cookie|token|secret|passw|key|session|credential|signature|csrf|xsrf|jwt|bearer|bypass/i;
const CREDENTIAL_VALUE = /^(bearer|basic|token) |\$\{[A-Za-z_]\w*\}/i;

/** The headers that cannot be marked as public. */
export const ALWAYS_SECRET = /^(authorization|cookie)$/i;

/** Whether this header's value has to be kept out of everything that is stored. Any header can hold a credential, so unknown ones count. */
export function isSecretHeader(name: string, value: string, publicHeaders: string[] = []): boolean {
  if (ALWAYS_SECRET.test(name) || CREDENTIAL_VALUE.test(value)) return true;
  return !HARMLESS.test(name) && !publicHeaders.some((marked) => marked.toLowerCase() === name.toLowerCase());
}

/** Whether this header is plainly meant for one site alone. */
export function looksLikeCredential(name: string, value: string): boolean {
  return CREDENTIAL.test(name) || CREDENTIAL_VALUE.test(value);
}
