/** Remembers at least the last `size` names, and at most twice as many. */
export class RecentSet {
  private newer = new Set<string>();
  private older = new Set<string>();

  constructor(private readonly size: number) {}

  add(name: string): void {
    if (this.newer.add(name).size < this.size) return;
    this.older = this.newer;
    this.newer = new Set();
  }

  has(name: string): boolean {
    return this.newer.has(name) || this.older.has(name);
  }
}
