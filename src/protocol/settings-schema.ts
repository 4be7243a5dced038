import * as z from 'zod';

export const PRESET_NAMES = ['gentle', 'standard', 'own-site'] as const;
export type PresetName = (typeof PRESET_NAMES)[number];
export const SCOPES = ['host', 'domain', 'prefix', 'page'] as const;
export const RENDER_MODES = ['never', 'auto', 'always'] as const;

const rate = z.number().min(0.001).max(1_000_000);
const count = z.number().int().positive();
const seconds = z.number().positive().max(1e9);
const timeoutSeconds = z.number().positive().max(1_000_000);
const bufferBytes = count.max(500_000_000);
const headerText = z.string().regex(/^[\x20-\x7e]+$/, 'must be one line of ASCII text');

const ruleText = z.string().min(1).max(2000);

/** A user's test of what a real page of one target looks like. Applies to HTML pages answered with 2xx. */
export const validationRuleSchema = z.strictObject({
  type: z
    .enum(['require-text', 'forbid-text', 'require-selector', 'forbid-selector', 'min-bytes', 'accept-text'])
    .describe('What to test. A page holding an accept-text is fine, whatever else would flag it.'),
  value: z.union([ruleText, z.number().int().positive()]).describe('The text, CSS selector or size in bytes.'),
  urlContains: ruleText.optional().describe('Test only the pages whose URL holds this text.'),
});
export type ValidationRule = z.infer<typeof validationRuleSchema>;

export const rulesSchema = z.array(validationRuleSchema);

const tuningShape = {
  rate: rate.nullable().describe('Requests a second at which each target starts. Empty: unpaced.'),
  minRate: rate.describe('The floor: cuts never go below this many requests a second.'),
  maxRate: rate.nullable().describe('The ceiling in requests a second for each target. Empty: none.'),
  concurrency: count.max(1024).describe('Requests in flight at once for each target.'),
  burst: count.max(1000).describe('The most requests that may go back to back after a lull.'),
  mode: z
    .enum(['adaptive', 'fixed'])
    .describe('Adaptive finds the limit under the ceiling; fixed runs at the ceiling.'),
  refusalBudget: count
    .max(1000)
    .nullable()
    .describe('The most refusals to draw from one target in any 10 minutes. Empty: no limit.'),
  hourlyBudget: count.nullable().describe('The most requests to one target in any hour.'),
  dailyBudget: count.nullable().describe('The most requests to one target in any 24 hours.'),
  maxWaitSeconds: seconds.describe('A server that asks for a longer wait than this has its target parked.'),
  patienceSeconds: seconds.describe('The longest that a failing target is probed before it is parked.'),
};

/** A password in `url` is stored as the name of a secret, such as `${PROXY_PASSWORD}`. */
export const proxySchema = z.strictObject({
  url: z.string().min(1),
  label: z.string().min(1).max(100).optional(),
  country: z.string().min(1).max(100).optional(),
  pricePerGb: z.number().min(0).optional(),
});
export type ProxyConfig = z.infer<typeof proxySchema>;

const perTargetShape = {
  ...tuningShape,
  exitRate: rate
    .nullable()
    .describe('The ceiling in requests a second from one exit to one target. Empty: none, or 1 for a sticky target.'),
  stickySeconds: seconds.nullable().describe('Keep one exit and one cookie jar for a target for this long.'),
  stickyRequests: count.nullable().describe('Keep one exit and one cookie jar for a target for this many requests.'),
  maxTargetPages: count.nullable().describe('The most pages to try on one target.'),
  maxTargetBytes: count.nullable().describe('The most bytes to receive from one target.'),
  render: z.enum(RENDER_MODES).describe('Run pages in a browser. Auto does so only where that adds something.'),
  rules: rulesSchema.describe('Tests that tell a real page from a challenge.'),
};

const namedTargetSchema = z.strictObject({
  ...perTargetShape,
  paused: z.boolean().describe('Send this target nothing.'),
  ignoreRobots: z.boolean().describe('Do not obey robots.txt. Only for a site that you have permission to crawl.'),
  insecureTls: z.boolean().describe('Accept an invalid TLS certificate from this target.'),
  headers: z.record(z.string(), z.string()).describe('Request headers for this target alone, such as Accept-Language.'),
  publicHeaders: z
    .array(z.string().min(1))
    .describe('The names of headers whose values are no secret, and so are stored and archived.'),
  cookiesFile: z.string().min(1).nullable().describe('A cookies.txt whose cookies go to this target alone.'),
  loginUrl: z.string().min(1).nullable().describe("The page with this target's login form."),
  loginUser: z
    .string()
    .min(1)
    .nullable()
    .describe('The name to sign in with. Empty: you sign in yourself, in a browser.'),
  loginPassword: z.string().min(1).nullable().describe('Kept as a secret. Empty: the value of ANDANTE_LOGIN_PASSWORD.'),
});
export const targetOverrideSchema = namedTargetSchema.partial();

