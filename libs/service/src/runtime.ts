import { setMaxListeners } from 'node:events';
import type { Redis } from 'ioredis';
import { Events, type KV, type NatsConnection, type ObjectStore } from 'nats';
import { EventLog, repeat, REQUEST_TIMEOUT_MS } from '#event-store';
import { BUCKETS, LOGINS, type ServiceName } from '#protocol';
import { connectNats, connectRedis, insist } from './connections';
import type { ServiceLogger } from './logger';
import type { Metrics } from './metrics';
import type { Settings } from './settings';
import type { Receiver } from './wire';

/** Longer than most NATS elections, during which no node is any better and one may be much worse. */
const STRANDED_MS = 7000;
const STRANDED_CHECK_MS = 500;

/** What the services in one process share. */
export class Runtime {
  nats!: NatsConnection;
  redis!: Redis;
  log!: EventLog;
  leases!: KV;
  snapshots!: ObjectStore;
  /** The services that lead in this process, which the gateway calls without going through NATS. */
  readonly localLeaders = new Map<ServiceName, Receiver>();
  /** Each names a reason not to take traffic, or nothing. */
  readonly readiness: (() => string | undefined)[] = [];

  private readonly connected = new Set<NatsConnection | undefined>();
  private readonly stopping = new AbortController();
  /** Aborts when the process begins to stop. */
  readonly signal: AbortSignal = this.stopping.signal;

  constructor(
    readonly settings: Settings,
    readonly logger: ServiceLogger,
    readonly metrics: Metrics,
    readonly services: readonly ServiceName[],
  ) {
    setMaxListeners(0, this.signal);
  }

  get login(): string {
    return LOGINS.service(this.services.length === 1 ? (this.services[0] as ServiceName) : 'all');
  }

  async open(): Promise<void> {
    const { settings, logger } = this;
    const { replicas, logMaxBytes: maxBytes } = settings;
    this.redis = connectRedis(settings, logger);
    this.nats = await this.connect(this.login);
    const { views } = this.nats.jetstream({ timeout: REQUEST_TIMEOUT_MS });
    this.leases = await this.insist('JetStream', () =>
      views.kv(BUCKETS.leases, { replicas, allow_direct: false }),
    );
    this.snapshots = await this.objectStore(BUCKETS.snapshots);
    const onFatal = (error: unknown): void => this.fail(error);
    this.log = await this.insist('the log', () =>
      EventLog.open(this.nats, { replicas, maxBytes, logger, onFatal }),
    );
    if (replicas > 1) this.leaveWhenStranded();
  }

  /** A NATS node that is cut off from the others still answers pings, so the client would stay with it. */
  private leaveWhenStranded(): void {
    let stay = { node: this.nats.info?.server_id, since: performance.now() };
    const check = async (): Promise<void> => {
      const node = this.nats.info?.server_id;
      if (node !== stay.node) stay = { node, since: performance.now() };
      if (performance.now() - Math.max(this.log.reachedAt, stay.since) < STRANDED_MS) return;
      stay.since = performance.now();
      for (const nats of [...this.connected]) if (nats?.info?.server_id === node) await nats?.reconnect();
    };
    void repeat(STRANDED_CHECK_MS, this.signal, check, (err) =>
      this.logger.warn({ err }, 'cannot change NATS node'),
    );
  }

  objectStore(bucket: string): Promise<ObjectStore> {
    // The client reads `replicas`, but also copies each enumerable option into a request that must not have it.
    const options = Object.defineProperty({}, 'replicas', { value: this.settings.replicas });
    const { views } = this.nats.jetstream({ timeout: REQUEST_TIMEOUT_MS });
    return this.insist('JetStream', () => views.os(bucket, options));
  }

  /** A NATS connection under one of this process's logins. */
  async connect(login: string): Promise<NatsConnection> {
    const nats = await this.insist(`NATS, as ${login}`, () => connectNats(this.settings, login));
    this.connected.add(nats);
    this.readiness.push(() => (this.connected.has(nats) ? undefined : `NATS is not connected as ${login}`));
    void (async () => {
      for await (const { type, data } of nats.status()) {
        if (type === Events.Disconnect) this.connected.delete(nats);
        if (type === Events.Reconnect) this.connected.add(nats);
        if (['disconnect', 'reconnect', 'error'].includes(type))
          this.logger.warn({ login, data }, `NATS ${type}`);
      }
    })();
    void nats.closed().then((error) => error && this.fail(error));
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

  insist<Result>(what: string, attempt: () => Promise<Result>): Promise<Result> {
    return insist(what, attempt, this.logger, this.signal);
  }

  /** Going on could give wrong answers. A restart loses nothing. */
  fail(error: unknown): void {
    if (this.signal.aborted) return;
    this.logger.fatal({ err: error }, 'stopping');
    process.exit(1);
  }

  beginStopping(): void {
    this.stopping.abort();
  }

  async close(): Promise<void> {
    this.log?.close();
    this.redis?.disconnect();
    await this.disconnect(this.nats);
  }
}
