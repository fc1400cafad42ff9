import type { Delivered, Message, Notice } from '#protocol';
import { RemitError } from '#protocol/errors';
import { LIMITS } from '#protocol/limits';
import type { CallOperation } from '#protocol/calls';
import { RecentSet } from './recent-set';

/** Acks are batched, since each request costs the bus a disk sync that can delay a delivery. */
const ACK_GATHER_MS = 20;
/** A busy agent acks this often, or with this many, which leaves most of its window open. */
const ACK_INTERVAL_MS = 200;
const ACKS_AT_ONCE = 250;
/** Another instance may be waiting behind each ack. For this long after the last sign of one, acks are not held back. */
const SHARED_MS = 10_000;
const REMEMBERED_REFS = 4096;

/** A message that this instance holds. */
export interface Lease<Sent = Message | Notice> {
  readonly message: Delivered<Sent>;
  /** The latest: a redelivery brings a new one. */
  receipt: string;
  /** `released`: the bus has it back, so a local queue that still lists it skips it. */
  state: 'waiting' | 'started' | 'released';
  /** Called if another instance got the message while its handler ran here. */
  onLost?: () => void;
}

export interface LeaseTerms {
  ackTimeoutMs: number;
  /** The bus acks on delivery, so nothing is ever delivered again. */
  autoAck: boolean;
}

function chunks<Item>(items: Item[]): Item[][] {
  const size = LIMITS.receipts;
  return Array.from({ length: Math.ceil(items.length / size) }, (_, i) =>
    items.slice(i * size, (i + 1) * size),
  );
}

/** What this instance holds unacked: it drops duplicates, gathers acks and keeps the leases alive. */
export class Leases {
  terms: LeaseTerms = { ackTimeoutMs: 30_000, autoAck: false };
  private readonly held = new Map<string, Lease>();
  private readonly handled = new RecentSet(REMEMBERED_REFS);
  /** Running work that seemed to be another instance's at the last renewal, with the receipt it had then. */
  private readonly suspectedLost = new WeakMap<Lease, string>();
  private acks: string[] = [];
  private ackTimer?: NodeJS.Timeout;
  private ackedAtMs = -Infinity;
  private sharedAtMs = -Infinity;
  private readonly acking = new Set<Promise<unknown>>();
  private sinceRenewalMs = 0;
  private renewing = false;

  /** `once` makes one attempt, and `call` retries. */
  constructor(
    private readonly once: CallOperation,
    private readonly call: CallOperation,
  ) {}

  /** Undefined for a duplicate of what is handled, or being handled. */
  admit(message: Delivered): Lease | undefined {
    const { ref, receipt, shared } = message.delivery;
    if (shared) this.sharedAtMs = performance.now();
    if (this.handled.has(ref)) return void this.queueAck(receipt);
    const known = this.held.get(ref);
    if (known?.state === 'started') return void (known.receipt = receipt);
    if (known) this.forget(known);
    const lease: Lease = { message, receipt, state: 'waiting' };
    this.held.set(ref, lease);
    return lease;
  }

  all(): Lease[] {
    return [...this.held.values()];
  }

  ack(lease: Lease): void {
    this.forget(lease);
    this.handled.add(lease.message.delivery.ref);
    this.queueAck(lease.receipt);
  }

  /** A nack that fails needs no remedy: the lease runs out, to the same effect. */
  async nack(leases: Lease[], how: { unhandled?: boolean; delay_ms?: number } = {}): Promise<void> {
    for (const lease of leases) this.forget(lease);
    if (this.terms.autoAck) return;
    // Acks go first, or the bus would take handled messages back with the earlier ones.
    await this.flush();
    for (const receipts of chunks(leases.map(({ receipt }) => receipt))) {
      await this.once('nack', { receipts, ...how }).catch(() => undefined);
    }
  }

  forget(lease: Lease): void {
    const { ref } = lease.message.delivery;
    lease.state = 'released';
    if (this.held.get(ref) === lease) this.held.delete(ref);
  }

  /** After a lost socket, what was not started comes again, here or to another instance. */
  forgetWaiting(): void {
    if (this.terms.autoAck) return;
    for (const lease of this.held.values()) if (lease.state === 'waiting') this.forget(lease);
  }

  /** Asks the bus whether this instance still holds the lease. */
  async isStillHeld(lease: Lease): Promise<boolean> {
    return this.terms.autoAck || (await this.extend([lease.receipt], this.call)).length === 0;
  }

  async flush(): Promise<void> {
    clearTimeout(this.ackTimer);
    this.ackTimer = undefined;
    this.ackedAtMs = performance.now();
    for (const receipts of chunks(this.acks)) {
      // If an ack is lost the message comes again, and is then known as handled.
      const sent: Promise<unknown> = this.call('ack', { receipts })
        .catch(() => undefined)
        .then(() => this.acking.delete(sent));
      this.acking.add(sent);
    }
    this.acks = [];
    await Promise.all(this.acking);
  }

  tick(elapsedMs: number): void {
    this.sinceRenewalMs += elapsedMs;
    if (this.sinceRenewalMs < this.terms.ackTimeoutMs / 4 || this.renewing || this.terms.autoAck) return;
    this.renewing = true;
    this.renew()
      .then(
        () => (this.sinceRenewalMs = 0),
        () => undefined, // The next tick tries again.
      )
      .finally(() => (this.renewing = false));
  }

  private queueAck(receipt: string): void {
    if (this.terms.autoAck) return;
    if (this.acks.push(receipt) >= ACKS_AT_ONCE) return void this.flush();
    this.ackTimer ??= setTimeout(() => void this.flush(), this.ackDelayMs());
  }

  private ackDelayMs(): number {
    const nowMs = performance.now();
    if (nowMs < this.sharedAtMs + SHARED_MS) return 0;
    const dueAtMs = this.ackedAtMs + Math.min(ACK_INTERVAL_MS, this.terms.ackTimeoutMs / 8);
    return Math.max(ACK_GATHER_MS, dueAtMs - nowMs);
  }

  private async renew(): Promise<void> {
    for (const leases of chunks(this.all())) {
      const receipts = leases.map(({ receipt }) => receipt);
      const stale = new Set(await this.extend(receipts, this.once));
      await Promise.all(
        leases.filter(({ receipt }) => stale.has(receipt)).map((lease) => this.onStale(lease)),
      );
    }
  }

  /** Gives the receipts that are stale. */
  private async extend(receipts: string[], call: CallOperation): Promise<string[]> {
    try {
      return (await call('extend', { receipts })).stale;
    } catch (error) {
      if (error instanceof RemitError && error.code === 'LEASE_LOST') return receipts;
      throw error;
    }
  }

  /** Running work goes on while its message may still come back here, which is the usual end of a reconnect. */
  private async onStale(lease: Lease): Promise<void> {
    if (lease.state !== 'started') return this.forget(lease);
    if (!lease.onLost) return;
    const { receipt } = lease;
    const { status } = await this.once('getMessage', { ref: lease.message.delivery.ref });
    if (status === 'queued' || lease.receipt !== receipt || lease.state !== 'started') return;
    // It may be on its way to this very instance, so it counts as lost only at the second renewal.
    if (this.suspectedLost.get(lease) === receipt) lease.onLost();
    else this.suspectedLost.set(lease, receipt);
  }
}
