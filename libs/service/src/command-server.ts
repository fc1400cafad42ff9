import { Inject, Injectable } from '@nestjs/common';
import { type CustomTransportStrategy, type MessageHandler, Server } from '@nestjs/microservices';
import type { Msg, NatsConnection } from 'nats';
import type { Observable } from 'rxjs';
import type { Leader, ServiceHost, WithIdentities } from '#domain';
import { collectPerTick } from '#util';
import { Host } from '#event-store';
import { parseJson, type ServiceName, stringifyJson, SUBJECTS, unavailable } from '#protocol';
import { NATS } from './tokens';
import { type Answer, bundles, type Receiver, type Replies, type Request, type PendingCheck } from './wire';

/** The services that lead in this process, which the gateway calls without going through NATS. */
export class LocalLeaders extends Map<ServiceName, Receiver> {}

/** The Nest transport strategy by which a service takes commands. A pattern is a service's name. */
@Injectable()
export class CommandServer extends Server implements CustomTransportStrategy {
  /** The requests that have yet to be answered, by their client's inbox. */
  private readonly inProgress = new Map<string, Set<number>>();

  constructor(
    @Inject(NATS) private readonly nats: NatsConnection,
    @Inject(Host) private readonly host: ServiceHost,
    @Inject(LocalLeaders) private readonly localLeaders: LocalLeaders,
  ) {
    super();
  }

  /** Only a leader subscribes, so a caller learns at once if none leads. */
  listen(ready: () => void): void {
    for (const [service, handler] of this.getHandlers())
      this.host.onElected((leader) =>
        this.subscribe(service as ServiceName, handler as MessageHandler<Request[], unknown, Answer>, leader),
      );
    ready();
  }

  /** A subscription ends with its leader's term. */
  close(): void {}

  on(): never {
    throw new Error('The command transport emits no events.');
  }

  unwrap<Connection>(): Connection {
    return this.nats as Connection;
  }

  private subscribe(
    service: ServiceName,
    handler: MessageHandler<Request[], unknown, Answer>,
    { epoch, signal, logger }: Leader<WithIdentities>,
  ): void {
    const report = (err: unknown): void => logger.error({ err }, 'cannot take commands');
    const receive: Receiver = (requests, replies) => {
      const observer = { next: (answer: Answer) => replies.send(answer), error: report };
      handler(requests).then((answers) => (answers as Observable<Answer>).subscribe(observer), report);
    };
    const subscription = this.nats.subscribe(SUBJECTS.commands(service, epoch), {
      callback: (error, message) => (error ? report(error) : this.take(message, receive)),
    });
    this.localLeaders.set(service, receive);
    signal.addEventListener('abort', () => {
      this.localLeaders.delete(service);
      // Requests still in flight are answered with "not the leader", so their senders need not wait for a
      // timeout.
      subscription.drain().catch((err: unknown) => logger.warn({ err }, 'commands were not turned back'));
    });
  }

  private take(message: Msg, receive: Receiver): void {
    const asked = parseJson(message.string()) as Request[] | PendingCheck;
    const { reply = '' } = message;
    const client = reply.slice(0, reply.lastIndexOf('.'));
    const ids = this.inProgress.get(client) ?? new Set();
    const replies = this.repliesTo(message, client);
    if (!Array.isArray(asked)) {
      for (const id of asked.awaited) if (!ids.has(id)) replies.send([id, []]);
      return;
    }
    // A request that comes twice is served once, or the copy's answer could settle it in place of the real one.
    const fresh = asked.filter(([id]) => !ids.has(id));
    for (const [id] of fresh) ids.add(id);
    this.inProgress.set(client, ids);
    receive(fresh, replies);
  }

  private repliesTo(message: Msg, client: string): Replies {
    const limit = this.nats.info?.max_payload ?? Infinity;
    const encode = (answer: Answer): string => {
      const text = stringifyJson(answer);
      if (text.length < limit / 4 || Buffer.byteLength(text) < limit - 2) return text;
      const error = unavailable('The answer is larger than NATS may carry. Ask for a smaller page.');
      const [id, outcomes] = answer;
      return stringifyJson([id, outcomes?.map(() => ({ error }))]);
    };
    const send = collectPerTick<Answer>(
      (answers) => {
        const ids = this.inProgress.get(client);
        for (const [id] of answers) ids?.delete(id);
        if (ids?.size === 0) this.inProgress.delete(client);
        if (this.nats.isClosed()) return;
        for (const [, text] of bundles(answers, encode)) message.respond(text);
      },
      (run) => process.nextTick(run),
    );
    return { send };
  }
}
