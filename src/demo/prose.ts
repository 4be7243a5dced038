import type { Random } from './random.ts';

/** Fills `{name}` from `words`, `{a|b|c}` with one choice and `{2-9}` with a number. */
export function fill(template: string, random: Random, words: Readonly<Record<string, string>> = {}): string {
  return template.replace(/\{([^{}]+)\}/g, (whole, slot: string) => {
    const range = /^(\d+)-(\d+)$/.exec(slot);
    if (range) return String(random.integer(Number(range[1]), Number(range[2])));
    return slot.includes('|') ? random.pick(slot.split('|')) : (words[slot] ?? whole);
  });
}

/** Fills `count` of the templates. They keep their order, so that the text still reads as an argument. */
export function sentences(
  templates: readonly string[],
  count: number,
  random: Random,
  words: Readonly<Record<string, string>> = {},
): string[] {
  const chosen = new Set(random.sample(templates, count));
  return templates.filter((template) => chosen.has(template)).map((text) => capitalise(fill(text, random, words)));
}

export function paragraphs(lines: readonly string[], sentencesEach: number): string {
  return each(chunks(lines, sentencesEach), (group) => `<p>${group.join(' ')}</p>`);
}

export function each<Item>(items: readonly Item[], render: (item: Item, index: number) => string): string {
  return items.map(render).join('\n');
}

export function chunks<Item>(items: readonly Item[], size: number): Item[][] {
  return Array.from({ length: Math.ceil(items.length / size) }, (_, n) => items.slice(n * size, (n + 1) * size));
}

export function pairs<Left, Right>(left: readonly Left[], right: readonly Right[]): [Left, Right][] {
  return left.flatMap((first) => right.map((second): [Left, Right] => [first, second]));
}

export function list(commaSeparated: string): string[] {
  return commaSeparated.split(', ');
}

export function capitalise(text: string): string {
  return text.charAt(0).toUpperCase() + text.slice(1);
}

export function slug(text: string): string {
  return text
    .toLowerCase()
    .replace(/’/g, '')
    .replace(/[^a-z0-9]+/g, '-');
}

const MONTHS = list('January, February, March, April, May, June, July, August, September, October, November, December');

/** The practice web's present is fixed, so that its pages never change. */
export function daysAgo(days: number): { iso: string; words: string } {
  const date = new Date(Date.UTC(2026, 10, 27 - days));
  return {
    iso: date.toISOString().slice(0, 10),
    words: `${date.getUTCDate()} ${MONTHS[date.getUTCMonth()]} ${date.getUTCFullYear()}`,
  };
}
