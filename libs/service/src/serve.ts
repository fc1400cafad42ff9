import 'reflect-metadata';
import {
  type DynamicModule,
  type INestApplicationContext,
  type InjectionToken,
  Module,
  type Type,
} from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import pino from 'pino';
import { EventLog } from '#event-store';
import { EVENT_VERSION } from '#event-store/formats/versions';
import { LOGINS, type ServiceName } from '#protocol';
import { VERSION } from '#protocol/version';
import { CommandServer, LocalLeaders } from './command-server';
import { runUntilStopped } from './lifetime';
import { ServiceLogger } from './logger';
import { Metrics } from './metrics';
import { NatsConnections } from './nats-connections';
import { ProbeServer } from './probe-server';
import { ProcessControl } from './process-control';
import { openResources } from './resources';
import { watchServers } from './server-metrics';
import { loadSettings, Settings, SettingsError } from './settings';
import { NATS, NATS_LOGIN, STORES } from './tokens';

export interface ServiceDefinition {
  name: ServiceName;
  module: Type;
  /** Throws a SettingsError if a setting that this service needs is missing. */
  checkSettings?: (settings: Settings) => void;
  /** Starts the Nest application. Default: a microservice that only takes commands. */
  start?: (root: DynamicModule, port: ProbeServer) => Promise<INestApplicationContext>;
}

export interface RunningProcess {
  url: string;
  /** Resolves once every service has caught up with the log and its doors are open. */
  ready(): Promise<void>;
  close(): Promise<void>;
}

const GATEWAY_PORT = 8080;
export const NEST_OPTIONS = { logger: false, abortOnError: false } as const;

/** The root of each service's application. It offers what the process shares to all the modules below. */
@Module({})
class ProcessModule {
  static register(module: Type, values: [token: InjectionToken, value: unknown][]): DynamicModule {
    const providers = values.map(([provide, useValue]) => ({ provide, useValue }));
    return { module: ProcessModule, global: true, imports: [module], providers, exports: providers };
  }
}

async function startMicroservice(root: DynamicModule): Promise<INestApplicationContext> {
  const transport = { inject: [CommandServer], useFactory: (strategy: CommandServer) => ({ strategy }) };
  const app = await NestFactory.createMicroservice(root, { ...NEST_OPTIONS, ...transport });
  await app.listen();
  return app;
}

/** Runs some services in this process, each as a Nest application of its own. It resolves once it answers probes. */
export async function serve(
  definitions: ServiceDefinition[],
  settings: Settings,
  logFile?: string,
): Promise<RunningProcess> {
  for (const { checkSettings } of definitions) checkSettings?.(settings);
  const names = definitions.map(({ name }) => name);
  const hasGateway = names.includes('gateway');
  const metrics = new Metrics();
  metrics.gauge(
    'remit_build_info',
    'Always 1. Its labels say what this process runs.',
    ['version', 'format', 'node'],
    (set) => set(1, { version: VERSION, format: String(EVENT_VERSION), node: process.versions.node }),
  );
  // Until the gateway can check a token, no one may see agents' names on its port.
  if (hasGateway) metrics.mayNameAgents = () => false;
  const output = pino.destination({ dest: logFile ?? process.stdout.fd, sync: true, mode: 0o600 });
  const logger = ServiceLogger.create(settings.logLevel, metrics, output);
  const control = new ProcessControl(logger);
  let phase: string | undefined = 'starting';
  control.readiness.push(() => phase);
  const port = new ProbeServer(control, metrics, logger);
  if (!hasGateway) port.next = (_request, response) => response.writeHead(404).end();
  const url = await port.listen(settings.port ?? (hasGateway ? GATEWAY_PORT : 0), settings.host);

  const opened: { close(): Promise<void> }[] = [];
  const starting = (async () => {
    const login = LOGINS.service(names.length === 1 ? (names[0] as ServiceName) : 'all');
    const resources = await openResources(login, settings, logger, control);
    opened.push(resources);
    watchServers(resources.stores, metrics, logger, control.signal);
    const localLeaders = new LocalLeaders();
    // The gateway is last to start and first to stop, so that what it has taken in can still be answered.
    const ordered = definitions.toSorted(
      (a, b) => Number(a.name === 'gateway') - Number(b.name === 'gateway'),
    );
    for (const { name, module, start = startMicroservice } of ordered) {
      const root = ProcessModule.register(module, [
        [Settings, settings],
        [ServiceLogger, logger.child({ service: name })],
        [Metrics, metrics],
        [ProcessControl, control],
        [NatsConnections, resources.connections],
        [NATS, resources.nats],
        [NATS_LOGIN, login],
        [STORES, resources.stores],
        [EventLog, resources.stores.log],
        [LocalLeaders, localLeaders],
      ]);
      opened.push(await start(root, port));
    }
    phase = undefined;
    logger.info({ services: names, url }, 'ready');
  })();
  starting.catch((error: unknown) => control.fail(error));

  const close = async (): Promise<void> => {
    control.beginStopping();
    await Promise.allSettled([starting]);
    phase = 'stopping';
    for (const each of opened.toReversed()) await each.close();
    port.server.close().closeAllConnections();
  };
  let closing: Promise<void> | undefined;
  return { url, ready: () => starting, close: () => (closing ??= close()) };
}

/** Runs a service with the environment's settings until a stop signal. A bad setting gives exit code 2. */
export async function bootstrap(definition: ServiceDefinition): Promise<void> {
  try {
    await runUntilStopped(async (lifetime) => {
      const running = await serve([definition], loadSettings(process.env));
      lifetime.onStop(() => running.close());
    });
  } catch (error) {
    if (!(error instanceof SettingsError)) throw error;
    console.error(error.message);
    process.exitCode = 2;
  }
}
