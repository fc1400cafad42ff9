import type { WebSocket } from 'ws';
import { type Caller, type Poll, SOCKET_POLL_SECONDS } from '#domain';
import { type Logger, pause, randomText } from '#util';
import { RemitError, type SubscribeFrame } from '#protocol';
import { bundles } from '#service/wire';
import type { Mailbox } from '../handlers/mailbox';

const DEFAULT_WINDOW = 256;
const MESSAGES_PER_POLL = 256;
/** Back-pressure: a client this far behind in reading gets no more mail until it has caught up. */
const MAX_BUFFERED_BYTES = 1024 * 1024;
const STALLED_POLL_SECONDS = 0.1;
const RETRY_MS = 100;

/** Keeps one poll at the router for a socket, and pushes down the socket whatever it brings. */
export class Feed {
  private readonly poller = randomText(9, 'base64url');
  private readonly since = performance.timeOrigin + performance.now();
  private stopped = false;

  constructor(
    private readonly socket: WebSocket,
    private readonly mailbox: Mailbox,
    private readonly logger: Logger,
    private readonly subscription: SubscribeFrame & { instance: string },
  ) {}

  /** Resolves when stopped. Throws LEASE_LOST if a newer socket took the instance, and whatever `caller` throws. */
  async run(caller: () => Promise<Caller>): Promise<void> {
    const { socket, poller, since } = this;
    const { instance, window = DEFAULT_WINDOW, proof = false } = this.subscription;
    // After a failed poll the socket may lack something that it holds, and must get that before any later mail.
    let current = false;
    for (let serial = 1; !this.stopped; serial++) {
      const polling = await caller();
      if (this.stopped) return;
      const stalled: boolean = current && socket.bufferedAmount > MAX_BUFFERED_BYTES;
      const poll: Poll = {
        instance,
        poller,
        max: stalled ? 0 : MESSAGES_PER_POLL,
        max_tasks: this.subscription.max_tasks,
        // Spread out, so that sockets that connected together do not poll together.
        wait: stalled ? STALLED_POLL_SECONDS : SOCKET_POLL_SECONDS * (0.75 + Math.random() / 4),
        socket: { since, serial, window, current },
      };
      try {
        this.push(await this.mailbox.poll(polling, poll, proof));
        current = true;
      } catch (error) {
        if (error instanceof RemitError && error.code === 'LEASE_LOST') throw error;
        if (!this.stopped) this.logger.warn({ err: error }, "a socket's mail cannot be fetched");
        current = false;
        await pause(RETRY_MS * (1 + Math.random()));
      }
    }
  }

  /** Ends the poll that is waiting, so that the next one states the new capacity. */
  setCapacity(caller: Caller, maxTasks: number | undefined): void {
    if (maxTasks === undefined || maxTasks === this.subscription.max_tasks) return;
    this.subscription.max_tasks = maxTasks;
    void this.hangUp(caller);
  }

  stop(): void {
    this.stopped = true;
  }

  /** Without `release`, the instance keeps what it holds for a few seconds, in which it may come back. */
  hangUp(caller: Caller, release?: { countsAsAttempt: boolean }): Promise<void> {
    return this.mailbox.hangUp(caller, {
      instance: this.subscription.instance,
      poller: this.poller,
      socket: release,
    });
  }

  private push(messages: string[]): void {
    if (messages.length === 0 || this.stopped) return;
    if (!this.subscription.batch) for (const message of messages) this.socket.send(message);
    else
      for (const [, list] of bundles(messages, String))
        this.socket.send(`{"type":"messages","messages":${list}}`);
  }
}
