// biome-ignore-all lint/suspicious/noTemplateCurlyInString: that is how a secret is named
import { expect, test } from 'vitest';
import { maskHeaders, maskPasswords } from '../../renderer/shared/masks.ts';

/** The part between angle brackets is the secret. */
function expectMasked(mask: (text: string) => string, marked: string) {
  const dotted = marked.replace(/<(.*?)>/g, (_all, secret) => '•'.repeat(secret.length));
  expect(mask(marked.replace(/[<>]/g, ''))).toBe(dotted);
}

test.each([
  'http://ann:<s3cret>@proxy.example:8080 country=de',
  'socks5://ann:<p@ss:w/rd>@[::1]:1080',
  'ann:<12345>@proxy.example:8080',
  'proxy.example:8080:ann:<s3:cret>',
  'proxy.example:8080@ann:<s3cret>',
  'ann:<s3cret>:proxy.example:8080',
  'http://<apikey>:@proxy.example:8080',
  'redis://:<s3cret>@cache.example/0',
  'http://ann:<half-typ>',
  'http://proxy.example:8080\nproxy.example:3128\nredis://cache.example:6379/2',
  'http://ann:${PASSWORD}@proxy.example:8080',
  'host,port,user,password,country\nproxy.example,80,ann,<"s3,cret">,de\nproxy.example,81,bob,<other>,us',
])('only the password is hidden in %j', (marked) => expectMasked(maskPasswords, marked));

test("only credentials are hidden among a target's headers", () =>
  expectMasked(maskHeaders, 'Accept-Language: de\nAuthorization: <Bearer abc>\nX-Api-Key: <abc>\nCookie: ${JAR}'));
