import { messageOf } from '../protocol/errors.ts';
import { headerValue, headerValues } from '../protocol/headers.ts';
import { escapeHeaderBytes } from '../protocol/url.ts';
import { type Content, readContent } from './content.ts';
import { fingerprintPage } from './fingerprint.ts';
import { recogniseUnknownInterstitial } from './interstitials/generic.ts';
import {
  recogniseByHeaders,
  recogniseByRedirect,
  recogniseVendorJson,
  recogniseVendorPage,
} from './interstitials/vendors.ts';
import { isInterstitialTitle } from './interstitials/wording.ts';
import type { Classification, Inspection, InspectJob, PageSigns } from './job.ts';
import { type ScannedDocument, scanDocument } from './links/document.ts';
import { findNextPages } from './links/paging.ts';
import { parseRefresh, resolveUrl } from './links/url.ts';
import { mediaType } from './mime.ts';
import { type Outline, outlinePage } from './outline.ts';
import { RuleCheck } from './rules.ts';
import { forwardsOf, isLoginPage, isLoginUrl, needsScripts, recogniseStandIn, standIn } from './stand-ins.ts';
import { classifyStatus, isSuccess, type StatusClassification } from './status.ts';
import { describeThinPage } from './thin.ts';

const MAX_CHALLENGE_JSON_BYTES = 4096;
const MAX_FINGERPRINTED_CHARS = 2_000_000;
/** An address that may be one of many views of the same content. Elsewhere the body's digest tells copies well enough. */
const MAY_BE_VIEW = /\?|\/(?:\d+|print|amp|edit|history|diff|reply|share)(?:\/|$)/;

/** Decodes one response, gives its verdict and finds its links. It never rejects: a fault becomes `problem`. */
export async function inspect(job: InspectJob): Promise<Inspection> {
  const byStatus = classifyStatus(job.url, job.status, job.headers);
  const inspection: Inspection = {
    verdict: byStatus.verdict,
    reason: byStatus.reason,
    redirectTo: byStatus.redirectTo,
    mime: mediaType(headerValue(job.headers, 'content-type')) || 'application/octet-stream',
    title: null,
    links: { pages: [], requisites: [], sitemaps: [] },
    signs: null,
    standIn: null,
    thin: null,
    problem: null,
    robotsBody: null,
  };
  try {
    await inspectBody(job, byStatus, inspection);
  } catch (error) {
    inspection.problem = `The body could not be inspected: ${messageOf(error)}`;
  }
  return inspection;
}

async function inspectBody(job: InspectJob, byStatus: StatusClassification, inspection: Inspection): Promise<void> {
  const content = await readContent(job);
  const document = scanDocument(job, content);
  inspection.mime = content.mime;
  inspection.title = detached(document.title);
  inspection.problem = content.problem ?? document.problem;
  // A copy, because a view would take its whole backing buffer across to the other thread.
  if (job.kind === 'robots' && content.bytes) inspection.robotsBody = new Uint8Array(content.bytes);

  const rules = prepareRules(job, content, document);
  const isAccepted = rules?.isAccepted() ?? false;
  const { page } = document;
  const suspicious = isAccepted ? null : outlineIfSuspicious(job, document);
  // A login wall may have as much text around it as any page of its site.
  const mayBeWall = !isAccepted && page?.marks.hasPasswordField;
  const outline = suspicious ?? (mayBeWall ? outlinePage(page.source, job.url, document.title) : null);
  if (!isAccepted) {
    const rulesApply = isSuccess(job.status) && (job.kind === 'page' || job.kind === 'probe');
    const refusal =
      recogniseRefusal(job, byStatus, content, suspicious) ?? (rulesApply ? await rules?.firstFailure() : null);
    inspection.problem ??= rules?.problem ?? null;
    if (refusal) Object.assign(inspection, refusal, { redirectTo: null });
    else if (job.kind === 'page') Object.assign(inspection, findStandIn(job, byStatus, content, document, outline));
  }
  if (inspection.verdict !== 'ok' || job.kind === 'robots') return;

  const { links } = document;
  const refresh = parseRefresh(escapeHeaderBytes(headerValue(job.headers, 'refresh') ?? ''));
  const refreshUrl = refresh ? resolveUrl(refresh.reference, job.url) : null;
  if (refreshUrl !== null && refreshUrl !== job.url) {
    links.add('pages', refreshUrl, job.url);
    if (refresh?.delaySeconds === 0) inspection.redirectTo = refreshUrl;
  }
  const forwards = new Set(outline ? forwardsOf(outline).map((reference) => resolveUrl(reference, job.url)) : []);
  for (const url of forwards) {
    if (url === null || url === job.url) continue;
    links.add('pages', url, job.url);
    if (forwards.size === 1 && (outline?.anchorCount ?? 0) <= 1) inspection.redirectTo ??= url;
  }
  const paging = job.kind === 'page' ? findNextPages(job, content) : null;
  for (const url of paging?.nextUrls ?? []) links.add('pages', url, job.url);
  inspection.problem ??= paging?.problem ?? null;
  inspection.links = links.toFoundLinks();
  if ((job.kind === 'page' || page) && !job.skipsSigns)
    inspection.signs = signsOf(job, document, forwards.size > 0 ? null : outline, inspection);
  if (inspection.signs && paging?.isJson && paging.nextUrls.length > 0) inspection.signs.isPagedData = true;
  if (document.playlists) inspection.playlists = document.playlists;
  if (links.overflowed) inspection.problem ??= `Some links were left out: the limit is ${links.maxLinks} a document.`;
  if (outline && hasContent(job.status) && !content.isCut && document.problem === null) {
    inspection.thin = describeThinPage(outline, job.url, inspection.links.pages);
  }
}

