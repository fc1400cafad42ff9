import { Inject, Injectable } from '@nestjs/common';
import type { NatsConnection } from 'nats';
import { firstValueFrom } from 'rxjs';
import type { MaintenanceCalls, ServiceHost } from '#domain';
import { EventLog, Host } from '#event-store';
import { type ServiceName, SERVICES } from '#protocol';
import { CommandClient, type CommandClientOptions } from './command-client';
import { LocalLeaders } from './command-server';
import { ServiceLogger } from './logger';
import { NatsConnections } from './nats-connections';
import { NATS, NATS_LOGIN } from './tokens';

/** A service may take long on purpose. One that has died is noticed within a second all the same. */
const WAIT_MS = 60 * 60_000;

/** Calls the leader of every service. The calls are rare, so it keeps no client between them. */
@Injectable()
export class EveryService {
  private readonly options: CommandClientOptions;
  private readonly clients = new Map<CommandClient, ServiceName>();

  constructor(
    @Inject(NATS) nats: NatsConnection,
    @Inject(NATS_LOGIN) login: string,
    @Inject(NatsConnections) connections: NatsConnections,
    @Inject(LocalLeaders) localLeaders: LocalLeaders,
    @Inject(EventLog) log: EventLog,
    @Inject(ServiceLogger) logger: ServiceLogger,
    @Inject(Host) host: ServiceHost,
  ) {
    this.options = { nats, login, connections, localLeaders, log, logger };
    host.onBatch((batch) => {
      for (const [client, service] of this.clients) if (service === batch.service) client.observe(batch);
    });
  }

  /** Waits for all to answer, and then throws the first failure. */
  async ask<Name extends keyof MaintenanceCalls, Reply>(
    name: Name,
    input: MaintenanceCalls[Name],
  ): Promise<Reply[]> {
    const answers = SERVICES.map((service) => this.askOne<Reply>(service, name, input));
    await Promise.allSettled(answers);
    return Promise.all(answers);
  }

  async askOne<Reply>(service: ServiceName, name: string, input: object): Promise<Reply> {
    const client = new CommandClient(service, this.options);
    this.clients.set(client, service);
    try {
      return await firstValueFrom(client.send<Reply>(name, { command: { input }, waitMs: WAIT_MS }));
    } finally {
      this.clients.delete(client);
      client.close();
    }
  }
}
