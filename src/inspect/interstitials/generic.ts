import type { Classification } from '../job.ts';
import type { Outline } from '../outline.ts';
import { isSuccess } from '../status.ts';
import { hintsAtInterstitial, isVagueHeading, type RefusalVerdict, sentencesOf, verdictOfSentence } from './wording.ts';

const MAX_INTERSTITIAL_CHARS = 1000;
const MAX_INTERSTITIAL_ANCHORS = 12;
const WIDGET =
  /(?:\.class=|\.id=| )(?:g-recaptcha|h-captcha|cf-turnstile|frc-captcha|geetest\w{0,20}|captcha)(?:\s|$)|(?:img|iframe)\.src=[^\n]{0,200}captcha|input\.name=[^\n]{0,40}captcha/i;
const RELOAD =
  /location\.reload\s{0,4}\(|location(?:\.href)?\s{0,4}=\s{0,4}(?:(?:window|document)\.)?location\.href\s{0,4}(?:[;}\n]|$)|slowAES\.decrypt/;
const SETS_COOKIE = /document\.cookie\s{0,4}=[^=]/;
const APP_ROOT = /\.id=(?:root|app|__next|__nuxt|svelte)\n/;
const WHAT_IT_DOES: Record<RefusalVerdict, string> = {
  challenge: 'is a check for bots',
  blocked: 'says that access is blocked',
  throttled: 'says that requests come too fast',
};

/**
 * An interstitial is a challenge, block or rate-limit page sent in place of the real one. For one of no known vendor no
 * single sign is enough: its wording needs a CAPTCHA, a form, a reload, a refusing status or a bare page.
 */
export function recogniseUnknownInterstitial(page: Outline, status: number): Classification | null {
  const chars = page.text.length;
  // A form that asks for anything besides a CAPTCHA's answer is the page's own business.
  if (chars > MAX_INTERSTITIAL_CHARS || page.anchorCount > MAX_INTERSTITIAL_ANCHORS || page.fieldCount > 0) return null;

  const headings = [page.title, ...page.headings].flatMap(sentencesOf);
  const heading = findWording(headings);
  const statement = findWording(page.statements.flatMap(sentencesOf));
  const hasVagueHeading = headings.some(isVagueHeading);
  const hasWidget = WIDGET.test(page.markup);
  const setsCookieAndReloads = SETS_COOKIE.test(page.code) && RELOAD.test(page.code);
  const isBare = (maxChars: number, maxAnchors: number): boolean =>
    chars <= maxChars && page.anchorCount <= maxAnchors && !page.hasArticle;

  const wording = statement ?? heading;
  if (wording) {
    const isSupported =
      !isSuccess(status) ||
      hasWidget ||
      reloads(page) ||
      (page.formCount > 0 && !page.hasArticle) ||
      (statement ? isBare(400, 1) : isBare(160, 0)) ||
      (statement !== null && (heading !== null || hasVagueHeading) && isBare(MAX_INTERSTITIAL_CHARS, 4));
    if (isSupported) {
      const quote = wording.sentence.slice(0, 100);
      return { verdict: wording.verdict, reason: `The page ${WHAT_IT_DOES[wording.verdict]}: "${quote}".` };
    }
  }
  if (hasWidget && (hasVagueHeading ? isBare(400, 2) : isBare(60, 0) && !APP_ROOT.test(page.markup))) {
    return { verdict: 'challenge', reason: 'The page holds a CAPTCHA and little else.' };
  }
  const isApp = APP_ROOT.test(page.markup) || page.scriptSources.length > 1;
  if (setsCookieAndReloads && !isApp && isBare(hasVagueHeading ? 400 : 160, 0)) {
    return { verdict: 'challenge', reason: 'The page only runs a script that sets a cookie and reloads.' };
  }
  if (/^just a moment(?:\.\.\.|…)$/i.test(page.title) && !APP_ROOT.test(page.markup) && isBare(200, 1)) {
    return { verdict: 'challenge', reason: 'The page is a waiting screen titled "Just a moment...".' };
  }
  return null;
}

/** Whether wording or make-up hints at an interstitial, short of a verdict. */
export function resemblesInterstitial(page: Outline): boolean {
  const isLoneForm = page.formCount > 0 && page.anchorCount <= 1;
  return isLoneForm || reloads(page) || WIDGET.test(page.markup) || hintsAtInterstitial(`${page.title}\n${page.text}`);
}

function reloads(page: Outline): boolean {
  return page.reloadsItself || RELOAD.test(page.code);
}

function findWording(sentences: string[]): { verdict: RefusalVerdict; sentence: string } | null {
  for (const sentence of sentences) {
    const verdict = verdictOfSentence(sentence);
    if (verdict) return { verdict, sentence };
  }
  return null;
}
