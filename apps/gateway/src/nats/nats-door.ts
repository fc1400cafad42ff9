import { Inject, Injectable, type OnModuleDestroy, type OnModuleInit } from '@nestjs/common';
import type { Msg, NatsConnection, Subscription } from 'nats';
import { invalidCodeOf } from '#domain';
import { decodeText, inboxPrefix, LOGINS, type Outcome, SUBJECTS } from '#protocol';
import { headerOf, NatsConnections, ServiceLogger, Settings } from '#service';
import { LARGE_ANSWER_BYTES } from '../api/identity-limits';
import { Api } from '../api/api';
import { bodyText } from '../api/raw-json';
import type { Session } from '../auth/sessions';

export const DOOR = 'nats';
export const QUEUE = 'gateway';

/** Serves `remit.api.<id>.<operation>`. NATS lets only that identity publish there, so the subject says who calls. */
@Injectable()
export class NatsDoor implements OnModuleInit, OnModuleDestroy {
  private nats?: NatsConnection;
  private subscription?: Subscription;
  private readonly working = new Set<Promise<void>>();

  constructor(
    @Inject(ServiceLogger) private readonly logger: ServiceLogger,
    @Inject(Settings) private readonly settings: Settings,
    @Inject(NatsConnections) private readonly connections: NatsConnections,
    @Inject(Api) private readonly api: Api,
  ) {}

  async onModuleInit(): Promise<void> {
    if (!this.settings.natsIssuerKey) return;
    this.nats = await this.connections.connect(LOGINS.gatewayAgents);
    this.subscription = this.nats.subscribe(SUBJECTS.api('*', '*'), {
      queue: QUEUE,
      callback: (error, message) => {
        if (error) return;
        const work = this.serve(message)
          .catch((err: unknown) => this.logger.warn({ err }, 'a NATS request was not answered'))
          .finally(() => this.working.delete(work));
        this.working.add(work);
      },
    });
    await this.nats.flush();
  }

  async onModuleDestroy(): Promise<void> {
    if (this.connections.isConnected(this.nats))
      await this.subscription
        ?.drain()
        .catch((err: unknown) => this.logger.warn({ err }, 'the last NATS requests were not taken'));
    await Promise.all(this.working);
    await this.connections.disconnect(this.nats);
  }

  private async serve(message: Msg): Promise<void> {
    const [, , agent = '', operation = ''] = message.subject.split('.');
    const session: Session = { door: DOOR, agent };
    // Permissions do not cover reply subjects, so an agent can aim another's answer, or a PubAck, at this
    // subject. Such a message has no reply subject in the caller's own inbox.
    if (!message.reply?.startsWith(`${inboxPrefix(agent)}.`)) return;

    let outcome: Outcome;
    try {
      outcome = await this.api.call(session, {
        operation,
        text: decodeText(message.data, invalidCodeOf(operation)),
        signature: headerOf(message.headers, 'Remit-Signature'),
        idempotencyKey: headerOf(message.headers, 'Idempotency-Key'),
        traceparent: headerOf(message.headers, 'traceparent'),
      });
    } catch (cause) {
      outcome = { error: await this.api.refuse(session, operation, cause) };
    }
    const answer = bodyText(outcome);
    message.respond(answer);
    if (answer.length < LARGE_ANSWER_BYTES) return;
    // It is unread until NATS has it, which takes a round trip to learn.
    const taken = this.api.limits.unread.hold(agent, answer.length);
    void this.nats?.flush().then(taken, taken);
  }
}
