import { type HeaderList, headerValue } from '../../protocol/headers.ts';
import type { Classification } from '../types.ts';
import { blockedBy, challengedBy } from './vendors.ts';

const WAITING_ROOM: Classification = { verdict: 'challenge', reason: 'Queue-it sent the request to a waiting room.' };
const INTERSTITIAL_URLS: [address: RegExp, classification: Classification][] = [
  [/^https?:\/\/[^/]*\.queue-it\.net[:/]/, WAITING_ROOM],
  [/^https?:\/\/[^/]*\.captcha-delivery\.com\//, challengedBy('DataDome')],
  [/^https?:\/\/validate\.perfdrive\.com\//, challengedBy('Radware')],
  [/^https?:\/\/[^/]*\/\.within\.website\//, challengedBy('Anubis')],
  [/^https?:\/\/[^/]*\/\.well-known\/sgcaptcha\//, challengedBy('SiteGround')],
];

/** Headers that only a refusal carries decide alone. Cookies and CDN headers never do. */
export function recogniseByHeaders(status: number, headers: HeaderList): Classification | null {
  for (const [name, rawValue] of headers) {
    const value = (): string => rawValue.trim().toLowerCase();
    switch (name.toLowerCase()) {
      case 'cf-mitigated':
        if (value() === 'challenge') return challengedBy('Cloudflare');
        break;
      case 'x-amzn-waf-action':
        if (value() === 'challenge' || value() === 'captcha') return challengedBy('AWS WAF');
        break;
      case 'x-vercel-mitigated':
        if (value() === 'challenge') return challengedBy('Vercel');
        if (value() === 'deny') return blockedBy('Vercel');
        break;
      case 'x-dd-b':
        return challengedBy('DataDome');
      case 'x-sucuri-block':
        return blockedBy('Sucuri');
      case 'x-queueit-redirect':
        return WAITING_ROOM;
    }
  }
  // Akamai names itself only on responses that its edge made, and not the origin.
  return status === 403 && /^akamaighost/i.test(headerValue(headers, 'server') ?? '') ? blockedBy('Akamai') : null;
}

export function recogniseByRedirect(url: string, redirectTo: string): Classification | null {
  return INTERSTITIAL_URLS.find(([address]) => address.test(redirectTo) && !address.test(url))?.[1] ?? null;
}
