// Checks of whether the crawl got from its seeds to the site that was meant.
import { type AuditedUrl, Sample } from '../../collection/audit-queries.ts';
import { robotsTrouble } from '../../collection/urls.ts';
import { SKIPPED } from '../../protocol/families.ts';
import type { Finding } from '../../protocol/findings.ts';
import { plural } from '../../protocol/format.ts';
import { lazyRequire } from '../../system/process.ts';
import {
  byEdit,
  bySeed,
  byViewing,
  commonestReason,
  counted,
  type Evidence,
  FORBIDDEN,
  isNotable,
  listing,
  remedyFor,
  startsWith,
} from './evidence.ts';

const tldts = lazyRequire<typeof import('tldts')>('tldts');

/** Any small site may link to these many times over. */
const PLATFORMS = /^(github|gitlab|twitter|x|facebook|instagram|linkedin|youtube|wikipedia|google|amazon)\.[a-z.]+$/;
/** Skips that are the user's own choice, or that nobody would want undone. */
const INTENDED = new RegExp(`^(${SKIPPED.outOfScope}|${SKIPPED.harmful}|Excluded by|Deeper than|Removed by you)`);

const originOf = (url: string): string => /^[^/]*\/\/[^/]*/.exec(url)?.[0] ?? url;

function siteOf(url: string): string {
  const host = URL.parse(url)?.hostname ?? '';
  return tldts().getDomain(host, { allowPrivateDomains: true }) ?? host;
}

const seedsAre = (seeds: Sample, { seeds: all }: Evidence, one: string, many = one): string =>
  all.where(({ referrer }) => referrer === null).count === 1 ? `The seed ${one}` : counted(seeds, 'seed', one, many);

export function* unfetchedSeeds(evidence: Evidence): Generator<Finding> {
  const { db, run, urls, seeds } = evidence;
  const skipped = urls.skippedSeeds().where(({ reason }) => reason !== 'Removed by you');
  const forbidden = skipped.where(startsWith(FORBIDDEN));
  if (forbidden.count > 0) {
    yield {
      kind: 'seed-forbidden',
      title: seedsAre(forbidden, evidence, 'is forbidden by robots.txt', 'are forbidden by robots.txt'),
      explanation: `The site asks crawlers to keep out: ${forbidden.rows[0]?.reason}.`,
      ...listing(forbidden),
      ...remedyFor(forbidden),
    };
  }
  // While the crawl goes on, an unreadable robots.txt is still being tried.
  const stuck = seeds.rows.flatMap((row) => {
    const trouble = row.state === 'waiting' && run.endReason !== null && robotsTrouble(db, run.id, row.target);
    return trouble ? [{ ...row, reason: trouble.reason }] : [];
  });
  const failed = urls.inState('failed').where(({ isSeed, flag }) => isSeed && flag === null);
  const others = [...stuck, ...skipped.where((row) => !startsWith(FORBIDDEN)(row)).rows];
  const rows = [...failed.rows, ...others];
  if (rows.length === 0) return;
  const missing = new Sample(rows, (failed.count + others.length) / rows.length);
  const { text, alike } = commonestReason(missing);
  yield {
    kind: 'seed-failed',
    title: seedsAre(missing, evidence, 'could not be fetched'),
    explanation: `${text} Check that the address opens in a browser.`,
    ...listing(missing),
    ...remedyFor(alike),
  };
}

