import type { Settings } from '../protocol/settings.ts';
import { browserSpelling } from '../protocol/url.ts';
import { lazyRequire } from '../system/process.ts';

const tldts = lazyRequire<typeof import('tldts')>('tldts');

function hostOf(url: URL): string {
  return url.hostname.endsWith('.') ? url.hostname.slice(0, -1) : url.hostname;
}

/** Private suffixes count, so that one github.io site does not bring in all the others. */
function domainOf(host: string): string | null {
  return tldts().getDomain(host, { allowPrivateDomains: true });
}

/** A default port is empty in a URL, which is what makes http and https one site. */
function siteOf(url: URL): string {
  return `${hostOf(url)}:${url.port}`;
}

/** `/docs` is taken for a folder, since the alternative is the whole host. */
export function folderOf(url: URL): string {
  const pathname = browserSpelling(url.pathname);
  return /^\/[^/.]+$/.test(pathname) ? `${pathname}/` : pathname.slice(0, pathname.lastIndexOf('/') + 1);
}

/** Where the seeds allow a crawl to go, and which target each host belongs to. */
export class Scope {
  private readonly sites = new Set<string>();
  /** Only for the scope "prefix". */
  private readonly foldersBySite = new Map<string, Set<string>>();
  private readonly domains = new Set<string>();
  private readonly givenHosts = new Set<string>();

  constructor(private readonly settings: Settings) {}

  /** `wasGiven`: by the user, as opposed to by a seed's redirect. True if this has widened the scope. */
  addSeed(url: URL, wasGiven: boolean): boolean {
    const wasOutside = this.settings.scope !== 'page' && this.excludes(url) !== null;
    if (wasGiven) this.givenHosts.add(url.hostname);
    const site = siteOf(url);
    this.sites.add(site);
    if (this.settings.scope === 'prefix')
      this.foldersBySite.set(site, (this.foldersBySite.get(site) ?? new Set<string>()).add(folderOf(url)));
    const domain = this.settings.scope === 'domain' ? domainOf(hostOf(url)) : null;
    if (domain) this.domains.add(domain);
    else if (this.settings.scope === 'domain') this.domains.add(hostOf(url));
    return wasOutside;
  }

  isGivenHost(host: string): boolean {
    return this.givenHosts.has(host);
  }

  /** Whether any page of this origin could be in scope. */
  touches(url: URL): boolean {
    return this.sites.has(siteOf(url)) || this.domainFor(hostOf(url)) !== null;
  }

  /** Why a link to this page is not followed, or null if it is. */
  excludes(url: URL): string | null {
    const { scope } = this.settings;
    if (scope === 'page') return 'Out of scope: scope "page" follows no links';
    if (!this.touches(url)) return `Out of scope: not on a seed's ${scope === 'domain' ? 'domain' : 'host'}`;
    if (scope !== 'prefix') return null;
    const folders = this.foldersBySite.get(siteOf(url));
    const path = `${browserSpelling(url.pathname)}/`;
    for (let slash = 0; slash >= 0; slash = path.indexOf('/', slash + 1)) {
      if (folders?.has(path.slice(0, slash + 1))) return null;
    }
    return "Out of scope: not under a seed's folder";
  }

  targetOf(url: URL): string {
    const host = hostOf(url);
    const { targets } = this.settings;
    const group = this.suffixOf(host, (suffix) => Object.hasOwn(targets, `*.${suffix}`));
    if (Object.hasOwn(targets, host)) return host;
    const domain = group ?? (this.domains.size > 0 && domainOf(host) ? this.domainFor(host) : null);
    return domain ? `*.${domain}` : host;
  }

  private domainFor(host: string): string | null {
    if (this.domains.size === 0) return null;
    const domain = domainOf(host) ?? host;
    return this.domains.has(domain) ? domain : null;
  }

  private suffixOf(host: string, matches: (suffix: string) => boolean): string | null {
    for (let suffix = host; ; suffix = suffix.slice(suffix.indexOf('.') + 1)) {
      if (matches(suffix)) return suffix;
      if (!suffix.includes('.')) return null;
    }
  }
}

const TRACKING_NAME =
  /^(?:utm_\w+|[gdy]clid|gclsrc|[gw]braid|fbclid|msclkid|twclid|ttclid|igshid|mc_[ce]id|_ga|_gl|_hsenc|_hsmi|mkt_tok|(?:pk|mtm)_(?:campaign|source|medium|kwd|keyword|content|cid)|phpsessid|jsessionid|aspsessionid\w*|session_?id|oscsid|zenid|cfid|cftoken)(?:=|$)/i;
/** `sid` is as often a story's number, so it goes only when its value looks like a session. */
const SESSION_VALUE = /^s(?:id)?=[\da-f]{32}$/i;

/** Leaves the other parameters exactly as they were written. */
export function withoutTracking(href: string): string {
  const queryAt = href.indexOf('?');
  const path = (queryAt < 0 ? href : href.slice(0, queryAt)).replace(/;(?:jsessionid|phpsessid)=[^/;]*/gi, '');
  if (queryAt < 0) return path;
  const parameters = href.slice(queryAt + 1).split('&');
  const kept = parameters.filter((parameter) => !TRACKING_NAME.test(parameter) && !SESSION_VALUE.test(parameter));
  return kept.length > 0 ? `${path}?${kept.join('&')}` : path;
}
