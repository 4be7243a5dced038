import { digestOf } from '../../archive/digest.ts';
import { findBrowser } from '../../browser/find-browser.ts';
import { type LoadedPage, PageLoad } from '../../browser/page-load.ts';
import type { Answer, Tab } from '../../browser/tab.ts';
import { TabPool } from '../../browser/tab-pool.ts';
import type { Permits } from '../../capture/permits.ts';
import type { Attempt, CaptureRequest, SentResponse } from '../../capture/request.ts';
import type { WarcArchive } from '../../capture/warc-archive.ts';
import type { Lease } from '../../frontier/frontier.ts';
import { decodeText } from '../../inspect/charset.ts';
import { type Inspection, type InspectJob, inspectJob } from '../../inspect/job.ts';
import { standIn } from '../../inspect/stand-ins.ts';
import { messageOf } from '../../protocol/errors.ts';
import { headerValue } from '../../protocol/headers.ts';
import type { CaptureRow } from '../../protocol/rows.ts';
import { isRefusal } from '../../protocol/verdicts.ts';
import { targetSettings } from '../../settings/resolve.ts';
import type { Transport } from '../../transport/transport.ts';
import { type Fetched, type Rendered, requestFor } from '../commit/outcomes.ts';
import type { SessionPages } from '../login/session-pages.ts';
import type { Run } from '../run.ts';
import { gainOf, judgeDom } from './judge-dom.ts';
import type { PageRequests } from './page-requests.ts';
import { type Gain, isGain, RenderSampling } from './sampling.ts';

export interface RendererParts {
  archive: WarcArchive;
  permits: Permits;
  requests: PageRequests;
  session: SessionPages;
  transport: Pick<Transport, 'scriptCookies'>;
  inspector: { inspect(job: InspectJob): Promise<Inspection> };
  /** The browser cannot be started, so nothing can be rendered. */
  onBrowserFailure(error: unknown): void;
}

/** A page whose document is committed. */
export interface PlainPage {
  lease: Lease;
  /** For a route, this is about its document. */
  attempt: Attempt;
  document: CaptureRow;
  /** The document as it was sent, if that was just now. */
  response?: SentResponse;
}

export const UNSENT = { type: 'unsent', failure: null, canRepeat: false } as const;

/** Runs a crawl's pages in a browser, and archives what they become. */
export class Renderer {
  private readonly sampling = new RenderSampling();
  private readonly tabs: TabPool;
  private hasWarned = false;
  private isClosed = false;

  constructor(
    private readonly run: Run,
    private readonly parts: RendererParts,
  ) {
    this.tabs = new TabPool(
      () => findBrowser(run.settings.current.browser),
      ({ sandboxProblem }) => {
        if (sandboxProblem && !this.hasWarned)
          run.log.note('warning', `Sites' scripts run without Chromium's sandbox, because ${sandboxProblem}.`);
        this.hasWarned = true;
      },
    );
  }

  /** Resolves with what to commit for the page's lease. */
  async render(page: PlainPage): Promise<Fetched> {
    const { lease, attempt } = page;
    const { signs, thin } = attempt.inspection as Inspection;
    const mustRender =
      targetSettings(this.run.settings.current, lease.target).render === 'always' ||
      Boolean(lease.url.includes('#') || signs?.needsScripts || thin);
    const report = mustRender ? undefined : await this.sampling.choose(new URL(lease.url), signs?.scripts ?? '');
    if (report === null) return this.isClosed ? { lease, result: UNSENT } : { lease, result: attempt, rendered: {} };
    let gain: Gain | null = null;
    try {
      const onGain = (found: Gain): void => {
        gain = found;
      };
      const fetched = await this.inTab(page, (tab) => this.renderIn(tab, page, report && onGain));
      if (fetched.rendered) gain ??= { lines: [], urls: [] };
      return fetched;
    } finally {
      report?.(gain);
    }
  }

  close(): Promise<void> {
    this.isClosed = true;
    return this.tabs.close();
  }

  private async inTab({ lease, attempt }: PlainPage, work: (tab: Tab) => Promise<Fetched>): Promise<Fetched> {
    for (let tries = 1; ; tries++) {
      let hasTab = false;
      try {
        return await this.tabs.use(lease.target, (tab) => {
          hasTab = true;
          return work(tab);
        });
      } catch (error) {
        if (this.isClosed) return { lease, result: UNSENT };
        // Another page, or the system, may have brought the whole browser down.
        if (tries === 1 && (!hasTab || /crashed|closed/.test(messageOf(error)))) continue;
        if (!hasTab) this.parts.onBrowserFailure(error);
        return hasTab
          ? { lease, result: attempt, rendered: { shortfall: messageOf(error) } }
          : { lease, result: UNSENT };
      }
    }
  }