export function* redirectedSeeds(evidence: Evidence): Generator<Finding> {
  const { urls, seeds, settings } = evidence;
  if (settings.scope === 'page') return;
  const skipped = urls.inState('skipped').where(startsWith(SKIPPED.besideForwardedSeed));
  const [origin, beside] = skipped.groups(({ url }) => originOf(url))[0] ?? [];
  if (origin && beside) {
    const destination = seeds.rows.findLast(({ url }) => originOf(url) === origin)?.url ?? origin;
    yield {
      kind: 'seed-redirected',
      title: `A seed redirects to ${destination}`,
      explanation: `The crawl kept to that folder, since the rest of the host may be other people's. ${counted(beside, 'link')} to the rest went unfollowed.`,
      ...listing(beside),
      ...bySeed(`${origin}/`, `To widen the crawl to the whole host, add it as a seed: andante resume DIR ${origin}/`),
    };
    return;
  }
  const referrers = new Map(seeds.rows.map(({ url, referrer }) => [url, referrer]));
  const givenFor = (url: string, hops = 0): string => {
    const referrer = referrers.get(url);
    return referrer && hops < settings.maxRedirects ? givenFor(referrer, hops + 1) : url;
  };
  const given = new Set(seeds.rows.filter(({ referrer }) => referrer === null).map(({ url }) => siteOf(url)));
  const arrived = seeds.where(
    ({ url, state, reason }) => state === 'done' && !reason?.startsWith('Redirects to ') && !given.has(siteOf(url)),
  );
  const [first] = arrived.rows;
  if (!first) return;
  yield {
    kind: 'seed-redirected',
    title: seedsAre(arrived, evidence, 'redirects to another site', 'redirect to other sites'),
    explanation: `${givenFor(first.url)} leads to ${first.url}, which was crawled in its place. The site may have moved, or its name may have lapsed.`,
    ...listing(arrived),
    ...byViewing(arrived, 'Look at it with "andante cat". If it is the site that you meant, nothing is missing.'),
  };
}

/** The links to the one place outside the scope that seems to hold the site, if there is such a place. */
export function* scopeTooNarrow({ urls, seeds, settings, saved, queued }: Evidence): Generator<Finding> {
  const { scope, maxDepth } = settings;
  if (scope === 'page' || maxDepth === 0 || queued > 0 || saved === 0) return;
  const outside = settings.checkLinks
    ? urls.inState('done').where(({ kind }) => kind === 'link')
    : urls
        .inState('skipped')
        .where((row) => startsWith(SKIPPED.outOfScope)(row) && !startsWith(SKIPPED.besideForwardedSeed)(row));
  const found = (links: Sample, place: string): Omit<Finding, 'fix' | 'action'> => ({
    kind: 'out-of-scope',
    title: 'Most links are out of scope',
    explanation: `${plural(saved, 'page')} saved, while ${counted(links, 'link', 'leads', 'lead').toLowerCase()} to ${place}, where the scope "${scope}" does not go.`,
    ...listing(links),
  });
  const origins = new Set(seeds.rows.map(({ url }) => originOf(url)));
  const sites = new Set([...origins].map(siteOf));
  const byOrigin = outside.groups(({ url }) => originOf(url));
  const joined = (test: (origin: string) => boolean): Sample =>
    new Sample(
      byOrigin.filter(([origin]) => test(origin)).flatMap(([, { rows }]) => rows),
      outside.weight,
    );
  const sameHost = joined((origin) => origins.has(origin));
  // A folder is chosen to leave the rest out, so that matters only when there was next to nothing in it.
  if (scope === 'prefix' && saved <= 2 && isNotable(sameHost.count, saved, 2)) {
    const remedy = byEdit('Crawl the whole host', { scope: 'host' }, 'Resume with --scope host.');
    yield { ...found(sameHost, 'other folders of the host'), ...remedy };
    return;
  }
  // A manual may well link to its project's bug tracker several times a page.
  const sameDomain = joined((origin) => !origins.has(origin) && sites.has(siteOf(origin)));
  if (scope === 'host' && isNotable(sameDomain.count, saved, saved <= 10 ? 2 : 20)) {
    const remedy = byEdit('Crawl the whole domain', { scope: 'domain' }, 'Resume with --scope domain.');
    yield { ...found(sameDomain, 'other hosts of the same domain'), ...remedy };
    return;
  }
  const [origin, links] = byOrigin[0] ?? [];
  if (!origin || !links || origins.has(origin) || saved > 5 || PLATFORMS.test(siteOf(origin))) return;
  if (isNotable(links.count, saved, 5) && links.count > outside.count / 2) {
    const fix = `If the site is there, add it as a seed: andante resume DIR ${origin}/`;
    yield { ...found(links, origin), ...bySeed(`${origin}/`, fix) };
  }
}

