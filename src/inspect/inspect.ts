import { messageOf } from '../protocol/errors.ts';
import { headerValue } from '../protocol/headers.ts';
import { escapeHeaderBytes } from '../protocol/url.ts';
import { type Content, readContent } from './content.ts';
import { recogniseUnknownInterstitial } from './interstitials/generic.ts';
import {
  recogniseByHeaders,
  recogniseByRedirect,
  recogniseVendorJson,
  recogniseVendorPage,
} from './interstitials/vendors.ts';
import { isInterstitialTitle } from './interstitials/wording.ts';
import type { Classification, Inspection, InspectJob } from './job.ts';
import { type ScannedDocument, scanDocument } from './links/document.ts';
import { parseRefresh, resolveUrl } from './links/url.ts';
import { mediaType } from './mime.ts';
import { type Outline, outlinePage } from './outline.ts';
import { RuleCheck } from './rules.ts';
import { classifyStatus, isSuccess, type StatusClassification } from './status.ts';
import { describeThinPage } from './thin.ts';

const MAX_CHALLENGE_JSON_BYTES = 4096;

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
  const outline = isAccepted ? null : outlineIfSuspicious(job, document);
  if (!isAccepted) {
    const rulesApply = isSuccess(job.status) && (job.kind === 'page' || job.kind === 'probe');
    const refusal =
      recogniseRefusal(job, byStatus, content, outline) ?? (rulesApply ? await rules?.firstFailure() : null);
    inspection.problem ??= rules?.problem ?? null;
    if (refusal) Object.assign(inspection, refusal, { redirectTo: null });
  }
  if (inspection.verdict !== 'ok' || job.kind === 'robots') return;

  const { links } = document;
  const refresh = parseRefresh(escapeHeaderBytes(headerValue(job.headers, 'refresh') ?? ''));
  const refreshUrl = refresh ? resolveUrl(refresh.reference, job.url) : null;
  if (refreshUrl !== null && refreshUrl !== job.url) {
    links.add('pages', refreshUrl, job.url);
    if (refresh?.delaySeconds === 0) inspection.redirectTo = refreshUrl;
  }
  inspection.links = links.toFoundLinks();
  if (links.overflowed) inspection.problem ??= `Some links were left out: the limit is ${links.maxLinks} a document.`;
  if (outline && hasContent(job.status) && !content.isCut && document.problem === null) {
    inspection.thin = describeThinPage(outline, job.url, inspection.links.pages);
  }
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
