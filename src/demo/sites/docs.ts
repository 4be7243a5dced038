import { svg, times } from '../art/svg.ts';
import { noLimit } from '../limits.ts';
import { capitalise, each, fill, list, pairs, paragraphs, Random, sentences } from '../prose.ts';
import { type DemoPage, Site } from '../site.ts';

const VERSIONS = list('v6, v5, v4, v3, v2, v1');
const PURPOSES = {
  stream: 'An ordered log of events that is only ever added to.',
  topic: 'A name under which many services hear the same event.',
  queue: 'Work that waits until exactly one service takes it.',
  schema: 'The shape that an event must have to be accepted.',
  snapshot: 'The state of a stream, frozen at one moment.',
  cursor: 'A bookmark that remembers how far a reader got.',
  worker: 'A function that runs once for each new event.',
  schedule: 'Events that are sent by the clock or the calendar.',
  webhook: 'Delivery of events to a service outside the project.',
  bucket: 'Storage for payloads too large to travel inline.',
  index: 'A quick way to find events by one of their fields.',
  replica: 'A copy of a stream, kept up to date in another region.',
  lease: 'The sole right to a piece of work, for a limited time.',
  metric: 'A running count or average over passing events.',
  alert: 'A message that is sent when a metric crosses a line.',
  pipeline: 'Several workers joined so that each feeds the next.',
};
const RESOURCES = Object.keys(PURPOSES);
const ACTIONS = Object.entries({
  create: 'Creates a {resource} and returns it once every replica has agreed.',
  get: 'Returns the current state of one {resource}.',
  list: 'Lists each {resource} in the project, newest first.',
  update: 'Changes the settings of a {resource} without interrupting it.',
  remove: 'Removes a {resource} after a grace period.',
  watch: 'Reports each change to a {resource} as it happens.',
  pause: 'Stops a {resource} from taking on new work.',
  resume: 'Lets a paused {resource} carry on where it stopped.',
  clone: 'Makes an independent copy of a {resource}.',
  move: 'Moves a {resource} to another region.',
  archive: 'Puts a {resource} into cold storage.',
  restore: 'Brings a {resource} back from cold storage.',
  validate: 'Checks a {resource} for mistakes and changes nothing.',
  describe: 'Explains how a {resource} is set up and what depends on it.',
});
const REMARKS = [
  'the call is safe to repeat: a second request with the same key within {10|15|30|60} minutes returns the first result.',
  'changes to a {resource} reach every region in about {2-9}00 milliseconds, and reads in the same session see them at once.',
  'if the connection drops, the client tries again up to {3-8} times, waiting a little longer each time.',
  'a project can hold {2-50},000 of these, and the dashboard warns you at {80|90} per cent.',
  'for large batches, prefer {a transaction|the bulk endpoint|a background job}, which needs only one round trip.',
  'every call is written to the audit log together with {its duration|the calling service|the previous value}.',
  'in tests, the in-memory driver behaves the same way, except that it {never times out|keeps no history|has a single region}.',
];
const OPTIONS = [
  ['timeout', 'number', 'Milliseconds to wait for an answer. The default is {5|10|30}000.'],
  ['region', 'string', 'Where to run the call. The default is the nearest region.'],
  ['signal', 'AbortSignal', 'Cancels the call when it is aborted.'],
  ['dryRun', 'boolean', 'Reports what would happen, and does nothing.'],
  ['labels', 'string[]', 'Up to {8|16|32} labels to attach to the audit entry.'],
] as const;

const STYLE = `
:root { --paper: #fff; --ink: #191a2b; --muted: #62657e; --line: #e6e7f0; --accent: #5b47e0; --card: 240px; --radius: 8px; }
body { font-size: 15px; }
.masthead { border-bottom: 1px solid var(--line); }
h1, h2, .brand { letter-spacing: -.025em; }
h1 { font-size: 34px; }
article h2 { margin-top: 32px; font-size: 20px; }
.manual { --columns: 170px 1fr; }
.manual aside a { display: block; padding: 5px 14px; border-left: 2px solid var(--line); color: var(--muted); font-size: 14px; }
.manual aside a.here { border-color: var(--accent); color: var(--accent); font-weight: 600; }
.manual article { max-width: 800px; }
code { font: 13px/1.7 var(--mono); }
td code, .card code { color: var(--accent); }
pre { margin: 20px 0; padding: 18px 22px; overflow: auto; border-radius: 12px; background: #17182b; color: #dfe1f5; }
pre b { color: #b5a6ff; font-weight: 400; }
pre i { color: #86e1b9; font-style: normal; }
.hero { align-items: center; }
.hero h1 { font-size: clamp(34px, 4.6vw, 54px); line-height: 1.05; }
.grid { gap: 16px; }
.card { padding: 16px 18px; border: 1px solid var(--line); border-radius: 12px; }
.card:hover { border-color: var(--accent); }
.card > * { display: block; }
.reader { display: block; margin-top: -24px; text-align: right; }
`;