const settingsSchema = z.strictObject({
  seeds: z.array(z.string()).describe('The URLs to start from.'),
  preset: z.enum(PRESET_NAMES).describe('The starting values for pace.'),
  ...perTargetShape,
  scope: z.enum(SCOPES).describe("Which links to follow: the seed's host, its domain, its folder, or none."),
  order: z.enum(['bfs', 'dfs']).describe('Breadth-first or depth-first.'),
  maxPages: count.nullable().describe('Stop after trying this many pages.'),
  maxDepth: z.number().int().min(0).nullable().describe('Follow links this many steps from a seed.'),
  duration: seconds.nullable().describe('Stop after crawling for this many seconds.'),
  include: z.array(z.string().min(1)).describe('Follow only the links that match one of these regular expressions.'),
  exclude: z
    .array(z.string().min(1))
    .describe('Fetch no URL that matches one of these regular expressions, unless it is a seed.'),
  requisites: z.boolean().describe('Save images, styles, scripts and fonts with their page.'),
  sitemaps: z.boolean().describe('Read the sitemaps that robots.txt names, or /sitemap.xml.'),
  checkLinks: z.boolean().describe('Ask once for each link that leads out of scope, to see whether it works.'),
  stripTracking: z.boolean().describe('Drop tracking and session parameters, such as utm_source, from links.'),
  holdTraps: z.boolean().describe('Hold back repeating paths, endless calendars and parameter explosions.'),
  everything: z
    .boolean()
    .describe('Fetch every family of URLs, also those that bring nothing new, such as diffs and edit forms.'),
  families: z
    .record(z.string().min(1), z.enum(['hold', 'release']))
    .describe('Families of URLs to hold or to fetch, whatever the crawl has learned about them.'),
  obeyNofollow: z.boolean().describe('Follow no links from a page that says nofollow in a meta tag or header.'),
  allowPrivate: z.boolean().describe('Follow links to private, loopback and link-local addresses.'),
  userAgent: headerText.nullable().describe('Replaces the User-Agent header. Empty: Andante and its version.'),
  contact: headerText.nullable().describe("A URL or e-mail address for sites' owners, sent in the User-Agent."),
  operator: z.string().min(1).nullable().describe('Who runs this crawl, recorded in each WARC file.'),
  cookies: z.boolean().describe('Send back the cookies that sites set.'),
  caFile: z.string().min(1).nullable().describe('A PEM file of extra certificate authorities to trust.'),
  proxies: z.array(proxySchema).describe('The exits. With any, nothing goes direct.'),
  pricePerGb: z
    .number()
    .min(0)
    .nullable()
    .describe('What a gigabyte costs through a proxy that has no price of its own.'),
  maxSpend: z
    .number()
    .positive()
    .nullable()
    .describe('Send nothing more once the proxies have cost this much in a run.'),
  redis: z.string().min(1).nullable().describe("A Redis URL. All processes that use it share each target's budget."),
  browser: z.string().min(1).nullable().describe('The Chrome, Edge or Chromium to render with. Empty: one is found.'),
  renderSeconds: timeoutSeconds.describe(
    'Time allowed for a page to settle in the browser, not counting its requests.',
  ),
  maxScrolls: z.number().int().min(0).describe('Screens to scroll down a rendered page.'),
  maxPageRequests: count.describe('The most requests that one rendered page may make.'),
  maxAttempts: count.max(100).describe('Tries for one URL. A 429 does not use one up.'),
  maxRedirects: z.number().int().min(0).max(100).describe('Redirects to follow from one URL.'),
  maxSockets: count.max(10_000).describe('Requests in flight at once over all targets.'),
  connectTimeoutSeconds: timeoutSeconds.describe('Time allowed for DNS, TCP and TLS.'),
  headerTimeoutSeconds: timeoutSeconds.describe("Time allowed for a response's head to arrive."),
  stallTimeoutSeconds: timeoutSeconds.describe('The longest silence in the middle of a body.'),
  totalTimeoutSeconds: timeoutSeconds.describe('Time allowed for one whole response.'),
  streamTimeoutSeconds: timeoutSeconds.describe('Time allowed for audio, video or events of no stated length.'),
  maxBodyBytes: count.describe('A longer body is cut here and marked as truncated.'),
  maxDecodedBytes: bufferBytes.describe('A document that decodes to more than this is saved but not read for links.'),
  maxParseBytes: bufferBytes.describe('Only this much of a document is read for links.'),
  maxHeaderBytes: count.max(16_000_000).describe('A response with a longer head is refused.'),
  maxUrlLength: count.describe('A longer URL is skipped.'),
  maxLinksPerPage: count.describe('Links past this many on one page are not followed.'),
  maxPlaylistBytes: count.describe('The most to save of one HLS or DASH stream.'),
  maxSitemapBytes: bufferBytes.describe('The largest sitemap to read, decoded.'),
  maxSitemapDepth: count.describe('How deep sitemap indexes may nest.'),
  warcSize: count.describe('Start a new WARC file after this many bytes.'),
  warcAgeSeconds: timeoutSeconds.describe('Start a new WARC file after this many seconds.'),
  minFreeBytes: z.number().int().min(0).describe('Pause when the disk has less room than this.'),
  targets: z
    .record(z.string().min(1), targetOverrideSchema)
    .describe('Overrides by host name. A key such as *.example.com makes one target of a whole domain.'),
});

/** What the user chose. Whatever is left out comes from the preset and the defaults. */
export const configSchema = settingsSchema.partial();
export type Config = z.infer<typeof configSchema>;
export type Settings = z.infer<typeof settingsSchema>;
export type TargetOverride = z.infer<typeof targetOverrideSchema>;
export type TargetSettings = z.infer<typeof namedTargetSchema>;

export const tuningSchema = z.object({ ...tuningShape, paused: z.boolean() });
export type Tuning = z.infer<typeof tuningSchema>;
