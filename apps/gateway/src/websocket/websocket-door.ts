import type { IncomingMessage, Server } from 'node:http';
import type { Duplex } from 'node:stream';
import { Inject, Injectable, type OnModuleDestroy, type OnModuleInit } from '@nestjs/common';
import { HttpAdapterHost } from '@nestjs/core';
import { type ServerOptions, type WebSocket, WebSocketServer } from 'ws';
import { LIMITS, WEBSOCKET_PATH } from '#protocol';
import { Metrics, ServiceLogger } from '#service';
import { Api } from '../api/api';
import { Mailbox } from '../handlers/mailbox';
import { Sessions } from '../auth/sessions';
import { Connection } from './connection';

/** A client that has sent nothing, not even a pong, for two of these is disconnected. */
const PING_MS = 15_000;
const CLOSE_TIMEOUT_MS = 2000;

@Injectable()
export class WebSocketDoor implements OnModuleInit, OnModuleDestroy {
  private readonly server = new WebSocketServer({
    noServer: true,
    path: WEBSOCKET_PATH,
    clientTracking: false,
    maxPayload: LIMITS.frameBytes,
    closeTimeout: CLOSE_TIMEOUT_MS,
  } as ServerOptions);
  private readonly connections = new Set<Connection>();
  private open = true;

  constructor(
    @Inject(HttpAdapterHost) private readonly adapter: HttpAdapterHost,
    @Inject(Api) private readonly api: Api,
    @Inject(Sessions) private readonly sessions: Sessions,
    @Inject(Mailbox) private readonly mailbox: Mailbox,
    @Inject(ServiceLogger) private readonly logger: ServiceLogger,
    @Inject(Metrics) metrics: Metrics,
  ) {
    metrics.gauge('remit_websocket_connections', 'Open WebSockets.', [], (set) => set(this.connections.size));
  }

  onModuleInit(): void {
    const http = this.adapter.httpAdapter.getHttpServer() as Server;
    http.on('upgrade', (request: IncomingMessage, stream: Duplex, head: Buffer) => {
      if (this.open)
        this.server.handleUpgrade(request, stream, head, (socket) => this.welcome(socket, request));
      else
        stream
          .on('error', () => undefined)
          .end('HTTP/1.1 503 Service Unavailable\r\nConnection: close\r\n\r\n');
    });
  }

  async onModuleDestroy(): Promise<void> {
    this.open = false;
    await Promise.all([...this.connections].map((connection) => connection.restart()));
  }

  private welcome(socket: WebSocket, request: IncomingMessage): void {
    const origin = { door: 'websocket', address: this.api.addresses.of(request) };
    const connection = new Connection(socket, request.socket, origin, {
      api: this.api,
      sessions: this.sessions,
      mailbox: this.mailbox,
      logger: this.logger,
    });
    this.connections.add(connection);
    let [silentRounds, isTalking] = [0, false];
    socket.on('pong', () => (silentRounds = 0)).on('message', () => ([silentRounds, isTalking] = [0, true]));
    const pinging = setInterval(() => {
      if (silentRounds++ === 2) socket.terminate();
      // With thousands of busy sockets, pings would be a tenth of all frames.
      else if (!isTalking) socket.ping();
      isTalking = false;
    }, PING_MS);
    void connection.ended.then(() => {
      clearInterval(pinging);
      this.connections.delete(connection);
    });
  }
}
