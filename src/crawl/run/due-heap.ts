/** A binary heap that yields the item due first. */
export class DueHeap<Item> {
  private readonly entries: [dueAtMs: number, item: Item][] = [];

  get firstDueAtMs(): number | undefined {
    return this.entries[0]?.[0];
  }

  push(dueAtMs: number, item: Item): void {
    let index = this.entries.push([dueAtMs, item]) - 1;
    while (index > 0 && this.swapIfEarlier(index, (index - 1) >> 1)) index = (index - 1) >> 1;
  }

  pop(): [dueAtMs: number, item: Item] | undefined {
    const first = this.entries[0];
    const last = this.entries.pop();
    if (!last || last === first) return first;
    this.entries[0] = last;
    for (let parent = 0; ; ) {
      const left = parent * 2 + 1;
      const child = this.dueAt(left + 1) < this.dueAt(left) ? left + 1 : left;
      if (!this.swapIfEarlier(child, parent)) return first;
      parent = child;
    }
  }

  private dueAt(index: number): number {
    return this.entries[index]?.[0] ?? Infinity;
  }

  private swapIfEarlier(child: number, parent: number): boolean {
    const [childEntry, parentEntry] = [this.entries[child], this.entries[parent]];
    if (!childEntry || !parentEntry || childEntry[0] >= parentEntry[0]) return false;
    this.entries[child] = parentEntry;
    this.entries[parent] = childEntry;
    return true;
  }
}
