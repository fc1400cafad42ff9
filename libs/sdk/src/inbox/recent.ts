/** Remembers at least the last `size` names, and at most twice as many. */
export class Recent {
  private young = new Set<string>();
  private old = new Set<string>();

  constructor(private readonly size: number) {}

  add(name: string): void {
    if (this.young.add(name).size < this.size) return;
    this.old = this.young;
    this.young = new Set();
  }

  has(name: string): boolean {
    return this.young.has(name) || this.old.has(name);
  }
}
