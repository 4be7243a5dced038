import { SKIPPED } from '../protocol/families.ts';
import type { Settings } from '../protocol/settings.ts';
import { browserSpelling } from '../protocol/url.ts';
import { lazyRequire } from '../system/process.ts';

const tldts = lazyRequire<typeof import('tldts')>('tldts');

function hostOf(url: URL): string {
  return url.hostname.endsWith('.') ? url.hostname.slice(0, -1) : url.hostname;
}

/** Private suffixes count, so that one github.io site does not bring in all the others. */
export function domainOf(host: string): string | null {
  return tldts().getDomain(host, { allowPrivateDomains: true });
}

/** A default port is empty in a URL, which is what makes http and https one site. */
function siteOf(url: URL): string {
  return `${hostOf(url)}:${url.port}`;
}

/** `example.org` for `www.example.org`, and the other way round. It works for a site with its port too. */
function twinOf(host: string): string {
  return host.startsWith('www.') ? host.slice(4) : `www.${host}`;
}

/** A profile's name is a folder at any depth, as in `/people/bakery`. */
function forwardedFolderOf(url: URL): string {
  const pathname = browserSpelling(url.pathname);
  return /\/[^/.]+$/.test(pathname) ? `${pathname}/` : folderOf(url);
}

function isUnder(url: URL, folders: Set<string> | undefined): boolean {
  const path = `${browserSpelling(url.pathname)}/`;
  for (let slash = 0; slash >= 0; slash = path.indexOf('/', slash + 1)) {
    if (folders?.has(path.slice(0, slash + 1))) return true;
  }
  return false;
}

/** `/docs` is taken for a folder, since the alternative is the whole host. */
export function folderOf(url: URL): string {
  const pathname = browserSpelling(url.pathname);
  return /^\/[^/.]+$/.test(pathname) ? `${pathname}/` : pathname.slice(0, pathname.lastIndexOf('/') + 1);
}

function addTo(folders: Map<string, Set<string>>, site: string, folder: string): void {
  folders.set(site, (folders.get(site) ?? new Set<string>()).add(folder));
}

/** Where the seeds allow a crawl to go, and which target each host belongs to. */
export class Scope {
  private readonly sites = new Set<string>();
  /** Only for the scope "prefix". */
  private readonly foldersBySite = new Map<string, Set<string>>();
  /** Other people's hosts on which a seed has a place, such as a profile. Only those folders are in scope. */
  private readonly forwardedFolders = new Map<string, Set<string>>();
  private readonly domains = new Set<string>();
  private readonly givenHosts = new Set<string>();
  private readonly hosts = new Set<string>();

  /** Under the first rules, `www` is a host like any other, and a seed's redirect brings in a whole host. */
  constructor(
    private readonly settings: Settings,
    private readonly hasFirstRules = false,
  ) {}

  /** `wasGiven`: by the user, as opposed to by a redirect from the seed `source`. True if this has widened the scope. */
  addSeed(url: URL, wasGiven: boolean, source?: URL): boolean {
    const wasOutside = this.settings.scope !== 'page' && this.excludes(url) !== null;
    if (wasGiven) this.givenHosts.add(url.hostname);
    const site = siteOf(url);
    if (source && this.isForwarding(source, url)) {
      addTo(this.forwardedFolders, site, forwardedFolderOf(url));
      return wasOutside;
    }
    this.sites.add(site);
    this.hosts.add(hostOf(url));
    if (this.settings.scope === 'prefix') addTo(this.foldersBySite, site, folderOf(url));
    const domain = this.settings.scope === 'domain' ? domainOf(hostOf(url)) : null;
    if (domain) this.domains.add(domain);
    else if (this.settings.scope === 'domain') this.domains.add(hostOf(url));
    return wasOutside || this.forwardedFolders.has(site);
  }

  isGivenHost(host: string): boolean {
    return this.givenHosts.has(host);
  }

  /** Whether a seed's own site belongs to this target. */
  hasTarget(target: string): boolean {
    const isGroup = target.startsWith('*.');
    const name = isGroup ? target.slice(2) : target;
    if (this.hosts.has(name) || this.hosts.has(twinOf(name)) || this.domainFor(name) !== null) return true;
    return isGroup && [...this.hosts].some((host) => host.endsWith(`.${name}`));
  }

