import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import type { JetStreamManager, NatsConnection } from 'nats';
import { type Child, Cluster, eventually, Servers } from '#launcher';
import { SERVICES } from '#protocol/names';
import { STREAMS } from '#protocol';
import { balance } from './balancer';
import { FaultyProxy, portOf } from './faulty-proxy';

const ASK_MS = 2000;
/** So short that the clients decide when the log is trimmed: see `clients/bookmarks.ts`. */
export const RETENTION_MS = 3000;

/** Where it differs from the defaults. */
const SETTINGS = {
  REMIT_RATE_LIMIT: '1000000',
  REMIT_CONTRACT_WRITE_LIMIT: '1000000',
  REMIT_CONTRACT_QUESTION_LIMIT: '1000000',
  // A dead letter may be replayed out of order, so none is wanted.
  REMIT_MAX_ATTEMPTS: '1000',
  REMIT_ACK_TIMEOUT_MS: '5000',
  // A command whose reservation was stored, and never confirmed, holds back every trim for this long.
  REMIT_APPROVAL_USE_MS: '20000',
  // So that restarts begin from snapshots, and faults meet the saving of one.
  REMIT_SNAPSHOT_BYTES: String(2 * 1024 ** 2),
  REMIT_RETENTION_DAYS: String(RETENTION_MS / (24 * 3600_000)),
};

/** Three NATS nodes, Redis and two replicas of each service, with a faulty proxy in every connection. */
export class Testbed {
  readonly cluster: Cluster;
  /** Where clients reach the gateways. */
  loadBalancer!: FaultyProxy;
  /** The clients that are processes of their own. */
  readonly workers: Child[] = [];
  private readonly links: { link: FaultyProxy; ends: string[] }[] = [];
  private readonly closing = new AbortController();

  constructor(readonly storageBytes: number) {
    this.cluster = new Cluster({
      layout: 'separate',
      replicas: 2,
      env: SETTINGS,
      envOf: async (name, servers) => ({
        ...(await this.routeService(name, servers)),
        REMIT_ARCHIVE_DIR: this.archiveDir,
      }),
    });
  }

  async start(): Promise<void> {
    const { cluster, storageBytes } = this;
    cluster.servers = await Servers.create({
      dir: cluster.dir,
      layout: 'separate',
      natsNodes: 3,
      storageBytes,
    });
    mkdirSync(this.archiveDir);
    await this.routeNats(cluster.servers);
    await cluster.servers.start();
    await cluster.run([...SERVICES]);
    this.loadBalancer = await balance(cluster.gatewayUrls, this.closing.signal);
  }

  async stop(): Promise<void> {
    this.closing.abort();
    await Promise.all(this.workers.map((worker) => worker.kill()));
    this.loadBalancer?.close();
    for (const { link } of this.links) link.close();
    await this.cluster.stop();
  }

  get url(): string {
    return `http://${this.loadBalancer.address}`;
  }

  get archiveDir(): string {
    return join(this.cluster.dir, 'archive');
  }

  get natsUrls(): string[] {
    return this.cluster.servers.natsUrls;
  }

  process(name: string): Child {
    return (this.workers.find((worker) => worker.name === name) ?? this.cluster.processes(name)[0]) as Child;
  }

  /** The links between a process and those whose names start with `other`. */
  linksOf(name: string, other: 'nats' | 'redis'): FaultyProxy[] {
    return this.links
      .filter(({ ends }) => ends.includes(name) && ends.some((end) => end !== name && end.startsWith(other)))
      .map(({ link }) => link);
  }

  /** The replica that says it leads, or the first if none does just now. */
  async leaderOf(service: string): Promise<string> {
    const claims = this.cluster.processes(service).map(async ({ name }) => {
      if (!/^remit_leader\{.*\} 1$/m.test(await this.metricsOf(name))) throw new Error(`${name} follows.`);
      return name;
    });
    return Promise.any(claims).catch(() => `${service}-1`);
  }

  /** What policy's leader says of retention: how many records it has removed, and its metrics for what holds it back. */
  async retention(): Promise<{ removed: number; heldBack: string[] }> {
    const metrics = await this.metricsOf(await this.leaderOf('policy'));
    return {
      removed: Number(/^remit_retention_removed_records\S* (\d+)$/m.exec(metrics)?.[1] ?? 0),
      heldBack: metrics.match(/^remit_retention_held_back_seconds.*$/gm) ?? [],
    };
  }

  /** The node that leads a stream. */
  natsLeader(stream: string = STREAMS.events): Promise<string> {
    return this.withJetStream(async ({ streams }) => {
      const leader = (await streams.info(stream)).cluster?.leader;
      if (!leader) throw new Error(`${stream} has no leader.`);
      return leader;
    });
  }

  /** Waits until every process is ready and every replica of every stream is current. */
  async waitUntilHealthy(): Promise<void> {
    await this.cluster.ready();
    await this.withJetStream(async ({ streams }) => {
      for await (const { config, cluster } of streams.list()) {
        if (!cluster?.leader || cluster.replicas?.filter(({ current }) => current).length !== 2)
          throw new Error(`A replica of ${config.name} lags.`);
      }
    });
  }

  /** Tries the nodes in turn until `use` succeeds. */
  async withJetStream<Result>(
    use: (manager: JetStreamManager, nats: NatsConnection) => Promise<Result>,
  ): Promise<Result> {
    let node = 0;
    const { result } = await eventually(() =>
      this.cluster.servers.withNats(node++ % 3, async (nats) => ({
        result: await use(await nats.jetstreamManager({ timeout: ASK_MS, checkAPI: false }), nats),
      })),
    );
    return result;
  }

  private async metricsOf(name: string): Promise<string> {
    const signal = AbortSignal.timeout(ASK_MS);
    return (await fetch(`${this.cluster.urlOf(name)}/metrics`, { signal })).text();
  }

  private async link(from: string, to: string, ports: number[]): Promise<string> {
    const link = await FaultyProxy.open(() => ports);
    this.links.push({ link, ends: [from, to] });
    return link.address;
  }

  private async routeService(name: string, { natsUrls, redisUrl }: Servers): Promise<Record<string, string>> {
    const nats = await Promise.all(natsUrls.map((url, i) => this.link(name, `nats-${i + 1}`, [portOf(url)])));
    return {
      NATS_URL: nats.map((address) => `nats://${address}`).join(),
      REDIS_URL: `redis://${await this.link(name, 'redis', [portOf(redisUrl)])}`,
    };
  }

  private async routeNats({ nats }: Servers): Promise<void> {
    for (const { name } of nats) {
      const file = join(this.cluster.dir, name, 'server.conf');
      const config = JSON.parse(readFileSync(file, 'utf8')) as {
        cluster: { routes: string[]; advertise?: string };
      };
      const { routes } = config.cluster;
      for (const [i, route] of routes.entries()) {
        const peer = `nats-${i + 1}`;
        if (peer !== name) routes[i] = route.replace(/[^@]+$/, await this.link(name, peer, [portOf(route)]));
      }
      // Nodes tell each other where they listen. With their real addresses they would bypass the proxies.
      config.cluster.advertise = await this.link(name, 'nowhere', []);
      writeFileSync(file, JSON.stringify(config));
    }
  }
}
