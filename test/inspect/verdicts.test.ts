import { readdirSync, readFileSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import type { HeaderList } from '../../src/protocol/headers.ts';
import type { Verdict } from '../../src/protocol/verdicts.ts';
import { hasSharedData, sharedData } from '../support/shared-data.ts';
import { PROSE, SITE, serve } from './support.ts';

const NAV = '<nav><a href="/">Home</a> <a href="/blog">Blog</a></nav>';

test.each<[number, HeaderList, Verdict]>([
  [200, [], 'ok'],
  [304, [], 'ok'],
  [301, [['Location', '/b']], 'redirect'],
  [302, [], 'server-error'],
  [302, [['Location', 'mailto:a@b']], 'server-error'],
  [403, [], 'client-error'],
  [429, [], 'throttled'],
  [503, [['Retry-After', '3']], 'throttled'],
  [503, [], 'server-error'],
  [420, [], 'throttled'],
  [430, [], 'throttled'],
  [403, [['Retry-After', '3']], 'throttled'],
  [500, [['Retry-After', '3']], 'throttled'],
  [503, [['Retry-After', 'soon']], 'throttled'],
  [404, [['Retry-After', '0']], 'client-error'],
  [403, [['x-ratelimit-remaining', '0']], 'throttled'],
  [400, [['RateLimit', '"x";a=0;w=30']], 'throttled'],
  [403, [['RateLimit', 'limit=5, remaining=0, reset=9']], 'throttled'],
  [403, [['X-Shopify-Shop-Api-Call-Limit', '40/40']], 'throttled'],
  [403, [['x-ratelimit-remaining', '10']], 'client-error'],
  [403, [['x-ratelimit-remaining', '-1']], 'client-error'],
  [403, [['x-ratelimit-remaining-tokens', '0']], 'client-error'],
  [404, [['x-ratelimit-remaining', '0']], 'client-error'],
  [200, [['x-ratelimit-remaining', '0']], 'ok'],
  [
    200,
    [
      ['Server', 'AkamaiGHost'],
      ['cf-ray', '1'],
      ['x-datadome', 'protected'],
      ['x-iinfo', '1'],
    ],
    'ok',
  ],
  [429, [['CF-Mitigated', 'challenge']], 'challenge'],
  [202, [['x-amzn-waf-action', 'challenge']], 'challenge'],
  [405, [['x-amzn-waf-action', 'captcha']], 'challenge'],
  [429, [['x-vercel-mitigated', 'challenge']], 'challenge'],
  [403, [['x-dd-b', '1']], 'challenge'],
  [403, [['X-Sucuri-Block', 'BNP005']], 'blocked'],
  [403, [['Server', 'AkamaiGHost']], 'blocked'],
  [302, [['Location', 'https://shop.queue-it.net/?c=shop']], 'challenge'],
  [200, [['x-queueit-redirect', 'x']], 'challenge'],
])('%i with %j is %s', async (status, headers, verdict) => {
  const result = await serve('<a href=/a>', { status, headers });
  expect(result.verdict).toBe(verdict);
  expect(result.reason === null).toBe(verdict === 'ok' || verdict === 'redirect');
  expect(result.redirectTo !== null).toBe(verdict === 'redirect');
  expect(result.links.pages.length > 0).toBe(verdict === 'ok');
});

test('raw bytes in Location are escaped as they are', async () => {
  const { redirectTo } = await serve('', { status: 302, headers: [['location', '/\xe3\x81\x82?\xe9#x']] });
  expect(redirectTo).toBe(`${SITE}/%E3%81%82?%E9`);
});

// Mocks built from the vendors' published markers. They prove nothing about detection rates on real sites.
const VENDOR_PAGES: [string, Verdict, string][] = [
  ['Cloudflare', 'challenge', '<title>Nur einen Moment…</title><script>window._cf_chl_opt={}</script>'],
  ['Cloudflare', 'challenge', `<title>Just a moment...</title>${PROSE}<script>window._cf_chl_opt={}</script>`],
  ['Cloudflare', 'throttled', '<div id="cf-error-details"><h2>You are being rate limited</h2></div>'],
  ['AWS WAF', 'challenge', '<script>window.gokuProps={}</script>'],
  ['Akamai', 'blocked', '<TITLE>Access Denied</TITLE><P>https&#58;&#47;&#47;errors&#46;edgesuite&#46;net&#47;18</P>'],
  ['Akamai', 'challenge', '<div id="sec-if-cpt-container"></div>'],
  ['DataDome', 'challenge', '<p>Please enable JS</p><script src="https://ct.captcha-delivery.com/c.js"></script>'],
  ['HUMAN', 'challenge', '<div id="px-captcha"></div>'],
  [
    'Imperva',
    'blocked',
    '<iframe src="/_Incapsula_Resource?x">Request unsuccessful. Incapsula incident ID: 1</iframe>',
  ],
  ['Imperva', 'challenge', '<script src="/_Incapsula_Resource?SWJIYLWA=1"></script>'],
  ['Imperva', 'challenge', '<h1>Pardon Our Interruption</h1><p>Something made us think you were a bot.</p>'],
  ['Vercel', 'challenge', '<title>Vercel Security Checkpoint</title>'],
  ['Fastly', 'challenge', '<title>Client Challenge</title><link rel=stylesheet href="/_fs-ch-1T/styles.css">'],
  ['Sucuri', 'blocked', '<title>Sucuri WebSite Firewall - Access Denied</title>'],
  ['DDoS-Guard', 'challenge', '<script src="/.well-known/ddos-guard/js-challenge/index.js"></script>'],
  ['Anubis', 'challenge', '<title>Ojej</title><script id="anubis_challenge" type="application/json">{}</script>'],
  ['Anubis', 'blocked', '<img src="/.within.website/x/cmd/anubis/static/img/reject.webp">'],
];

test.each(VENDOR_PAGES)('%s (%s) is recognised at any status, for any kind of URL', async (vendor, verdict, html) => {
  for (const status of [200, 403, 429, 503]) {
    for (const kind of ['page', 'requisite', 'robots', 'sitemap'] as const) {
      expect(await serve(html, { status, kind })).toMatchObject({ verdict, reason: expect.stringContaining(vendor) });
    }
  }
});

test.each<[Verdict, string]>([
  ['challenge', '<title>Just a moment...</title><p>Hold tight.</p>'],
  ['challenge', '<h1>Please verify you are a human</h1>'],
  ['challenge', `${NAV}<h1>Security check</h1><p>To continue, please confirm that you’re not a robot.</p>`],
  ['challenge', `${NAV}<h1>Are you a robot?</h1><form><div class="g-recaptcha"></div></form>`],
  ['challenge', '<h4>Enter the characters you see below</h4><form><input name=field-keywords></form>'],
  ['challenge', '<p>Checking your browser before accessing site.test.</p><meta http-equiv=refresh content=5>'],
  ['challenge', '<p>Our systems have detected unusual traffic from your computer network.</p>'],
  ['challenge', '<script>document.cookie="pass=1";location.reload()</script>'],
  ['challenge', '<form><div class="h-captcha"></div></form>'],
  ['challenge', '<p>Bitte bestätigen Sie, dass Sie kein Roboter sind.</p>'],
  ['challenge', "<p>Veuillez confirmer que vous n'êtes pas un robot.</p>"],
  ['challenge', '<p>Подтвердите, что вы не робот</p>'],
  ['challenge', '<p>ロボットではないことを確認してください。</p>'],
  ['challenge', '<p>请完成安全验证</p>'],
  ['blocked', '<h1>Access denied</h1><p>Your IP address 192.0.2.1 has been blocked.</p>'],
  ['throttled', '<h1>Slow down</h1><p>You are sending too many requests.</p>'],
])('an unknown gate is %s: %s', async (verdict, html) => {
  expect((await serve(html)).verdict).toBe(verdict);
});

test.each([
  '<h1>Contact</h1><form><input type=email><textarea></textarea><p>Please verify you are human.<div class="g-recaptcha"></div></form>',
  '<title>Security check</title><form><input name=user><input type=password><div class="cf-turnstile"></div></form>',
  '<title>App</title><noscript>You need to enable JavaScript to run this app.</noscript><div id="root">Just a moment...</div>',
  '<title>Shop</title><div id="app"></div><script src="/_Incapsula_Resource?a"></script><script src="/app.js"></script>',
  '<div id="root"></div><script src="/cdn-cgi/challenge-platform/scripts/jsd/main.js"></script><script>_pxAppId="x"</script>',
  '<title>Hi</title><script src="https://js.datadome.co/tags.js"></script><script src="/_fs-ch-1/challenge.js"></script>',
  '<title>On CAPTCHAs</title><p>A CAPTCHA asks you to verify you are human. Some say "Checking your browser".</p>',
  `${NAV}<h1>Are you a robot?</h1><p>I failed three CAPTCHAs today, and I begin to wonder.</p>`,
  '<h1 id="px-captcha">Markers</h1><p>Look for <code>_cf_chl_opt</code>, gokuProps or <a href="//captcha-delivery.com">this</a>.</p><blockquote>Verify you are human.</blockquote>',
  `<title>Just a moment...</title>${PROSE}<p>Verify you are human.<pre>&lt;div id="px-captcha"> window._cf_chl_opt</pre>`,
  `${NAV}<h1>429 Too Many Requests</h1><p>This status asks a client to slow down.</p>`,
  '<title>Please wait</title><meta http-equiv=refresh content="0;url=/new"><p>This page has moved.</p>',
  '<h1>Access denied</h1><p>Members only.</p>',
  '<title>Anubis</title><p>The god of tombs.</p>',
  '<iframe srcdoc="<a href=/inside>In</a>"></iframe>',
])('an ordinary page passes: %s', async (html) => {
  expect(await serve(html)).toMatchObject({ verdict: 'ok', reason: null });
});

test('an empty page is a blank, not a gate', async () => {
  expect(await serve('')).toMatchObject({ verdict: 'server-error', standIn: 'blank' });
});

test('wording does not outrank a status that says what to do', async () => {
  expect((await serve('<h1>Please verify you are human</h1>', { status: 429 })).verdict).toBe('throttled');
  expect((await serve('<h1>Please verify you are human</h1>', { status: 403 })).verdict).toBe('challenge');
  expect((await serve('<h1>403 Forbidden</h1>', { status: 403 })).verdict).toBe('client-error');
});

describe.skipIf(!hasSharedData)('saved pages, served as 200', () => {
  test('every one gets its label', async () => {
    const labels: { file: string; label: string }[] = JSON.parse(
      readFileSync(sharedData('challenges/labels.json'), 'utf8'),
    );
    const verdicts: Record<string, Verdict> = { challenge: 'challenge', block: 'blocked', ordinary: 'ok' };
    const ordinary = readdirSync(sharedData('pages')).filter((file) => file.endsWith('.html'));
    const expected = [
      ...labels.map(({ file, label }) => [`challenges/${file}`, verdicts[label]] as const),
      ...ordinary.map((file) => [`pages/${file}`, 'ok'] as const),
    ];
    expect(expected).toHaveLength(51);
    for (const [path, verdict] of expected) {
      expect(await serve(readFileSync(sharedData(path))), path).toMatchObject({ verdict, problem: null, thin: null });
    }
  });
});
