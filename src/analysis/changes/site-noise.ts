// Noise that shows only across pages: furniture that markup does not name, and items that shift along a paged list.
import type { Change, Edit } from '../../protocol/changes.ts';
import type { Line } from './main-text.ts';
import { groupBy, listingOf } from './page-pairs.ts';

const LEAST_PAGES = 4;
const LEAST_SHARE = 0.6;
/** Where one page loses the text that another gains, a few texts take turns, and many pages draw the same one twice. */
const LEAST_ROTATING_SHARE = 0.25;
/** Words and signs by which a line is worth reporting wherever it stands. */
const PRICE_OR_STOCK = /price|stock|availab|sold out|preis|prix|precio|prezzo|lager|verfügbar|ausverkauft|disponib/i;
const AMOUNT = /(\p{Sc}|\b(USD|EUR|GBP|CHF)) ?\d|\d ?(\p{Sc}|(USD|EUR|GBP|CHF|kr|zł|Kč|円|元)(?![a-z]))/u;
const WORDS = /[A-Za-z\d]+(?:[.,]\d+)*|[^\P{L}A-Za-z]+|\0/gu;
const SEVERAL_WORDS = /\p{L}{2}\P{L}+\p{L}{2}/u;

export interface PlacedEdit extends Edit {
  /** For a line of text. */
  line?: Omit<Line, 'text'>;
  /** The two values without their noise, where they are whole lines or items. */
  plain?: [old: string | null, now: string | null];
}

export interface EditedPage extends Pick<Change, 'change' | 'url'> {
  edits: PlacedEdit[];
}

interface PageEdit {
  url: string;
  edit: PlacedEdit;
}

const folderOf = (url: string): string => (new URL(url).pathname === '/' ? '' : new URL('.', url).pathname);
const textsOf = ({ plain = [null, null] }: PlacedEdit): string[] => plain.flatMap((text) => text ?? []);
const shapesOf = (edit: PlacedEdit): string[] => textsOf(edit).map((text) => text.replace(/\d[\d.,]*/g, '0'));

/** The words beside each number, code or masked token that has changed. Null if the wording has changed too. */
function figureContexts({ plain = [null, null] }: PlacedEdit): string[] | null {
  const [old, now] = plain.map((text) => text?.match(WORDS));
  if (!old || !now || old.length !== now.length) return null;
  const changed = [...old.keys()].filter((at) => old[at] !== now[at]);
  if (changed.length === 0 || !changed.every((at) => /[\d\0]/.test(`${old[at]}${now[at]}`))) return null;
  const wordAt = (at: number): string => (old[at] === now[at] && !/\d/.test(old[at] ?? '') && old[at]) || '';
  return changed.map((at) => `${wordAt(at - 1)} ${wordAt(at + 1)}`);
}

/** Gives the number of pages on which an edit has a certain key. */
function pageCounter(group: PageEdit[], keysOf: (edit: PlacedEdit) => string[]): (key: string) => number {
  const pages = new Map<string, Set<string>>();
  for (const { url, edit } of group)
    for (const key of keysOf(edit)) pages.set(key, (pages.get(key) ?? new Set<string>()).add(url));
  return (key) => pages.get(key)?.size ?? 0;
}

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
    const [withText, withShape] = [pageCounter(group, textsOf), pageCounter(group, shapesOf)];
    const withContext = pageCounter(group, (edit) => figureContexts(edit) ?? []);
    const texts = group.flatMap(({ edit }) => textsOf(edit));
    // Suggestions are drawn from one pool for all pages, so each comes up several times.
    const areSuggestions = new Set(texts).size <= texts.length / 2;
    for (const { edit } of group) {
      const isSuggestion = edit.line?.links === 'all' || (edit.line?.links === 'some' && areSuggestions);
      const contexts = figureContexts(edit);
      // A counter is on many pages. A figure that shares its place with one, on a few of them, is news.
      const isShared = contexts
        ? contexts.every((context) => withContext(context) >= Math.max(LEAST_PAGES, urls.length / 4))
        : shapesOf(edit).every((shape) => withShape(shape) > 1);
      const isSlogan = !contexts && textsOf(edit).every((text) => withText(text) > 1 && SEVERAL_WORDS.test(text));
      const said = `${edit.line?.place} ${textsOf(edit).join(' ')}`;
      const isValued = PRICE_OR_STOCK.test(said) || (AMOUNT.test(said) && !isSlogan);
      if (isSuggestion || (isShared && !isValued)) furniture.add(edit);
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
