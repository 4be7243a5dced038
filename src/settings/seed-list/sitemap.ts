import { lazyRequire } from '../../system/process.ts';
import { parseSeedUrl } from '../seed-url.ts';
import { type SeedList, seedProblemOf } from './problems.ts';

const htmlparser2 = lazyRequire<typeof import('htmlparser2')>('htmlparser2');

export function startsLikeSitemap(text: string): boolean {
  return /^\s*</.test(text) && /<(?:\w+:)?(?:urlset|sitemapindex)[\s>]/.test(text.slice(0, 10_000));
}

/** Reads the entries of a sitemap or a sitemap index piece by piece, without their images and translations. */
export function sitemapReader(): (text: string, isLast: boolean) => SeedList {
  let list: SeedList;
  let line = 0;
  let location = '';
  const path: string[] = [];
  const inLocation = (): boolean => path.at(-1) === 'loc' && /^(?:url|sitemap)$/.test(path.at(-2) ?? '');
  const parser = new (htmlparser2().Parser)(
    {
      onopentagname: (name) => path.push(name.slice(name.indexOf(':') + 1)),
      ontext(text) {
        if (inLocation()) location += text;
      },
      onclosetag(_name, isImplied) {
        if (inLocation()) {
          const seed = isImplied ? { problem: 'This entry is empty or cut off.' } : parseSeedUrl(location);
          if ('url' in seed) list.urls.push(seed.url);
          else list.problems.push(seedProblemOf({ line, text: location, cells: [] }, null, seed.problem));
          location = '';
        }
        path.pop();
      },
    },
    { xmlMode: true },
  );
  return (text, isLast) => {
    list = { urls: [], problems: [] };
    for (const [part] of text.matchAll(/[^\n]*\n|[^\n]+/g)) {
      line++;
      parser.write(part);
    }
    if (isLast && path.length > 0) {
      list.problems.push({ line, text: `<${path[0]}>`, reason: 'The sitemap is cut off here. Download it again.' });
    }
    if (isLast) parser.end();
    return { ...list, urls: [...new Set(list.urls)] };
  };
}
