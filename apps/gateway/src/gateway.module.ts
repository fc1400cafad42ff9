import { type DynamicModule, type INestApplication, Module } from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import { FastifyAdapter } from '@nestjs/platform-fastify';
import type { FastifyReply } from 'fastify';
import { LIMITS, shorten } from '#protocol';
import {
  CommandServer,
  NEST_OPTIONS,
  type ProbeServer,
  type ServiceDefinition,
  ServiceModule,
} from '#service';
import { DashboardModule } from './dashboard/dashboard.module';
import { directory } from './auth/directory';
import { WaitsModule } from './api/waits.module';
import { HttpModule } from './http/http.module';
import { A2aModule } from './a2a/a2a.module';
import { ArtifactsModule } from './artifacts/artifacts.module';
import { McpModule } from './mcp/mcp.module';
import { NatsModule } from './nats/nats.module';
import { WebSocketModule } from './websocket/websocket.module';

@Module({
  imports: [
    ServiceModule.register('gateway', () => directory),
    WaitsModule,
    HttpModule,
    WebSocketModule,
    NatsModule,
    ArtifactsModule,
    A2aModule,
    McpModule,
    DashboardModule,
  ],
})
export class GatewayModule {}

/** A hybrid application: it serves HTTP on the process's port, and takes commands like any service. */
async function start(root: DynamicModule, port: ProbeServer): Promise<INestApplication> {
  const http = new FastifyAdapter({
    serverFactory: () => port.server,
    bodyLimit: LIMITS.bodyBytes,
    // `Api` refuses instead, with a code that clients retry on.
    return503OnClosing: false,
    // An id of 200 characters, each percent-encoded.
    routerOptions: { maxParamLength: 2400 },
    frameworkErrors: ({ message }: Error, _request: unknown, reply: FastifyReply) =>
      void reply.code(400).send({ error: { code: 'INVALID_REQUEST', message: `${shorten(message, 300)}.` } }),
  });
  const app = await NestFactory.create(root, http, { ...NEST_OPTIONS, bodyParser: false });
  app.connectMicroservice({ strategy: app.get(CommandServer) });
  await app.startAllMicroservices();
  await app.init();
  const fastify = http.getInstance();
  await fastify.ready();
  port.next = (request, response) => fastify.routing(request, response);
  return app;
}

export const service: ServiceDefinition = { name: 'gateway', module: GatewayModule, start };
