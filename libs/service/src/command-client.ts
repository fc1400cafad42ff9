import { ClientProxy, type ReadPacket, type WritePacket } from '@nestjs/microservices';
import type { Msg, NatsConnection } from 'nats';
import type { Command } from '#domain';
import type { Batch, EventLog } from '#event-store';
import { collectPerTick, type Logger, randomText } from '#util';
import {
  inboxPrefix,
  type Outcome,
  parseJson,
  type ServiceName,
  stringifyJson,
  SUBJECTS,
  unavailable,
  unwrap,
} from '#protocol';
import type { LocalLeaders } from './command-server';
import type { NatsConnections } from './nats-connections';
import { type Answer, bundles, type Replies, type Request, type PendingCheck } from './wire';

interface Pending {
  request: Request;
  resolve: (outcomes: Outcome[]) => void;
  /** When to give up, if no leader has taken it. */
  leaderlessAt: number;
  timeoutAt: number;
  isPoll: boolean;
  /** Which bundle carried it, and to whose term unless that is in this process. Unset while it waits to be sent. */
  sent?: { bundle: number; epoch?: string; at: number };
}

/** Long enough to ride out a takeover. */
const LEADERLESS_MS = 3500;
const ANSWER_MS = 8000;
/** The old leader's last answers may still be on their way when the election is seen. */
const HANDOVER_MS = 100;
const SWEEP_MS = 50;
/** How often the leader is asked whether it still has the requests that it has not answered. */
const PENDING_CHECK_MS = 200;
/** Long polls are many and slow by design, so they are included in only one of this many pending checks. */
const CHECKS_PER_POLL = 5;
const MAX_PENDING = 50_000;

export interface CommandClientOptions {
  nats: NatsConnection;
  login: string;
  connections: NatsConnections;
  localLeaders: LocalLeaders;
  log: EventLog;
  logger: Logger;
}

/** The data of `send`, whose pattern is an operation. `waitMs` is how long the service may take on purpose. */
export type CommandPacket = { command: Omit<Command, 'operation'>; waitMs?: number };

/** Calls one service's leader, wherever it is. It resends a request only if no leader can have received it. */
export class CommandClient extends ClientProxy {
  private readonly pending = new Map<number, Pending>();
  private readonly unsent = new Set<Pending>();
  private readonly inbox: string;
  private readonly replies: Replies = { send: (answer) => this.settle(answer) };
  private readonly enqueue = collectPerTick<Pending>((all) => this.transmit(all));
  private readonly timers: NodeJS.Timeout[];
  private epoch?: string;
  /** The message of the log that `epoch` is from. */
  private sequence = 0;
  private lookingUp = false;
  private pendingChecks = 0;
  private requests = 0;
  private bundles = 0;

  constructor(
    private readonly service: ServiceName,
    private readonly options: CommandClientOptions,
  ) {
    super();
    this.inbox = `${inboxPrefix(options.login)}.${randomText(12, 'hex')}`;
    options.nats.subscribe(`${this.inbox}.*`, {
      callback: (error, message) => error ?? this.onReplies(message),
    });
    this.timers = [
      setInterval(() => this.resend(), SWEEP_MS),
      setInterval(() => this.expire(), 4 * SWEEP_MS),
      setInterval(() => this.checkPending(), PENDING_CHECK_MS),
    ];
    this.lookUpLeader();
  }

  /** It shares the process's connection, which is open already. */
  connect(): Promise<void> {
    return Promise.resolve();
  }

  close(): void {
    this.timers.forEach(clearInterval);
    for (const pending of this.pending.values()) this.fail(pending, 'cannot be reached');
  }

  unwrap<Connection>(): Connection {
    return this.options.nats as Connection;
  }

  /** One caller's commands, to be decided in order. Unlike `send`, it gives an outcome for each. */
  call(commands: Command[], waitMs = 0): Promise<Outcome[]> {
    return new Promise((resolve) => {
      const now = Date.now();
      const pending: Pending = {
        request: [++this.requests, commands],
        resolve,
        leaderlessAt: now + LEADERLESS_MS,
        timeoutAt: now + waitMs + ANSWER_MS,
        isPoll: waitMs > 0,
      };
      if (this.pending.size >= MAX_PENDING) return this.fail(pending, 'is overloaded');
      this.pending.set(this.requests, pending);
      this.enqueue(pending);
    });
  }

  /** One command. It throws the service's refusal. */
  async ask<Reply>(command: Command, waitMs?: number): Promise<Reply> {
    const [outcome] = await this.call([command], waitMs);
    return unwrap(outcome as Outcome<Reply>);
  }

