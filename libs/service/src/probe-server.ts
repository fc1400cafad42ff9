import { once } from 'node:events';
import { createServer, type RequestListener, type Server, type ServerResponse } from 'node:http';
import { type AddressInfo, isIPv6 } from 'node:net';
import type { Logger } from '#util';
import { toRemitError } from '#event-store';
import { unavailable } from '#protocol';
import type { Metrics } from './metrics';
import type { ProcessControl } from './process-control';

/** A slow client cannot hold a socket open. An idle one is kept for longer than load balancers keep theirs. */
const TIMEOUTS = {
  headersTimeout: 10_000,
  requestTimeout: 300_000,
  keepAliveTimeout: 72_000,
  connectionsCheckingInterval: 1000,
};
/**
 * After a restart every agent connects at once, and one that finds the queue full waits seconds to try again.
 * Node's default is 511. The system lowers this to its own limit.
 */
const LISTEN_BACKLOG = 65_535;
const PROBE_PATH = /^\/(healthz|readyz|metrics)(?:\?|$)/;

function sendJson(response: ServerResponse, status: number, body: object): void {
  response.writeHead(status, { 'content-type': 'application/json; charset=utf-8' }).end(JSON.stringify(body));
}

/** The process's HTTP port. It listens before Nest starts, so that probes are answered during a replay. */
export class ProbeServer {
  /** Takes every request that is not a probe. */
  next: RequestListener = (_request, response) =>
    sendJson(response.setHeader('retry-after', 1), 503, {
      error: unavailable('No gateway is running on this port yet.'),
    });

  readonly server: Server = createServer(TIMEOUTS, (request, response) => {
    const probe = ['GET', 'HEAD'].includes(request.method ?? '') && PROBE_PATH.exec(request.url ?? '')?.[1];
    if (!probe) return this.next(request, response);
    // Healthy for as long as the process answers, so that an outage of NATS restarts nothing.
    if (probe === 'healthz') return sendJson(response, 200, { status: 'ok' });
    if (probe === 'readyz') return this.sendReadiness(response);
    this.metrics.page(request.headers.authorization).then(
      (page) => response.setHeader('content-type', this.metrics.contentType).end(page),
      (error: unknown) => sendJson(response, 500, { error: toRemitError(error, this.logger) }),
    );
  });

  constructor(
    private readonly control: ProcessControl,
    private readonly metrics: Metrics,
    private readonly logger: Logger,
  ) {}

  /** Returns its URL. */
  async listen(port: number, host: string): Promise<string> {
    await once(this.server.listen(port, host, LISTEN_BACKLOG), 'listening');
    const bound = this.server.address() as AddressInfo;
    return `http://${isIPv6(bound.address) ? `[${bound.address}]` : bound.address}:${bound.port}`;
  }

  /** A follower is ready too, or a rolling update would wait for ever. */
  private sendReadiness(response: ServerResponse): void {
    const reasons = this.control.readiness.map((check) => check()).filter(Boolean);
    if (reasons.length > 0) sendJson(response, 503, { status: 'not ready', reasons });
    else sendJson(response, 200, { status: 'ready' });
  }
}
