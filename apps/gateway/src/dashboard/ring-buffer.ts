/** The last `capacity` items. */
export class RingBuffer<Item> {
  private readonly items: Item[] = [];
  private next = 0;

  constructor(private readonly capacity: number) {}

  push(item: Item): void {
    this.items[this.next] = item;
    this.next = (this.next + 1) % this.capacity;
  }

  /** The newest that are wanted, newest first. */
  find(wanted: (item: Item) => boolean, limit: number): Item[] {
    const found: Item[] = [];
    for (let age = 1; age <= this.items.length && found.length < limit; age++) {
      const item = this.items.at(this.next - age) as Item;
      if (wanted(item)) found.push(item);
    }
    return found;
  }
}