  /** With `onGain` it is a sample, which is kept only if the browser has added something. */
  private async renderIn(tab: Tab, page: PlainPage, onGain?: (gain: Gain) => void): Promise<Fetched> {
    const { lease, attempt, response } = page;
    const { url, target } = lease;
    const { archive, requests, transport, inspector, session } = this.parts;
    const { queues, settings } = this.run;
    if (session.isOutdated(page.document)) return { lease, result: UNSENT };
    const isRoute = url.includes('#');
    const document = await requests.answerOf(response ?? (await archive.read(page.document)), response !== undefined);
    const { initScript, keep } = session.storageFor(url, target);
    await using load = new PageLoad(tab, {
      url,
      document: { ...document, body: session.reveal(document.body, target) },
      initScript,
      limits: settings.current,
      cookies: transport.scriptCookies(target, url),
      answer: (request, asker) => requests.answer(lease, request, asker),
    });
    const shown = await load.load();
    await keep(tab);
    const loaded = session.scrubPage(shown, target);
    const { traffic } = load;
    for (const request of traffic.open) if (/XHR|Fetch/.test(request.type)) requests.giveUpOn(request);
    const inspection = await judgeDom(url, loaded, traffic, attempt.inspection, (made) =>
      inspector.inspect(inspectJob({ ...made, kind: 'page', partial: false }, target, settings.current)),
    );
    session.scrubLinks(inspection, target);
    const trouble = requests.troubleOf(lease);
    if (trouble.isInterrupted || !(await session.hasLasted(page.document, trouble.wasDenied)))
      return { lease, result: UNSENT };
    const isThin = (found: Inspection | null): boolean => Boolean(found?.thin || found?.signs?.needsScripts);
    if (trouble.isSignedOut && isThin(inspection))
      Object.assign(inspection, standIn('login-wall', 'the server answered its script with 401 Unauthorized'));
    // What a script lays over a page does not undo the content that its response has.
    if (inspection.standIn && !isRoute && !isThin(attempt.inspection))
      return {
        lease,
        result: attempt,
        rendered: { shortfall: `In the browser it is not shown. ${inspection.reason}` },
      };
    const { verdict, reason } = inspection;
    if (isRefusal(verdict)) await this.reportRefusal(lease, inspection);
    if (onGain && verdict === 'ok') {
      const plain = { url, html: htmlOf(document), inspection: attempt.inspection as Inspection };
      const gain = gainOf(
        plain,
        { html: loaded.html, inspection },
        traffic,
        (link) => queues.targetOf(link) === target,
      );
      onGain(gain);
      if (!isGain(gain)) return { lease, result: attempt, rendered: {} };
    }
    const rendered: Rendered = {
      digest: digestOf(Buffer.from(loaded.html)),
      shortfall: loaded.cutShort ?? trouble.failure,
      mayImprove: trouble.mayPass && isThin(inspection),
    };
    // A route has no response of its own to show what went wrong.
    if (verdict === 'ok' || isRoute) {
      const written = await this.write(requestFor(lease), page.document, load, loaded, inspection);
      if (!written) return { lease, result: UNSENT };
      rendered.written = written;
    } else if (attempt.capture) {
      archive.writeVerdict({ ...attempt.capture, row: { ...attempt.capture.row, verdict, reason } });
    }
    return { lease, result: { ...attempt, inspection, verdict, reason }, rendered };
  }

  private async write(
    request: CaptureRequest,
    document: CaptureRow,
    load: PageLoad,
    { html }: LoadedPage,
    inspection: Inspection,
  ): ReturnType<WarcArchive['writeRendering']> {
    const scrubbed = (texts: Iterable<string>): string[] =>
      [...texts].map((text) => this.parts.session.scrub(text, request.target));
    const [notes, requested] = [scrubbed(load.traffic.notes), scrubbed(load.traffic.requested)];
    const facts = { url: request.url, timeMs: Date.now(), html, notes, requested };
    return this.parts.archive.writeRendering(request, document, { ...facts, ...(await load.pictures()) }, inspection);
  }

  /** The response has been reported as good, so the limiter hears of the challenge in it by a permit of its own. */
  private async reportRefusal({ target }: Lease, { verdict }: Inspection): Promise<void> {
    const { permits } = this.parts;
    const permit = await permits.wait(target, AbortSignal.timeout(10_000)).catch(() => null);
    if (!permit) return;
    const feedback = { verdict, status: 200, kind: 'page', latencyMs: null, repeated: false, timedOut: false } as const;
    await permits.report({ type: 'received', permit });
    await permits.report({ type: 'judged', permit, feedback });
  }
}

const htmlOf = ({ body, headers }: Answer): string => decodeText(body, headerValue(headers, 'content-type'));
