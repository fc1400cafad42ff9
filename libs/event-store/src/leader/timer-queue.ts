export const TICK_MS = 25;

/** Keys by the tick in which they come due. Setting, moving and taking each cost the same at any size. */
export class TimerQueue {
  private readonly tickOf = new Map<string, number>();
  private readonly keysAt = new Map<number, Set<string>>();
  private nextTick: number;

  constructor(now: number) {
    this.nextTick = Math.floor(now / TICK_MS);
  }

  set(key: string, dueAt: number | undefined): void {
    const old = this.tickOf.get(key);
    const tick = dueAt === undefined ? undefined : Math.max(Math.ceil(dueAt / TICK_MS), this.nextTick);
    if (tick === old) return;
    if (old !== undefined) {
      const keys = this.keysAt.get(old);
      keys?.delete(key);
      if (keys?.size === 0) this.keysAt.delete(old);
    }
    if (tick === undefined) return void this.tickOf.delete(key);
    this.tickOf.set(key, tick);
    this.keysAt.set(tick, (this.keysAt.get(tick) ?? new Set<string>()).add(key));
  }

  /** Takes up to `limit` keys that are due. The rest stay due. */
  take(now: number, limit: number): string[] {
    const due: string[] = [];
    for (; this.nextTick * TICK_MS <= now; this.nextTick++) {
      for (const key of this.keysAt.get(this.nextTick) ?? []) {
        if (due.length === limit) return due;
        due.push(key);
        this.set(key, undefined);
      }
    }
    return due;
  }
}
