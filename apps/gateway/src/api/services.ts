import { Inject, Injectable } from '@nestjs/common';
import type { NatsConnection } from 'nats';
import { type CallName, type Command, type ServiceCalls, type ServiceHost, serviceOf } from '#domain';
import { EventLog, Host } from '#event-store';
import { type ServiceName, SERVICES } from '#protocol';
import { CommandClient, LocalLeaders, NATS, NATS_LOGIN, NatsConnections, ServiceLogger } from '#service';

/** The gateway's client of each service. */
@Injectable()
export class Services {
  private readonly clients = new Map<ServiceName, CommandClient>();

  constructor(
    @Inject(NATS) nats: NatsConnection,
    @Inject(NATS_LOGIN) login: string,
    @Inject(NatsConnections) connections: NatsConnections,
    @Inject(LocalLeaders) localLeaders: LocalLeaders,
    @Inject(EventLog) log: EventLog,
    @Inject(ServiceLogger) logger: ServiceLogger,
    @Inject(Host) host: ServiceHost,
  ) {
    const options = { nats, login, connections, localLeaders, log, logger };
    for (const name of SERVICES) this.clients.set(name, new CommandClient(name, options));
    host.onBatch((batch) => this.clients.get(batch.service as ServiceName)?.observe(batch));
  }

  get(name: ServiceName): CommandClient {
    return this.clients.get(name) as CommandClient;
  }

  /** Throws the service's refusal. `waitMs` is how long it may take on purpose. */
  ask<Name extends CallName>(
    name: Name,
    command: ServiceCalls[Name]['command'],
    waitMs?: number,
  ): Promise<ServiceCalls[Name]['reply']> {
    return this.get(serviceOf(name)).ask({ ...command, operation: name } as Command, waitMs);
  }

  close(): void {
    for (const client of this.clients.values()) client.close();
  }
}
