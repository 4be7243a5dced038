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

/** Numbers that depend only on a name, so that every server generates the same page for the same URL. */
export class Random {
  #state = 0x811c9dc5;

  constructor(name: string) {
    for (let index = 0; index < name.length; index++) {
      this.#state = Math.imul(this.#state ^ name.charCodeAt(index), 0x01000193);
    }
  }

  /** From 0 up to, but not including, 1. */
  fraction(): number {
    this.#state = (this.#state + 0x9e3779b9) | 0;
    let mixed = Math.imul(this.#state ^ (this.#state >>> 16), 0x85ebca6b);
    mixed = Math.imul(mixed ^ (mixed >>> 13), 0xc2b2ae35);
    return ((mixed ^ (mixed >>> 16)) >>> 0) / 2 ** 32;
  }

  /** Both ends are included. */
  integer(low: number, high: number): number {
    return low + Math.floor(this.fraction() * (high - low + 1));
  }

  pick<Item>(items: readonly Item[]): Item {
    return items[this.integer(0, items.length - 1)] as Item;
  }

  /** Without repeats, in random order. */
  sample<Item>(items: readonly Item[], count = items.length): Item[] {
    const pool = [...items];
    return Array.from({ length: Math.min(count, pool.length) }, () => {
      return pool.splice(this.integer(0, pool.length - 1), 1)[0] as Item;
    });
  }
}
