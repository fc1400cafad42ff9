import { RemitError } from '#protocol';

/** The share of a leader's time that one identity's costly requests may take, and how much of it at once. */
const SHARE = 0.1;
const BURST_MS = 2000;
/** A request that costs less is like any other. */
const FREE_MS = 2;

/** Bounds requests that are short but costly to answer. They leave no event, so no quota on the log sees them. */
export class TimeBudget {
  /** A token bucket for each identity, stored as the time at which it will be full again. */
  private readonly paidAt = new Map<string, number>();

  /**
   * Refuses an identity that has overspent. However large one cost is, it is allowed after a long enough wait.
   */
  spend(id: string, costMs: number, now: number): void {
    if (costMs < FREE_MS) return;
    const paidAt = Math.max(this.paidAt.get(id) ?? now, now);
    const retry_after_ms = Math.ceil(paidAt - now - BURST_MS / SHARE);
    if (retry_after_ms > 0) {
      const message = `${id} is reading large records faster than one identity may. Wait, and ask again.`;
      throw new RemitError('RATE_LIMITED', message, { retry_after_ms });
    }
    this.paidAt.set(id, paidAt + costMs / SHARE);
  }
}
