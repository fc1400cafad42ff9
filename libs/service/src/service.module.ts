import {
  Controller,
  type DynamicModule,
  Inject,
  Module,
  type OnApplicationShutdown,
  type Type,
} from '@nestjs/common';
import { MessagePattern } from '@nestjs/microservices';
import { Observable } from 'rxjs';
import type { ServiceHost, WithIdentities } from '#domain';
import { EventLog, Host, UnknownFormatError } from '#event-store';
import { BaseVersionError } from '#event-store/state/base';
import type { ServiceName } from '#protocol';
import { CommandServer } from './command-server';
import { CommandDispatcher } from './command-dispatcher';
import { ServiceLogger } from './logger';
import { afterErasure, maintenanceHandlers } from './maintenance-handlers';
import { ProcessControl } from './process-control';
import type { Stores } from './resources';
import { ruleSettingsOf, Settings } from './settings';
import type { ServiceSpec } from './spec';
import { SPEC, STORES } from './tokens';
import { ServiceMetrics } from './service-metrics';
import type { Answer, Request } from './wire';

type Spec = ServiceSpec<WithIdentities>;

/** Resolves once the state has caught up with the log, so nothing that injects the host sees it before. */
function startHost(
  { decider }: Spec,
  settings: Settings,
  stores: Stores,
  logger: ServiceLogger,
  control: ProcessControl,
): Promise<ServiceHost> {
  const { leaseMs, snapshotBytes, historyDir, redisBytes } = settings;
  return control.retryUntilReady(`the log to replay into ${decider.service}`, () =>
    Host.start({
      ...stores,
      decider,
      config: ruleSettingsOf(settings),
      leaseMs,
      snapshotBytes,
      historyDir,
      redisBytes,
      logger,
    }).catch((error: unknown) => {
      if (error instanceof UnknownFormatError || error instanceof BaseVersionError) control.fail(error);
      throw error;
    }),
  );
}

function commandsController(service: ServiceName): Type {
  @Controller()
  class CommandsController {
    private dispatcher?: CommandDispatcher<WithIdentities>;

    constructor(
      @Inject(SPEC) spec: Spec,
      @Inject(Host) private readonly host: ServiceHost,
      @Inject(EventLog) log: EventLog,
    ) {
      host.onElected(
        (leader) =>
          (this.dispatcher = new CommandDispatcher(spec, leader, maintenanceHandlers(spec, host, leader))),
      );
      host.onBatch((batch) => afterErasure(batch, host, log));
    }

    /** Each request of a bundle is answered when it is ready, so a slow one holds up no other. */
    @MessagePattern(service)
    receive(requests: Request[]): Observable<Answer> {
      return new Observable((answers) => {
        const dispatcher = this.dispatcher?.leader === this.host.leader ? this.dispatcher : undefined;
        const serving = requests.map(async ([id, commands]) =>
          answers.next(dispatcher ? [id, await dispatcher.serve(commands)] : [id]),
        );
        Promise.all(serving).then(
          () => answers.complete(),
          (error: unknown) => answers.error(error),
        );
      });
    }
  }
  return CommandsController;
}

/** Runs one replica of a decider and takes its commands. Being global, it starts first and stops last. */
@Module({})
export class ServiceModule implements OnApplicationShutdown {
  constructor(@Inject(Host) private readonly host: ServiceHost) {}

  static register<State extends WithIdentities>(
    name: ServiceName,
    specFor: (settings: Settings) => ServiceSpec<State>,
  ): DynamicModule {
    return {
      module: ServiceModule,
      global: true,
      controllers: [commandsController(name)],
      providers: [
        { provide: SPEC, inject: [Settings], useFactory: specFor },
        {
          provide: Host,
          inject: [SPEC, Settings, STORES, ServiceLogger, ProcessControl],
          useFactory: startHost,
        },
        CommandServer,
        ServiceMetrics,
      ],
      exports: [Host],
    };
  }

  onApplicationShutdown(): Promise<void> {
    return this.host.stop();
  }
}