  /** Whether this origin is a seed's own, so that any of its pages could be in scope. */
  touches(url: URL): boolean {
    const site = siteOf(url);
    if (this.sites.has(site) || (!this.hasFirstRules && this.sites.has(twinOf(site)))) return true;
    return this.domainFor(hostOf(url)) !== null;
  }

  /** Why a link to this page is not followed, or null if it is. */
  excludes(url: URL): string | null {
    const { scope } = this.settings;
    if (scope === 'page') return `${SKIPPED.outOfScope}scope "page" follows no links`;
    const site = siteOf(url);
    if (!this.touches(url)) {
      const folders = this.forwardedFolders.get(site) ?? this.forwardedFolders.get(twinOf(site));
      if (!folders) return `${SKIPPED.outOfScope}not on a seed's ${scope === 'domain' ? 'domain' : 'host'}`;
      const [first] = folders;
      return isUnder(url, folders)
        ? null
        : `${SKIPPED.besideForwardedSeed}${url.origin}${first}, and this is not under it`;
    }
    if (scope !== 'prefix' || isUnder(url, this.foldersBySite.get(site))) return null;
    const isUnderTwin = !this.hasFirstRules && isUnder(url, this.foldersBySite.get(twinOf(site)));
    return isUnderTwin ? null : `${SKIPPED.outOfScope}not under a seed's folder`;
  }

  targetOf(url: URL): string {
    const { targets } = this.settings;
    const own = hostOf(url);
    if (Object.hasOwn(targets, own)) return own;
    const host = this.sharesBudgetWithTwin(own) ? twinOf(own) : own;
    if (Object.hasOwn(targets, host)) return host;
    const group = this.suffixOf(own, (suffix) => Object.hasOwn(targets, `*.${suffix}`));
    const domain = group ?? (this.domains.size > 0 && domainOf(host) ? this.domainFor(host) : null);
    return domain ? `*.${domain}` : host;
  }

  private sharesBudgetWithTwin(host: string): boolean {
    if (this.hasFirstRules || this.givenHosts.has(host)) return false;
    return (this.hosts.has(host) ? this.givenHosts : this.hosts).has(twinOf(host));
  }

  /** A site that has moved keeps its paths, or leads to the top of its new host, or to a host of its own. */
  private isForwarding(source: URL, url: URL): boolean {
    if (this.hasFirstRules || this.settings.scope === 'prefix' || this.touches(url)) return false;
    if (forwardedFolderOf(url) === '/') return false;
    if (!this.touches(source)) return true;
    const isOwnHost = `.${hostOf(url)}`.endsWith(`.${hostOf(source).replace(/^www\./, '')}`);
    return !isOwnHost && url.pathname !== source.pathname;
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
  /^(?:utm_\w+|[gdy]clid|gclsrc|[gw]braid|fbclid|msclkid|twclid|ttclid|igshid|mc_[ce]id|_ga|_gl|_hsenc|_hsmi|mkt_tok|(?:pk|mtm)_(?:campaign|source|medium|kwd|keyword|content|cid)|phpsessid|jsessionid|aspsessionid\w*|oscsid|zenid|cfid|cftoken)(?:=|$)/i;
/** `sid` is as often a story's number, and `session_id` a talk's, so they go only with a value that looks like a token. */
const SESSION_VALUE = /^s=[\da-f]{32}$|^(?:sid|[a-z_.]*sess(?:ion)?_?(?:id)?)=(?=[\w%,.+]*\d)[\w%,.+]{16,}$/i;

/** Leaves the other parameters exactly as they were written. */
export function withoutTracking(href: string): string {
  const queryAt = href.indexOf('?');
  if (queryAt < 0 && !href.includes(';')) return href;
  const path = (queryAt < 0 ? href : href.slice(0, queryAt)).replace(/;(?:jsessionid|phpsessid)=[^/;]*/gi, '');
  if (queryAt < 0) return path;
  const parameters = href.slice(queryAt + 1).split('&');
  const kept = parameters.filter((parameter) => !TRACKING_NAME.test(parameter) && !SESSION_VALUE.test(parameter));
  if (kept.length === parameters.length) return path + href.slice(queryAt);
  return kept.length > 0 ? `${path}?${kept.join('&')}` : path;
}
