import type { Delivered } from '#protocol';
import type { Lease, Leases } from './leases';

/** The message is acked when it returns. If it throws, the message comes again, ahead of its sender's later ones. */
export type MessageHandler = (message: Delivered) => unknown;

/** Runs the message handler: one at a time for each sender, and senders side by side. */
export class MessageQueues {
  private readonly queues = new Map<string, Lease[]>();
  private readonly running = new Set<Promise<void>>();
  /** Senders whose later messages went back to the bus with one that failed. Copies of those may still turn up. */
  private readonly redelivering = new Set<string>();
  private stopped = false;

  constructor(
    private readonly handler: MessageHandler,
    private readonly leases: Leases,
    private readonly onError: (error: unknown) => void,
  ) {}

  add(lease: Lease): void {
    const { from } = lease.message;
    const queue = this.queues.get(from);
    if (queue) return void queue.push(lease);
    const started = [lease];
    this.queues.set(from, started);
    const run: Promise<void> = this.run(from, started).then(() => void this.running.delete(run));
    this.running.add(run);
  }

  /** Starts no more, and resolves when the handlers that are running have returned. */
  async stop(): Promise<void> {
    this.stopped = true;
    await Promise.all(this.running);
  }

  private async run(sender: string, queue: Lease[]): Promise<void> {
    for (let lease = queue.shift(); lease; lease = queue.shift()) {
      if (lease.state === 'waiting' && this.redelivering.has(sender)) await this.confirm(lease);
      if (lease.state !== 'waiting' || this.stopped) continue;
      lease.state = 'started';
      try {
        await this.handler(lease.message);
        this.leases.ack(lease);
      } catch (error) {
        this.onError(error);
        this.redelivering.add(sender);
        await this.leases.nack([lease]);
      }
    }
    this.queues.delete(sender);
  }

  private async confirm(lease: Lease): Promise<void> {
    if (await this.leases.isStillHeld(lease).catch(() => false)) this.redelivering.delete(lease.message.from);
    else this.leases.forget(lease);
  }
}