export function createDocs(): Site {
  const site = new Site({
    host: 'docs.localhost',
    name: 'Lattice Docs',
    about: 'The reference for Lattice, a toolkit for moving events between services without losing any.',
    logo: '<rect width="32" height="32" rx="8" fill="#5b47e0"/><path d="M16 6l10 10l-10 10L6 16zM11 11l10 10M21 11L11 21" fill="none" stroke="#fff" stroke-width="2" stroke-linejoin="round"/>',
    style: STYLE,
    navigation: VERSIONS.map((version) => [version, `/${version}/`]),
    robots: ['Allow: /'],
    hasSitemap: true,
    createLimit: noLimit,
  });

  site.image('/lattice.svg', diagram);
  site.page('/', () => ({
    title: 'Reference',
    main: `<section class="split hero"><div><span class="kicker">Version 6 is out</span><h1>Every event, once, in order</h1>
<p class="lead">Lattice moves events between your services and remembers where each one got to.</p><a class="button" href="/v6/stream/create">Create a stream</a></div>
<img src="/lattice.svg" alt="Events passing through a lattice of services" width="600" height="380"></section>
<section class="more"><h2>Browse the reference</h2>${resourceCards('v6')}</section>`,
  }));
  for (const version of VERSIONS) {
    site.page(`/${version}/`, () => manualPage(version, '', 'API reference', resourceCards(version)));
  }
  const pageWithReader = (path: string, render: () => DemoPage): void => {
    const reader = `/reader?doc=${path}`;
    site.page(path, () => {
      const { title, main } = render();
      return { title, main: `<a class="meta reader" href="${reader}">Reader view</a>${main}` };
    });
    site.sideView(reader, path, () => {
      const { title, main } = render();
      return { title, main: main.slice(main.indexOf('<article>'), -'</div>'.length).replace(/ href="[^"]*"/g, '') };
    });
  };
  for (const [version, resource] of pairs(VERSIONS, RESOURCES)) {
    pageWithReader(`/${version}/${resource}/`, () => resourcePage(version, resource));
    for (const [action, summary] of ACTIONS) {
      pageWithReader(`/${version}/${resource}/${action}`, () => methodPage(version, resource, action, summary));
    }
  }
  return site;
}

function diagram(): string {
  const random = new Random('lattice');
  const at = (column: number, row: number): string => `${70 + column * 115} ${70 + row * 80}`;
  const curve = (column: number, from: number, to: number): string =>
    `M${at(column, from)}c60 0 55 ${(to - from) * 80} 115 ${(to - from) * 80}`;
  const route = [2, 1, 2, 0, 1];
  const edges = times(32, (n) => curve(n % 4, (n >> 2) % 4, random.integer(0, 3)));
  const nodes = times(20, (n) => {
    const fill = route[n % 5] === Math.floor(n / 5) ? '#5b47e0' : '#fff';
    return `<rect transform="translate(${at(n % 5, Math.floor(n / 5))})" x="-16" y="-16" width="32" height="32" rx="10" fill="${fill}" stroke="#c5bdf7" stroke-width="2"/>`;
  });
  return svg(
    600,
    380,
    `<rect width="600" height="380" rx="20" fill="#f3f1ff"/><path d="${edges}" fill="none" stroke="#d8d3fa" stroke-width="2"/>
<path d="${times(4, (n) => curve(n, route[n] ?? 0, route[n + 1] ?? 0))}" fill="none" stroke="#5b47e0" stroke-width="4"/>${nodes}`,
  );
}

function summarise(template: string, resource: string): string {
  return template.replace('{resource}', resource).replace(/\ba (?=[aeiou])/, 'an ');
}

function resourceCards(version: string): string {
  const card = ([resource, purpose]: [string, string]): string =>
    `<a class="card" href="/${version}/${resource}/"><b>${capitalise(resource)}</b> <span class="meta">${purpose}</span></a>`;
  return `<div class="grid">${each(Object.entries(PURPOSES), card)}</div>`;
}

function manualPage(version: string, current: string, title: string, content: string): DemoPage {
  const links = each(
    RESOURCES,
    (name) => `<a${name === current ? ' class="here"' : ''} href="/${version}/${name}/">${capitalise(name)}</a>`,
  );
  return {
    title: `${title} (${version})`,
    main: `<div class="split manual"><aside><span class="kicker">Lattice ${version}</span>${links}</aside><article><h1>${title}</h1>${content}</article></div>`,
  };
}

function resourcePage(version: string, resource: string): DemoPage {
  const card = ([action, summary]: [string, string]): string =>
    `<a class="card" href="/${version}/${resource}/${action}"><code>${resource}.${action}()</code> <span class="meta">${summarise(summary, resource)}</span></a>`;
  return manualPage(version, resource, capitalise(resource), `<div class="grid">${each(ACTIONS, card)}</div>`);
}

function methodPage(version: string, resource: string, action: string, summary: string): DemoPage {
  const random = new Random(version + resource + action);
  const name = fill('{orders|invoices|sensors|bookings}-{eu|live|staging}', random);
  const options = each(
    random.sample(OPTIONS, 3),
    ([option, type, text]) =>
      `<tr><td><code>${option}</code></td> <td>${type}</td> <td>${fill(text, random)}</td></tr>`,
  );
  const remarks = sentences(REMARKS, 4, random, { resource }).map((text) => summarise(text, resource));
  return manualPage(
    version,
    resource,
    `${resource}.${action}()`,
    `<p class="lead">${summarise(summary, resource)}</p>
<pre><code><b>const</b> client = <b>await</b> Lattice.connect();
<b>const</b> result = <b>await</b> client.${resource}.${action}(<i>'${name}'</i>);
console.log(result.status); <i>// 'ready'</i></code></pre>
<h2>Options</h2><table><tr><th>Name</th><th>Type</th><th>Meaning</th></tr>${options}</table><h2>Remarks</h2>${paragraphs(remarks, 2)}`,
  );
}
