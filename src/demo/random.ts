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
