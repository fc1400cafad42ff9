/** A refusal is charged this much, and a second more for each 250 KB of its request. */
const REFUSAL_MS = 2;
const BYTES_PER_MS = 250;
/** So that an agent which makes mistakes now and then is answered at once. */
const BURST_MS = 20_000;
/** Below clients' timeouts, so that they still learn the cause. */
const MAX_DELAY_MS = 3000;

/**
 * A refused request costs the bus time and counts against no quota. So an identity that keeps being refused gets
 * its refusals late, which slows its loop and, since they count as unanswered meanwhile, bounds a flood.
 */
export class RefusalPace {
  /** A token bucket for each identity, stored as the time at which it will be full again. */
  private readonly fullAt = new Map<string, number>();

  /** Charges for refused requests of these sizes, and returns how long to hold back their answers. */
  delayMs(agent: string, sizes: number[], now: number): number {
    const costMs = sizes.reduce((sum, bytes) => sum + REFUSAL_MS + bytes / BYTES_PER_MS, 0);
    const debtMs = Math.min(
      Math.max((this.fullAt.get(agent) ?? 0) - now, 0) + costMs,
      BURST_MS + MAX_DELAY_MS,
    );
    this.fullAt.set(agent, now + debtMs);
    return Math.max(0, debtMs - BURST_MS);
  }
}