function findStandIn(
  { url, status, headers }: InspectJob,
  { redirectTo }: StatusClassification,
  content: Content,
  { links }: ScannedDocument,
  outline: Outline | null,
): Classification | null {
  if (redirectTo !== null)
    return isLoginUrl(redirectTo) && !isLoginUrl(url) ? standIn('login-wall', `it redirects to ${redirectTo}`) : null;
  if (status === 401) return standIn('login-wall', 'the server answered 401 Unauthorized');
  if (status === 403 && outline && isLoginPage(outline))
    return standIn('login-wall', 'the server answered 403 Forbidden, with a login form');
  if (status !== 200 || content.isCut || headerValue(headers, 'refresh') !== undefined) return null;
  const found = outline && recogniseStandIn(outline, url);
  // An outline misses what is in an inline frame, an image map or a background.
  return found?.standIn === 'blank' && Object.values(links.toFoundLinks()).flat().length > 0 ? null : found;
}

function signsOf(
  job: InspectJob,
  { page, links }: ScannedDocument,
  outline: Outline | null,
  found: Inspection,
): PageSigns {
  // A header's directives that follow a crawler's name are for that crawler alone.
  const byHeader = headerValues(job.headers, 'x-robots-tag').filter(
    (value) => !/^\s*(?!andante)\w*bot\S*:/i.test(value),
  );
  const robots = `${page?.marks.robots ?? ''},${byHeader}`;
  const origin = job.url.slice(0, job.url.indexOf('/', 'https://'.length) + 1);
  const isWorthFingerprint =
    page !== null &&
    page.source.length < MAX_FINGERPRINTED_CHARS &&
    [job.url, ...found.links.pages].some((url) => url.startsWith(origin) && MAY_BE_VIEW.test(url));
  return {
    noindex: /,\s*(?:andante:\s*)?(?:noindex|none)\b/i.test(robots),
    nofollow: /\bnofollow\b|,\s*none\b/i.test(robots),
    canonical: page?.marks.canonical ?? null,
    hasIcon: page?.marks.hasIcon ?? false,
    hasForm: Boolean(page?.marks.hasPasswordField || page?.marks.hasTextArea),
    hasPasswordField: page?.marks.hasPasswordField ?? false,
    isLoginPage: outline !== null && isLoginPage(outline),
    needsScripts: outline !== null && needsScripts(outline),
    scripts: page?.marks.scripts ?? '',
    fingerprint: isWorthFingerprint ? fingerprintPage(page.source, job.url) : null,
    links: links.signs,
  };
}

function hasContent(status: number): boolean {
  return status !== 204 && status !== 205 && status !== 304;
}

function prepareRules(job: InspectJob, content: Content, { page, title }: ScannedDocument): RuleCheck | null {
  const rules = job.rules.filter(({ urlContains }) => urlContains === undefined || job.url.includes(urlContains));
  if (rules.length === 0 || !page || !hasContent(job.status)) return null;
  const html = page.source.decodeLiteral(page.source.input);
  return new RuleCheck(rules, { html, title, sizeBytes: content.bytes?.length ?? 0 });
}

/** Only a page with little text, a status other than 200 or an interstitial's title is read a second time. */
function outlineIfSuspicious(job: InspectJob, { page, title }: ScannedDocument): Outline | null {
  if (!page) return null;
  const isSuspicious = !page.hasMuchText || job.status !== 200 || isInterstitialTitle(title ?? '');
  return isSuspicious ? outlinePage(page.source, job.url, title) : null;
}

function recogniseRefusal(
  job: InspectJob,
  byStatus: StatusClassification,
  content: Content,
  outline: Outline | null,
): Classification | null {
  const { status } = job;
  const json = content.format === 'json' && status >= 400 ? content.bytes : null;
  const byVendor =
    recogniseByHeaders(status, job.headers) ??
    (byStatus.redirectTo === null ? null : recogniseByRedirect(job.url, byStatus.redirectTo)) ??
    (outline && recogniseVendorPage(outline)) ??
    (json && recogniseVendorJson(json.toString('latin1', 0, MAX_CHALLENGE_JSON_BYTES)));
  if (byVendor) return byVendor;
  // Wording alone does not outrank a status that already says what to do.
  const isSettled =
    byStatus.verdict === 'throttled' || byStatus.verdict === 'redirect' || status === 404 || status === 410;
  return outline && !isSettled ? recogniseUnknownInterstitial(outline, status) : null;
}

/** A slice of a page would keep the whole page in memory for as long as the title lives. */
function detached(text: string | null): string | null {
  return text === null ? null : Buffer.from(text).toString();
}
