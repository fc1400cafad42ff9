import { connect, Events, Match, type MsgHdrs, type NatsConnection } from 'nats';
import { type EventLog, Objects, REQUEST_TIMEOUT_MS } from '#event-store';
import { type Logger, repeat } from '#util';
import { inboxPrefix, LOGINS, type ServiceName } from '#protocol';
import { type ProcessControl, RETRY_MS } from './process-control';
import type { Settings } from './settings';

/** Processes spread over the NATS nodes, but each keeps its connections on one, so that all leave a bad one together. */
const SPREAD = Math.random();
/** Longer than most NATS elections, during which no node is any better and one may be much worse. */
const ISOLATED_MS = 7000;
const ISOLATION_CHECK_MS = 500;

/** Connects as one of the services' NATS users, and reconnects for as long as the process lives. */
export function connectNats(settings: Settings, login: string): Promise<NatsConnection> {
  const first = Math.floor(SPREAD * settings.natsUrls.length);
  return connect({
    servers: [...settings.natsUrls.slice(first), ...settings.natsUrls.slice(0, first)],
    noRandomize: true,
    name: login,
    ...(settings.natsPassword && { user: login, pass: settings.natsPassword }),
    ...(settings.natsCa && { tls: { ca: settings.natsCa } }),
    inboxPrefix: inboxPrefix(login),
    maxReconnectAttempts: -1,
    reconnectTimeWait: RETRY_MS,
    ignoreAuthErrorAbort: true,
    timeout: 2000,
    // A server that has stopped, without closing the socket, is left within about three seconds.
    pingInterval: 1000,
    maxPingOut: 2,
    noAsyncTraces: true,
  });
}

/** Whether a process that logs in as `login` has the password of that service's logins. */
export const hasLogin = (login: string, service: ServiceName): boolean =>
  [LOGINS.service('all'), LOGINS.service(service)].includes(login);

/** Lends a connection for one job. */
export async function withLogin<T>(
  settings: Settings,
  login: string,
  use: (nats: NatsConnection) => Promise<T>,
): Promise<T> {
  const nats = await connectNats(settings, login);
  try {
    return await use(nats);
  } finally {
    await nats.close();
  }
}

/** NATS keeps a header's name as its sender spelt it. */
export const headerOf = (headers: MsgHdrs | undefined, name: string): string | undefined =>
  headers?.get(name, Match.IgnoreCase) || undefined;

/** Opens the process's NATS connections, one for each login, and knows which of them are up. */
export class NatsConnections {
  private readonly connected = new Set<NatsConnection | undefined>();

  constructor(
    private readonly settings: Settings,
    private readonly logger: Logger,
    private readonly control: ProcessControl,
  ) {}

  /** A NATS connection under one of this process's logins. */
  async connect(login: string): Promise<NatsConnection> {
    const nats = await this.control.retryUntilReady(`NATS, as ${login}`, () =>
      connectNats(this.settings, login),
    );
    this.connected.add(nats);
    this.control.readiness.push(() =>
      this.connected.has(nats) ? undefined : `NATS is not connected as ${login}`,
    );
    void (async () => {
      for await (const { type, data } of nats.status()) {
        if (type === Events.Disconnect) this.connected.delete(nats);
        if (type === Events.Reconnect) this.connected.add(nats);
        if (['disconnect', 'reconnect', 'error'].includes(type))
          this.logger.warn({ login, data }, `NATS ${type}`);
      }
    })();
    void nats.closed().then((error) => error && this.control.fail(error));
    return nats;
  }

  isConnected(nats: NatsConnection | undefined): boolean {
    return this.connected.has(nats);
  }

  /** Sends what is buffered, if there is anyone to send it to, and closes. */
  async disconnect(nats: NatsConnection | undefined): Promise<void> {
    if (this.isConnected(nats))
      await nats
        ?.flush()
        .catch((err: unknown) => this.logger.warn({ err }, 'the last NATS messages were not sent'));
    await nats?.close();
  }

  /** Makes the bucket if there is none. */
  async objectStore(nats: NatsConnection, bucket: string): Promise<Objects> {
    // The client reads `replicas`, but also copies each enumerable option into a request that must not have it.
    const options = Object.defineProperty({}, 'replicas', { value: this.settings.replicas });
    const { views } = nats.jetstream({ timeout: REQUEST_TIMEOUT_MS });
    await this.control.retryUntilReady('JetStream', () => views.os(bucket, options));
    return new Objects(nats, bucket);
  }

  /** A NATS node that is cut off from the others still answers pings, so the client would stay with it. */
  reconnectWhenIsolated(main: NatsConnection, log: EventLog): void {
    let stay = { node: main.info?.server_id, since: performance.now() };
    const check = async (): Promise<void> => {
      const node = main.info?.server_id;
      if (node !== stay.node) stay = { node, since: performance.now() };
      if (performance.now() - Math.max(log.reachedAt, stay.since) < ISOLATED_MS) return;
      stay.since = performance.now();
      for (const nats of [...this.connected]) if (nats?.info?.server_id === node) await nats?.reconnect();
    };
    void repeat(ISOLATION_CHECK_MS, this.control.signal, check, (err) =>
      this.logger.warn({ err }, 'cannot change NATS node'),
    );
  }
}