export function* deadEnds(evidence: Evidence): Generator<Finding> {
  const { urls, seeds, settings } = evidence;
  if (settings.scope === 'page' || settings.maxDepth === 0) return;
  const targets = seeds.where(({ state, reason }) => state === 'done' && !reason?.startsWith('Redirects to '));
  const alone = new Sample(
    targets
      .groups(({ target }) => target)
      .filter(([target]) => urls.savedPages(target) === 1 && urls.counts(target).queued === 0)
      .flatMap(([, { rows }]) => rows)
      .filter(({ url, flag }) => flag === null && urls.newestCapture(url)?.mime.includes('html')),
  );
  if (alone.count === 0) return;
  const from = new Set(alone.rows.map(({ url }) => url));
  const links = [...urls.inState('failed').rows, ...urls.inState('skipped').rows].filter(
    ({ kind, referrer }) => kind === 'page' && from.has(referrer ?? ''),
  );
  if (links.some(startsWith('Excluded by'))) return;
  const stopped = new Sample(links).where(({ reason }) => !INTENDED.test(reason ?? ''));
  const finding = { kind: 'seed-led-nowhere', title: seedsAre(alone, evidence, 'led to no other page') } as const;
  if (stopped.count > 0) {
    const { text, alike } = commonestReason(stopped);
    const explanation = `${counted(stopped, 'link')} on it brought no page. ${text}`;
    yield { ...finding, explanation, ...listing(alone), ...remedyFor(alike) };
    return;
  }
  const nofollow = alone.where(({ reason }) => reason?.includes('nofollow'));
  if (nofollow.count > 0) {
    const fix = 'Start a new crawl without --obey-nofollow.';
    yield { ...finding, explanation: `${nofollow.rows[0]?.reason}.`, ...listing(alone), ...byViewing(nofollow, fix) };
    return;
  }
  const cause = links.length > 0 ? 'All its links are out of scope.' : 'No link to follow was found on it.';
  const orElse = 'If one page is all that you wanted, --scope page says so.';
  yield {
    ...finding,
    explanation: `${cause} The site may be that one page, or its menus may be made by scripts.`,
    ...listing(alone),
    ...(settings.sitemaps
      ? byViewing(alone, `Give its other pages as seeds: andante resume DIR URL… ${orElse}`)
      : byEdit('Look for a sitemap', { sitemaps: true }, `Resume with --sitemaps, to look for more. ${orElse}`)),
  };
}

export function* unreachedSitemapEntries({ urls, settings, saved, queued }: Evidence): Generator<Finding> {
  // Until the queue is empty, a link may yet reach them.
  if (settings.scope === 'page' || settings.maxDepth !== null || queued > 0) return;
  const unlinked = urls.inState('skipped').where(startsWith(SKIPPED.onlyInSitemap));
  const title = (sample: Sample): string => counted(sample, 'URL', 'in the sitemap was', 'in the sitemap were');
  if (unlinked.count > 0) {
    yield {
      kind: 'sitemap-unreached',
      title: `${title(unlinked)} never reached`,
      explanation: 'The site lists more than its links lead to.',
      ...listing(unlinked),
      ...byEdit('Crawl the sitemap too', { sitemaps: true }, 'Resume with --sitemaps.'),
    };
    return;
  }
  const isMissed = ({ kind, referrerKind, reason }: AuditedUrl): boolean =>
    kind === 'page' && referrerKind === 'sitemap' && !INTENDED.test(reason ?? '') && !reason?.startsWith('Matches no');
  const [failed, skipped] = [urls.inState('failed').where(isMissed), urls.inState('skipped').where(isMissed)];
  const missed = failed.count >= skipped.count ? failed : skipped;
  if (!isNotable(missed.count, saved, 0.05)) return;
  const { text, alike } = commonestReason(missed);
  yield {
    kind: 'sitemap-unreached',
    title: `${title(missed)} not saved`,
    explanation: text,
    ...listing(missed),
    ...remedyFor(alike),
  };
}