  /** A new term in the log says where to send, and that what went to the old leader will get no answer. */
  observe(batch: Batch): void {
    if (batch.service !== this.service || batch.sequence <= this.sequence) return;
    this.sequence = batch.sequence;
    if (batch.epoch === this.epoch) return;
    this.epoch = batch.epoch;
    for (const pending of this.pending.values()) {
      if (pending.sent?.epoch !== undefined)
        pending.timeoutAt = Math.min(pending.timeoutAt, Date.now() + HANDOVER_MS);
    }
  }

  protected publish(
    { pattern, data }: ReadPacket<CommandPacket>,
    callback: (packet: WritePacket) => void,
  ): () => void {
    this.ask({ ...data.command, operation: pattern as string }, data.waitMs)
      .then((response) => callback({ response: response ?? null, isDisposed: true }))
      .catch((err: unknown) => callback({ err }));
    // A command that was sent cannot be taken back.
    return () => undefined;
  }

  protected dispatchEvent(): never {
    throw new Error('Services learn of events from the log, and take only commands.');
  }

  /** A service that is quiet puts nothing in the log to show who leads it. */
  private lookUpLeader(): void {
    if (this.lookingUp) return;
    this.lookingUp = true;
    void this.options.log.stream
      .lastOf(this.service)
      .then((batch) => batch && this.observe(batch))
      // The next request that waits asks again.
      .catch((err: unknown) => this.options.logger.warn({ err }, 'a leader cannot be looked up'))
      .finally(() => (this.lookingUp = false));
  }

  private transmit(all: Pending[]): void {
    const { localLeaders, nats } = this.options;
    const local = localLeaders.get(this.service);
    if (local) {
      this.markSent(all);
      return local(
        all.map(({ request }) => request),
        this.replies,
      );
    }
    // The client would buffer these and drop them when it reconnects, and no one would know if they were taken.
    const { epoch } = this;
    if (epoch === undefined || !this.options.connections.isConnected(nats)) {
      for (const pending of all) this.unsent.add(pending);
      return;
    }
    for (const [some, text] of bundles(all, ({ request }) => stringifyJson(request))) {
      try {
        nats.publish(SUBJECTS.commands(this.service, epoch), text, {
          reply: `${this.inbox}.${this.markSent(some, epoch)}`,
        });
      } catch (err) {
        this.options.logger.warn({ err }, 'commands were not sent');
        for (const pending of some) this.fail(pending, 'cannot be reached');
      }
    }
  }

  private markSent(some: Pending[], epoch?: string): number {
    const sent = { bundle: ++this.bundles, epoch, at: Date.now() };
    for (const pending of some) pending.sent = sent;
    return sent.bundle;
  }

  private onReplies(message: Msg): void {
    if (message.headers?.code !== 503) {
      for (const answer of parseJson(message.string()) as Answer[]) this.settle(answer);
      return;
    }
    const bundle = Number(message.subject.slice(this.inbox.length + 1));
    for (const [id, { sent }] of this.pending) if (sent?.bundle === bundle) this.settle([id]);
  }

  private settle([id, outcomes]: Answer): void {
    const pending = this.pending.get(id);
    if (!pending) return;
    if (outcomes?.length === 0) {
      if (pending.sent) this.fail(pending, 'lost the request or its answer');
    } else if (outcomes) {
      this.pending.delete(id);
      pending.resolve(outcomes);
    } else {
      pending.sent = undefined;
      this.unsent.add(pending);
    }
  }

  private checkPending(): void {
    const { nats } = this.options;
    const { epoch } = this;
    if (epoch === undefined || !this.options.connections.isConnected(nats) || nats.isClosed()) return;
    const withPolls = ++this.pendingChecks % CHECKS_PER_POLL === 0;
    const before = Date.now() - PENDING_CHECK_MS;
    const roll: PendingCheck = { awaited: [] };
    for (const [id, { sent, isPoll }] of this.pending) {
      if (sent?.epoch === epoch && sent.at < before && (withPolls || !isPoll)) roll.awaited.push(id);
    }
    if (roll.awaited.length > 0)
      nats.publish(SUBJECTS.commands(this.service, epoch), stringifyJson(roll), { reply: `${this.inbox}.0` });
  }

  private resend(): void {
    if (this.unsent.size > 0 && this.epoch === undefined) this.lookUpLeader();
    for (const pending of this.unsent) {
      if (Date.now() < pending.leaderlessAt) this.enqueue(pending);
      else this.fail(pending, 'has no leader');
    }
    this.unsent.clear();
  }

  private expire(): void {
    const now = Date.now();
    for (const pending of this.pending.values()) {
      if (pending.sent && now > pending.timeoutAt) this.fail(pending, 'did not answer in time');
    }
  }

  private fail({ request: [id, commands], resolve }: Pending, problem: string): void {
    this.pending.delete(id);
    const error = unavailable(`The ${this.service} service ${problem}.`).toJSON();
    resolve(commands.map(() => ({ error })));
  }
}
