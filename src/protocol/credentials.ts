const CREDENTIAL = /auth|cookie|token|secret|passw|key|session|credential|signature|csrf|xsrf|jwt|bearer|bypass/i;
const CREDENTIAL_VALUE = /^(bearer|basic|token) |\$\{[A-Za-z_]\w*\}/i;

/** Whether this header's value has to be kept out of everything that is stored. */
export function isCredential(name: string, value: string): boolean {
  return CREDENTIAL.test(name) || CREDENTIAL_VALUE.test(value);
}
