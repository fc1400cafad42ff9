import 'reflect-metadata';
import { type DynamicModule, Module } from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import { FastifyAdapter, type NestFastifyApplication } from '@nestjs/platform-fastify';
import type { FastifyReply } from 'fastify';
import pino from 'pino';
import { LIMITS, shorten } from '#protocol';
import { HealthController } from './health.controller';
import { ServiceLogger } from './logger';
import { Metrics } from './metrics';
import { Runtime } from './runtime';
import { type Lifecycle, partsOf, type ServiceDefinition } from './service.module';
import type { Settings } from './settings';
import { CommandTransport } from './transport';

export interface RunningProcess {
  url: string;
  /** Resolves once every service has caught up with the log and its doors are open. */
  ready(): Promise<void>;
  close(): Promise<void>;
}

const GATEWAY_PORT = 8080;
/** How long a client may take to send a request, so that a slow socket cannot be held open. */
const HEADERS_TIMEOUT_MS = 10_000;
const REQUEST_TIMEOUT_MS = 300_000;

@Module({ controllers: [HealthController] })
class ProcessModule {
  static hosting(
    definitions: ServiceDefinition[],
    runtime: Runtime,
    transport: CommandTransport,
  ): DynamicModule {
    return {
      module: ProcessModule,
      global: true,
      imports: definitions.map(({ module }) => module),
      providers: [
        { provide: Runtime, useValue: runtime },
        { provide: CommandTransport, useValue: transport },
      ],
      exports: [Runtime, CommandTransport],
    };
  }
}

/** Runs some services in this process. It listens at once, so that probes are answered during a replay. */
export async function serve(
  definitions: ServiceDefinition[],
  settings: Settings,
  logFile?: string,
): Promise<RunningProcess> {
  for (const { checkSettings } of definitions) checkSettings?.(settings);
  const names = definitions.map(({ name }) => name);
  const metrics = new Metrics();
  const output = pino.destination({ dest: logFile ?? process.stdout.fd, sync: true, mode: 0o600 });
  const logger = ServiceLogger.create(settings.logLevel, metrics, output);
  const runtime = new Runtime(settings, logger, metrics, names);
  const transport = new CommandTransport(runtime);
  const http = new FastifyAdapter({
    bodyLimit: LIMITS.bodyBytes,
    requestTimeout: REQUEST_TIMEOUT_MS,
    http: { headersTimeout: HEADERS_TIMEOUT_MS, connectionsCheckingInterval: 1000 },
    // An id of 200 characters, each percent-encoded.
    routerOptions: { maxParamLength: 2400 },
    forceCloseConnections: true,
    frameworkErrors: ({ message }: Error, _request: unknown, reply: FastifyReply) =>
      void reply.code(400).send({ error: { code: 'INVALID_REQUEST', message: `${shorten(message, 300)}.` } }),
  });
  const module = ProcessModule.hosting(definitions, runtime, transport);
  const options = { logger: false as const, bodyParser: false, abortOnError: false };
  const app = await NestFactory.create<NestFastifyApplication>(module, http, options);
  app.connectMicroservice({ strategy: transport });
  await app.startAllMicroservices();

  let phase: string | undefined = 'starting';
  runtime.readiness.push(() => phase);
  await app.listen(settings.port ?? (names.includes('gateway') ? GATEWAY_PORT : 0), settings.host);
  const url = await app.getUrl();

  // The gateway is last to start and first to stop, so that what it has taken in can still be answered.
  const order = names.toSorted((a, b) => Number(a === 'gateway') - Number(b === 'gateway'));
  const parts = order.flatMap((name) => app.get<Lifecycle[]>(partsOf(name)));
  const started: Lifecycle[] = [];
  const starting = (async () => {
    await runtime.open();
    for (const part of parts) {
      await part.start();
      started.unshift(part);
    }
    phase = undefined;
    logger.info({ services: names, url }, 'ready');
  })();
  starting.catch((error: unknown) => runtime.fail(error));

  const close = async (): Promise<void> => {
    runtime.beginStopping();
    await starting.catch(() => undefined);
    phase = 'stopping';
    for (const part of started) await part.stop();
    await app.close();
    await runtime.close();
  };
  let closing: Promise<void> | undefined;
  return { url, ready: () => starting, close: () => (closing ??= close()) };
}
