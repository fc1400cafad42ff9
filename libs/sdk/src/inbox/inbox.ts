import type { Delivered, Notice } from '#protocol';
import { LIMITS } from '#protocol/limits';
import { isStatusNotice, type PendingReplies } from './pending-replies';
import type { MessageQueues } from './message-queues';
import type { Lease, Leases } from './leases';
import { RecentSet } from './recent-set';
import type { Worker } from '../tasks/worker';

/** The delay keeps a socket that is closing from getting the mail again. */
export const GIVE_BACK = { unhandled: true, delay_ms: 250 } as const;

const FIRST_OFFER_MS = 1000;
const MAX_OFFER_MS = 30_000;

const isRework = (message: Delivered): boolean =>
  message.type === 'notice' &&
  message.event === 'contract.resumed' &&
  message.waited_in === 'NEEDS_VERIFICATION';

/** About a handler's own contract, which the handler reads from the bus when it matters. */
const isOwnContractNotice = (message: Delivered): boolean =>
  message.type === 'notice' && /^(contract\.(resumed|verified)|approval\.\w+)$/.test(message.event);

/** The task that a message is an instruction for. */
export const instructedTask = (message: Delivered): string | undefined =>
  message.type === 'message' ? message.task_id : undefined;

/** Sends each delivery to whoever wants it. Mail that nobody here wants is never acked. */
export class Inbox {
  worker?: Worker;
  messageQueues?: MessageQueues;
  /** Held so that its sender's later mail still flows, and offered to other instances now and then. */
  private unwanted: Lease[] = [];
  private unwantedMs = 0;
  private offerAfterMs = FIRST_OFFER_MS;
  /** The refs that have been offered once. */
  private readonly offered = new RecentSet(2 * LIMITS.receipts);

  constructor(
    private readonly leases: Leases,
    private readonly pending: PendingReplies,
    private readonly stopListening: () => void,
  ) {}

  receive(messages: Delivered[]): void {
    for (const message of messages) {
      const lease = this.leases.admit(message);
      if (lease) this.route(lease);
    }
  }

  /** Routes the unwanted mail again. */
  routeUnwanted(): void {
    for (const lease of this.unwanted.splice(0)) if (lease.state === 'waiting') this.route(lease);
  }

  tick(elapsedMs: number): void {
    // A wait may have begun since.
    this.routeUnwanted();
    if (this.unwanted.length === 0 || this.leases.terms.autoAck) return;
    if (!this.wantsMail()) {
      void this.leases.nack(this.unwanted, GIVE_BACK).then(() => this.wantsMail() || this.stopListening());
    } else if ((this.unwantedMs += elapsedMs) >= this.offerAfterMs || this.holdsUpOthers()) {
      this.unwantedMs = 0;
      this.offerAfterMs = Math.min(MAX_OFFER_MS, this.offerAfterMs * 2);
      this.offer();
    }
  }

  /** Until a message has been given back once, its sender's later tasks go to no other instance. */
  private holdsUpOthers(): boolean {
    return this.unwanted.some(
      ({ message: { delivery } }) => delivery.shared && !this.offered.has(delivery.ref),
    );
  }

  private wantsMail(): boolean {
    return this.worker !== undefined || this.messageQueues !== undefined || !this.pending.isEmpty;
  }

  private route(lease: Lease): void {
    const { message } = lease;
    if (this.pending.claim(message)) return this.leases.ack(lease);
    if (message.type === 'task_delegation') {
      if (this.worker) return this.worker.add(lease, message);
    } else if (message.type === 'task_cancel' && this.worker) {
      this.worker.cancel(message.task_id, message.reason);
      return this.leases.ack(lease);
    } else if (isRework(message) && this.worker) return void this.worker.rework(lease as Lease<Notice>);
    else if (this.takePauseNotice(message)) return this.leases.ack(lease);
    else if (this.messageQueues) return this.messageQueues.add(lease);
    else if (this.isOnRecord(message)) return this.leases.ack(lease);
    this.unwanted.push(lease);
  }

  private takePauseNotice(message: Delivered): boolean {
    if (message.type !== 'notice' || !this.worker) return false;
    if (message.event === 'task.paused') this.worker.pause(message.task_id as string);
    else if (message.event === 'task.unpaused') this.worker.unpause(message.task_id as string);
    else return false;
    return true;
  }

  /** Mail that says nothing more than the task or the contract does, so that none is lost by an ack. */
  private isOnRecord(message: Delivered): boolean {
    if (message.type === 'notice' && isStatusNotice(message)) return true;
    return (
      this.worker !== undefined && (isOwnContractNotice(message) || instructedTask(message) !== undefined)
    );
  }

  /** Gives unwanted mail back. To keep each sender's order, it skips senders with a message being handled here. */
  private offer(): void {
    const unwanted = new Set(this.unwanted);
    const inHand = new Set(
      this.leases
        .all()
        .flatMap((lease) =>
          unwanted.has(lease) || lease.message.type === 'task_delegation' ? [] : lease.message.from,
        ),
    );
    const free = this.unwanted.filter(({ message }) => !inHand.has(message.from));
    for (const { message } of free) this.offered.add(message.delivery.ref);
    void this.leases.nack(free, { unhandled: true, delay_ms: 0 });
  }
}
