// Noise that shows only across pages: furniture that markup does not name, and items that shift along a paged list.
import type { Change, Edit } from '../../protocol/changes.ts';
import { type Line, PRICE_OR_STOCK } from './main-text.ts';
import { groupBy, listingOf } from './page-pairs.ts';

const LEAST_PAGES = 4;
const LEAST_SHARE = 0.6;
/** Where one page loses the text that another gains, a few texts take turns, and many pages draw the same one twice. */
const LEAST_ROTATING_SHARE = 0.25;

export interface PlacedEdit extends Edit {
  /** For a line of text. */
  line?: Omit<Line, 'text'>;
  /** The two values without their noise, where they are whole lines or items. */
  plain?: [old: string | null, now: string | null];
}

export interface EditedPage extends Pick<Change, 'change' | 'url'> {
  edits: PlacedEdit[];
}

const folderOf = (url: string): string => (new URL(url).pathname === '/' ? '' : new URL('.', url).pathname);
const shapesOf = ({ plain = [null, null] }: PlacedEdit): string[] =>
  plain.flatMap((text) => text?.replace(/\d[\d.,]*/g, '0') ?? []);

/**
 * Takes out the edits of a place that changed on most pages of a site, in several of its folders, and to text that
 * other pages have too. A reading that changes on each page of one kind is news, and so is a page's own price.
 */
export function dropFurniture(pages: EditedPage[], htmlPagesByHost: Map<string, number>): void {
  const placed = pages.flatMap(({ url, edits }) => edits.flatMap((edit) => (edit.line ? [{ url, edit }] : [])));
  const furniture = new Set<PlacedEdit>();
  for (const group of groupBy(placed, ({ url, edit }) => `${new URL(url).host} ${edit.line?.place}`).values()) {
    const urls = [...new Set(group.map(({ url }) => url))];
    const olds = new Set(group.flatMap(({ edit }) => edit.plain?.[0] ?? []));
    const isRotating = group.some(({ edit }) => olds.has(edit.plain?.[1] ?? ''));
    const share = urls.length / (htmlPagesByHost.get(new URL(urls[0] as string).host) ?? 1);
    const isWidespread = urls.length >= LEAST_PAGES && share >= (isRotating ? LEAST_ROTATING_SHARE : LEAST_SHARE);
    if (!isWidespread || new Set(urls.map(folderOf)).size < 2) continue;
    const shaped = group.flatMap(({ url, edit }) => shapesOf(edit).map((shape) => ({ url, shape })));
    const byShape = groupBy(shaped, ({ shape }) => shape);
    const texts = group.flatMap(({ edit }) => edit.plain?.flatMap((text) => text ?? []) ?? []);
    // Suggestions are drawn from one pool for all pages, so each comes up several times.
    const areSuggestions = new Set(texts).size <= texts.length / 2;
    for (const { url, edit } of group) {
      const isSuggestion = edit.line?.links === 'all' || (edit.line?.links === 'some' && areSuggestions);
      const isShared = (shape: string): boolean => byShape.get(shape)?.some((other) => other.url !== url) ?? false;
      const isValued = PRICE_OR_STOCK.test(`${edit.line?.place} ${edit.old} ${edit.new}`);
      if (isSuggestion || (!isValued && shapesOf(edit).every(isShared))) furniture.add(edit);
    }
  }
  for (const page of pages) page.edits = page.edits.filter((edit) => !furniture.has(edit));
}

/**
 * Takes out what left one page of a list and came to another, as when an item before it was removed, and returns the
 * pages concerned. A page that has come or gone is left with those of its edits that are items like the shifted ones.
 */
export function dropShiftedItems(pages: EditedPage[]): Set<EditedPage> {
  const shifted = new Set<EditedPage>();
  for (const listing of groupBy(pages, ({ url }) => listingOf(url)).values()) {
    const edits = listing.flatMap((page) => page.edits.map((edit) => ({ page, edit })));
    const arrivals = groupBy(edits, ({ edit }) => edit.plain?.[1] ?? '');
    const itemPlaces = new Set<string | undefined>();
    for (const { page, edit } of listing.length > 1 ? edits : []) {
      const candidates = (edit.plain?.[0] && arrivals.get(edit.plain[0])) || [];
      const index = candidates.findIndex((other) => other.page !== page);
      const [arrival] = index < 0 ? [] : candidates.splice(index, 1);
      if (!arrival) continue;
      [edit.old, arrival.edit.new] = [null, null];
      shifted.add(page).add(arrival.page);
      itemPlaces.add(edit.line?.place);
    }
    for (const page of listing) {
      const isItem = ({ line }: PlacedEdit): boolean => page.change === 'changed' || itemPlaces.has(line?.place);
      page.edits = page.edits.filter((edit) => (edit.old !== null || edit.new !== null) && isItem(edit));
    }
  }
  return shifted;
}
