// Checks of whether the browser got to see all of each page.
import type { Finding } from '../../protocol/findings.ts';
import { byViewing, counted, type Evidence, listing } from './evidence.ts';

/** By the words of the reason that is kept with the URL. The first that matches counts. */
const CAUSES: [sign: RegExp, fix: string][] = [
  [/\(maxScrolls\)/, 'Raise maxScrolls in the settings, and fetch these pages again.'],
  [/\(renderSeconds\)/, 'Raise renderSeconds in the settings, and fetch these pages again.'],
  [/\(maxPageRequests\)/, 'Raise maxPageRequests in the settings, and fetch these pages again.'],
  [
    /robots\.txt says/,
    "The site's robots.txt forbids what its pages load. Ask its owner for leave, and set ignoreRobots.",
  ],
  [/Excluded by/, 'Narrow the pattern in exclude, and fetch these pages again.'],
  [/^/, 'Look at the screenshot and the notes of such a page in the Archive.'],
];

export function* renderedInPart({ urls }: Evidence): Generator<Finding> {
  const flagged = urls.flagged('rendered-in-part').where(({ state }) => state === 'done');
  for (const [fix, pages] of flagged.groups(
    ({ reason }) => CAUSES.find(([sign]) => sign.test(reason ?? ''))?.[1] ?? '',
  )) {
    const cause = pages.rows[0]?.reason?.replace(/\.$/, '') ?? 'It stayed empty after its scripts had run';
    yield {
      kind: 'rendered-in-part',
      title: counted(pages, 'page', 'may lack content in the browser', 'may lack content in the browser'),
      explanation: `The response is saved, and as much of the rendered page as there was. ${pages.count > 1 ? 'One of them: ' : ''}${cause}.`,
      ...listing(pages),
      ...byViewing(pages, fix),
    };
  }
}
