import { hash } from 'node:crypto';

/** Choices that a seed repeats. */
export class Random {
  private draws = 0;

  constructor(readonly seed: number) {}

  hex(bytes: number): string {
    let digits = '';
    while (digits.length < 2 * bytes) digits += hash('sha256', `${this.seed} ${this.draws++}`);
    return digits.slice(0, 2 * bytes);
  }

  /** From 0 up to, and without, `bound`. */
  below(bound: number): number {
    return parseInt(this.hex(6), 16) % bound;
  }

  chance(probability: number): boolean {
    return this.below(1e6) < probability * 1e6;
  }

  /** Undefined if there is nothing to pick from. */
  pick<Item>(items: readonly Item[]): Item {
    return items[this.below(items.length || 1)] as Item;
  }
}
