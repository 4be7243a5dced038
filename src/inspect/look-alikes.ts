import type { ThinPage } from './job.ts';

const ALIKE_SHARE = 0.7;
const URLS_TO_SUSPECT = 3;
/** The look-alikes must come within this many pages of each other, which is what makes them sudden. */
const SPAN_PAGES = { plain: 6, interstitialLike: 40 };
const MAX_GROUPS = 24;
const MAX_REMEMBERED_URLS = 500;

interface Group<Page> {
  shape: string;
  words: Set<string>;
  state: 'watched' | 'suspect' | 'genuine';
  /** Different pages that the site had served before this group began. */
  pagesBefore: number;
  members: { url: string; serial: number; page: Page }[];
  suspectUrls: Set<string>;
  /** One of its URLs later gave another page, so it really stood in for one. */
  isProven: boolean;
  signsOfGenuine: number;
}

type LookAlikeResult<Page> =
  | { type: 'fine' }
  /** `earlier` had passed as `fine` until now. */
  | { type: 'suspect'; earlier: Page[] }
  | { type: 'false-alarm' };

function jaccardIndex(words: string[], known: Set<string>): number {
  const shared = words.filter((word) => known.has(word)).length;
  const all = words.length + known.size - shared;
  return all === 0 ? 1 : shared / all;
}

/** Notices when different URLs of one target suddenly return nearly the same thin page. */
export class LookAlikes<Page> {
  private groups: Group<Page>[] = [];
  private serial = 0;
  private previous: 'real' | 'canary' | 'alike' = 'real';

  constructor(private distinctPages: number) {}

  /** Call for each page judged `ok`, in order. `isProbe`: this URL gave a real page earlier. */
  judge(url: string, thin: ThinPage | null, isProbe: boolean, page: Page): LookAlikeResult<Page> {
    this.serial++;
    const group =
      thin &&
      this.groups.find(({ shape, words }) => shape === thin.shape && jaccardIndex(thin.words, words) >= ALIKE_SHARE);
    if (thin && group?.state === 'suspect') return this.judgeAgain(group, url, thin, isProbe);
    for (const other of this.groups) if (other !== group && other.suspectUrls.delete(url)) other.isProven = true;
    this.previous = isProbe ? 'canary' : 'real';
    if (isProbe) return { type: 'fine' };
    if (thin && group) return group.state === 'watched' ? this.join(group, url, thin, page) : { type: 'fine' };
    if (thin) this.watch(url, thin, page);
    this.distinctPages++;
    return { type: 'fine' };
  }

  private watch(url: string, { shape, words }: ThinPage, page: Page): void {
    const oldestWatched = this.groups.findIndex(({ state }) => state === 'watched');
    if (this.groups.length >= MAX_GROUPS) this.groups.splice(Math.max(0, oldestWatched), 1);
    this.groups.push({
      shape,
      words: new Set(words),
      state: 'watched',
      pagesBefore: this.distinctPages,
      members: [{ url, serial: this.serial, page }],
      suspectUrls: new Set(),
      isProven: false,
      signsOfGenuine: 0,
    });
  }

  private join(group: Group<Page>, url: string, thin: ThinPage, page: Page): LookAlikeResult<Page> {
    const span = thin.interstitialLike ? SPAN_PAGES.interstitialLike : SPAN_PAGES.plain;
    const earlier = group.members.filter((member) => member.url !== url).slice(-MAX_GROUPS);
    const recent = earlier.filter(({ serial }) => serial > this.serial - span);
    group.members = [...earlier, { url, serial: this.serial, page }];
    // A site whose pages were all alike from the start has not changed.
    if (recent.length + 1 < URLS_TO_SUSPECT || group.pagesBefore < (thin.interstitialLike ? 1 : 2))
      return { type: 'fine' };
    group.state = 'suspect';
    group.suspectUrls = new Set(group.members.map((member) => member.url));
    group.members = [];
    this.previous = 'alike';
    return { type: 'suspect', earlier: earlier.map((member) => member.page) };
  }

  /** An interstitial comes and goes with the pace. A page that stays the same while others work is the real one. */
  private judgeAgain(group: Group<Page>, url: string, thin: ThinPage, isProbe: boolean): LookAlikeResult<Page> {
    if (isProbe) group.isProven = true;
    if (this.previous === 'canary') group.signsOfGenuine += 3;
    else if (this.previous === 'real' && group.suspectUrls.has(url)) group.signsOfGenuine++;
    if (!thin.interstitialLike && !group.isProven && group.signsOfGenuine >= 3) {
      group.state = 'genuine';
      this.previous = 'real';
      return { type: 'false-alarm' };
    }
    this.previous = 'alike';
    if (group.suspectUrls.size < MAX_REMEMBERED_URLS) group.suspectUrls.add(url);
    return { type: 'suspect', earlier: [] };
  }
}
