/** A map that forgets what has not been used lately. It holds at most twice `size` entries. */
export class RecentMap<Value, Key = string> {
  private young = new Map<Key, Value>();
  private old = new Map<Key, Value>();

  constructor(private readonly size: number) {}

  get(key: Key): Value | undefined {
    const young = this.young.get(key);
    if (young !== undefined) return young;
    const old = this.old.get(key);
    if (old !== undefined) this.set(key, old);
    return old;
  }

  set(key: Key, value: Value): void {
    if (this.young.size >= this.size) this.age();
    this.young.set(key, value);
  }

  obtain(key: Key, create: () => Value): Value {
    const known = this.get(key);
    const value = known ?? create();
    if (known === undefined) this.set(key, value);
    return value;
  }

  delete(key: Key): void {
    this.young.delete(key);
    this.old.delete(key);
  }

  /** Forgets what has not been used since the last call. */
  age(): void {
    [this.old, this.young] = [this.young, new Map()];
  }

  clear(): void {
    this.young.clear();
    this.old.clear();
  }
}
