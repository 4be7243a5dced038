/** Andante or the proxy writes these, and a wrong one would break the exchange or the archive. */
const RESERVED =
  /^(host|content-length|transfer-encoding|connection|keep-alive|upgrade|te|trailer|expect|accept-encoding|range|if-.*|proxy-.*)$/i;
/** Never quotes a value, nor a name that is not one, since either may be a secret. */
export function headerProblem(name: string, value: string): string | null {
  if (!/^[\w!#$%&'*+.^`|~-]+$/.test(name)) return "A header's name may hold only letters, digits and hyphens.";
  if (RESERVED.test(name)) return `${name} cannot be set, because Andante manages it. Remove it.`;
  return /^[\t\x20-\x7e]*$/.test(value) ? null : `The value of ${name} must be one line of ASCII text.`;
}
