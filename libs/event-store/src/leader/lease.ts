import { randomUUID } from 'node:crypto';
import type { KV } from 'nats';
import { type Logger, pause } from '#util';
import { jetStreamCode } from '../log/jetstream';
import type { EventLog } from '../log/event-log';

export const isWrongSequence = (error: unknown): boolean =>
  [10071, 10164].includes(jetStreamCode(error) ?? 0);

const RENEWALS_PER_LEASE = 5;
const POLL_MS = 100;

/**
 * Says which replica should lead. Safety never rests on it, only on the log's fence, so it needs no
 * agreed clock: a lease has run out when a rival has seen it unchanged for its whole length.
 */
export class Lease {
  private readonly holder = randomUUID();
  private revision = 0;
  /** When the last write that succeeded was sent. */
  private writtenAt = -Infinity;

  constructor(
    private readonly bucket: KV,
    private readonly key: string,
    private readonly lengthMs: number,
    private readonly logger: Logger,
  ) {}

  /** Whether it was renewed so recently that no rival can take it for a while yet. */
  get isFresh(): boolean {
    return performance.now() - this.writtenAt < this.lengthMs / 2;
  }

  /** Resolves once this replica holds the lease, or at the signal. It gives rivals a start of `deferMs`. */
  async acquire(signal: AbortSignal, deferMs = (): number => 0): Promise<void> {
    let seen = { revision: -1, at: 0 };
    while (!signal.aborted) {
      try {
        const entry = await this.bucket.get(this.key);
        const revision = entry?.revision ?? 0;
        if (revision !== seen.revision) seen = { revision, at: performance.now() };
        const free = ['', this.holder].includes(entry?.string() ?? '');
        if (performance.now() - seen.at >= (free ? 0 : this.lengthMs) + deferMs())
          return await this.write(this.holder, revision);
      } catch (err) {
        if (!isWrongSequence(err)) this.logger.warn({ err }, 'the lease cannot be acquired');
        // A rival was first, or NATS is away. Then the holder cannot renew either, so its time starts anew.
        seen.at = performance.now();
      }
      await pause(POLL_MS, signal);
    }
  }

  /**
   * Renews the lease, and resolves once it is lost, or at the signal. No rival can take over while NATS
   * elects, so a holder that cannot renew stays for as long as it reaches the log, or an election may last.
   */
  async keep(signal: AbortSignal, log: Pick<EventLog, 'reachedAt' | 'electionMs'>): Promise<void> {
    let renewedAt = performance.now();
    for (;;) {
      await pause(this.lengthMs / RENEWALS_PER_LEASE, signal);
      if (signal.aborted) return;
      try {
        await this.write(this.holder, this.revision);
        renewedAt = performance.now();
      } catch (error) {
        this.logger.warn({ err: error }, 'the lease was not renewed');
        if (isWrongSequence(error) && !(await this.mayStillHold())) return;
        if (performance.now() - Math.max(renewedAt, log.reachedAt) > this.lengthMs + log.electionMs) return;
      }
    }
  }

  /** Lets a follower take over at once. If this fails, the lease runs out instead. */
  async release(): Promise<void> {
    await this.write('', this.revision).catch((err: unknown) => {
      // A follower has no lease to give up.
      if (!isWrongSequence(err)) this.logger.warn({ err }, 'the lease was not released');
    });
  }

  /** A renewal that timed out may have been stored all the same. */
  private async mayStillHold(): Promise<boolean> {
    const entry = await this.bucket
      .get(this.key)
      .catch((err: unknown) => void this.logger.warn({ err }, 'the lease cannot be read'));
    if (entry?.string() !== this.holder) return entry === undefined;
    this.revision = entry.revision;
    return true;
  }

  private async write(holder: string, revision: number): Promise<void> {
    const sentAt = performance.now();
    this.revision = await this.bucket.put(this.key, holder, { previousSeq: revision });
    this.writtenAt = sentAt;
  }
}
