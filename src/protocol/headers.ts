export type HeaderList = [name: string, value: string][];

/** The first value of a header. `name` must be lower case. */
export function headerValue(headers: HeaderList, name: string): string | undefined {
  return headers.find(([key]) => key.length === name.length && key.toLowerCase() === name)?.[1];
}

/** Every value of a header, in order. `name` must be lower case. */
export function headerValues(headers: HeaderList, name: string): string[] {
  return headers.filter(([key]) => key.length === name.length && key.toLowerCase() === name).map(([, value]) => value);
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
