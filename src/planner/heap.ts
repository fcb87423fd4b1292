/** A binary heap that can also remove any item. Remove an item before changing what it is ordered by. */
export class Heap<Item> {
  private readonly items: Item[] = [];
  private readonly positions = new Map<Item, number>();
  private readonly compare: (a: Item, b: Item) => number;

  constructor(compare: (a: Item, b: Item) => number) {
    this.compare = compare;
  }

  get size(): number {
    return this.items.length;
  }

  peek(): Item | undefined {
    return this.items[0];
  }

  pop(): Item | undefined {
    const first = this.items[0];
    if (first !== undefined) this.remove(first);
    return first;
  }

  push(item: Item): void {
    this.settle(item, this.items.push(item) - 1);
  }

  remove(item: Item): boolean {
    const position = this.positions.get(item);
    if (position === undefined) return false;
    this.positions.delete(item);
    const last = this.items.pop()!;
    if (last !== item) this.settle(last, position);
    return true;
  }

  private settle(item: Item, start: number): void {
    const { items, compare } = this;
    let position = start;
    while (position > 0 && compare(item, items[(position - 1) >> 1]!) < 0) {
      this.put(items[(position - 1) >> 1]!, position);
      position = (position - 1) >> 1;
    }
    for (let child = 2 * position + 1; child < items.length; child = 2 * position + 1) {
      if (child + 1 < items.length && compare(items[child + 1]!, items[child]!) < 0) child++;
      if (compare(items[child]!, item) >= 0) break;
      this.put(items[child]!, position);
      position = child;
    }
    this.put(item, position);
  }

  private put(item: Item, position: number): void {
    this.items[position] = item;
    this.positions.set(item, position);
  }
}
