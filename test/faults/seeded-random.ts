import { hash } from 'node:crypto';

/** Seeded choices. Each user forks its own, so that the timing of one cannot change what another draws. */
export class SeededRandom {
  private draws = 0;

  constructor(private readonly seed: string) {}

  fork(name: string): SeededRandom {
    return new SeededRandom(`${this.seed}/${name}`);
  }

  /** From `least` to `most`, both included. */
  between(least: number, most: number): number {
    const draw = hash('sha256', `${this.seed}#${this.draws++}`, 'buffer').readUInt32BE();
    return least + (draw % (most - least + 1));
  }

  chance(percent: number): boolean {
    return this.between(1, 100) <= percent;
  }

  pick<Item>(items: readonly Item[]): Item {
    return items[this.between(0, items.length - 1)] as Item;
  }

  shuffle<Item>(items: readonly Item[]): Item[] {
    const rest = [...items];
    return items.flatMap(() => rest.splice(this.between(0, rest.length - 1), 1));
  }
}
