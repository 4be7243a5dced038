import { type HeaderList, headerValue } from '../../protocol/headers.ts';
import type { Classification } from '../job.ts';
import type { Outline } from '../outline.ts';

/** Every pattern that is given must match. `source` is the markup and the inline code; `words` the visible text. */
interface Signature {
  classification: Classification;
  title?: RegExp;
  source?: RegExp;
  words?: RegExp;
  /** For signs that an ordinary page could show: the most visible text that the page may have. */
  maxChars?: number;
  also?: (page: Outline) => boolean;
}

const isOnlyThatScript = (page: Outline): boolean => page.title === '' && page.scriptSources.length <= 1;
const hasNoForm = (page: Outline): boolean => page.fieldCount === 0;
const isNotProse = (page: Outline): boolean => !page.hasArticle && page.anchorCount <= 4;
const CLOUDFLARE_ERROR = /cf-error-details|cf\.errors\.css|\.id=cf-wrapper/;

/** The first match wins. */
const SIGNATURES: Signature[] = [
  {
    classification: challengedBy('Cloudflare'),
    source:
      /_cf_chl_opt|jschl[_-](?:vc|answer)|cf-browser-verification|cf-captcha-container|\/cdn-cgi\/l\/chk_|\/orchestrate\/(?:chl_page|jsch|managed|captcha)\//,
  },
  {
    classification: challengedBy('Cloudflare'),
    title: /^just a moment/i,
    source: /\/cdn-cgi\/|challenges\.cloudflare\.com/,
    maxChars: 600,
  },
  {
    classification: challengedBy('Cloudflare'),
    title: /^attention required! \| cloudflare/i,
    words: /complete the security check/i,
  },
  {
    classification: { verdict: 'throttled', reason: 'Cloudflare says that requests are being rate limited.' },
    source: CLOUDFLARE_ERROR,
    words: /being rate limited/i,
  },
  { classification: blockedBy('Cloudflare'), title: /^attention required!/i, source: CLOUDFLARE_ERROR },
  {
    classification: blockedBy('Cloudflare'),
    title: /^attention required! \| cloudflare$|used cloudflare to restrict access$/i,
    maxChars: 1500,
    also: isNotProse,
  },
  {
    classification: blockedBy('Cloudflare'),
    source: CLOUDFLARE_ERROR,
    words: /access denied|you have been blocked|has banned/i,
  },

  { classification: challengedBy('AWS WAF'), source: /gokuProps/ },
  {
    classification: challengedBy('AWS WAF'),
    source: /\.awswaf\.com/,
    maxChars: 600,
    also: (page) => hasNoForm(page) && /\.id=(?:challenge|captcha)-container/.test(page.markup),
  },
  {
    classification: blockedBy('CloudFront'),
    title: /the request could not be satisfied/i,
    words: /^request blocked/im,
  },

  { classification: challengedBy('Akamai'), source: /sec-if-cpt|sec-cpt-if|[?&;]bm-verify=/, maxChars: 1000 },
  {
    classification: blockedBy('Akamai'),
    title: /^access denied$/i,
    words: /errors\.edgesuite\.net|reference #\d+\.[0-9a-f]+\./i,
    maxChars: 1500,
  },
  {
    classification: blockedBy('Akamai'),
    words: /^access denied$[\s\S]{0,1000}errors\.edgesuite\.net/im,
    maxChars: 1000,
    also: isNotProse,
  },

  {
    classification: challengedBy('DataDome'),
    source: /\.src=[^\n]{0,40}captcha-delivery\.com|['"]?host['"]?: ?['"][\w.]{0,20}captcha-delivery\.com/,
  },

  {
    classification: challengedBy('HUMAN (PerimeterX)'),
    source: /\.(?:id|class)=px-captcha|captcha\.px-(?:cdn|cloud)\.net/,
    also: hasNoForm,
  },
  {
    classification: challengedBy('HUMAN (PerimeterX)'),
    source: /_pxAppId/,
    words: /press (?:&|and) hold/i,
    maxChars: 600,
  },
  {
    classification: challengedBy('HUMAN (PerimeterX)'),
    title: /^access to this page has been denied/i,
    source: /_pxAppId/,
  },

  { classification: blockedBy('Imperva'), also: (page) => page.frameText.includes('Incapsula incident ID') },
  { classification: blockedBy('Imperva'), words: /Incapsula incident ID:? ?\d/, maxChars: 1000, also: isNotProse },
  { classification: challengedBy('Imperva'), source: /iframe\.src=[^\n]{0,100}_Incapsula_Resource/ },
  {
    classification: challengedBy('Imperva'),
    source: /_Incapsula_Resource/,
    maxChars: 40,
    also: (page) => isOnlyThatScript(page) && page.anchorCount + page.pictures.length === 0,
  },
  {
    classification: challengedBy('Imperva'),
    words: /^pardon our interruption[\s\S]{0,400}\b(?:bot|browser)\b/im,
    maxChars: 1500,
    also: isNotProse,
  },

  { classification: challengedBy('Vercel'), title: /^vercel security checkpoint$/i, maxChars: 1000, also: isNotProse },
  { classification: challengedBy('Fastly'), title: /^client challenge$/i, source: /\/_fs-ch-/ },

  { classification: challengedBy('Sucuri'), source: /sucuri_cloudproxy_js/ },
  {
    classification: blockedBy('Sucuri'),
    title: /^sucuri website firewall(?:$| - (?:cloudproxy - )?access denied)/i,
    maxChars: 2000,
    also: (page) => !page.hasArticle,
  },

  {
    classification: challengedBy('DDoS-Guard'),
    source: /\/\.well-known\/ddos-guard\/(?:js-challenge|ddg-captcha-page)/,
  },
  {
    classification: challengedBy('DDoS-Guard'),
    title: /^ddos-guard$/i,
    source: /ddos-guard|\.id=ddg-/,
    maxChars: 600,
  },

  {
    classification: blockedBy('Anubis'),
    source: /\/\.within\.website\/x\/cmd\/anubis\/static\/img\/reject/,
    also: (page) => !/\/img\/pensive/.test(page.markup),
  },
  {
    classification: challengedBy('Anubis'),
    source: /script\.id=anubis_challenge|\/\.within\.website\/x\/cmd\/anubis\//,
  },

  {
    classification: challengedBy('Kasada'),
    source: /\/ips\.js/,
    maxChars: 40,
    also: (page) => isOnlyThatScript(page) && page.code.includes('KPSDK'),
  },
  { classification: challengedBy('F5'), source: /window\["bobcmn"\]/, words: /your support id is/i, maxChars: 600 },
  { classification: blockedBy('F5'), title: /^request rejected$/i, words: /your support id is/i, maxChars: 600 },
  { classification: challengedBy('SiteGround'), source: /\/\.well-known\/sgcaptcha\// },
  { classification: challengedBy('Sina Visitor System'), title: /^sina visitor system$/i, maxChars: 100 },
];

/** Call only for a page with little text, a refusing status or an interstitial's title: a marker alone is not enough. */
export function recogniseVendorPage(page: Outline): Classification | null {
  const source = page.markup + page.code;
  const match = SIGNATURES.find(
    (signature) =>
      page.text.length <= (signature.maxChars ?? Number.POSITIVE_INFINITY) &&
      (signature.title?.test(page.title) ?? true) &&
      (signature.source?.test(source) ?? true) &&
      (signature.words?.test(page.text) ?? true) &&
      (signature.also?.(page) ?? true),
  );
  return match?.classification ?? null;
}

/** Two vendors answer requests that are not for HTML with a JSON pointer to their challenge. */
export function recogniseVendorJson(json: string): Classification | null {
  if (json.includes('.captcha-delivery.com')) return challengedBy('DataDome');
  return json.includes('"blockScript"') && json.includes('"appId"') ? challengedBy('HUMAN (PerimeterX)') : null;
}

function challengedBy(vendor: string): Classification {
  return { verdict: 'challenge', reason: `${vendor} sent a challenge in place of the page.` };
}

function blockedBy(vendor: string): Classification {
  return { verdict: 'blocked', reason: `${vendor} blocked the request.` };
}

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
