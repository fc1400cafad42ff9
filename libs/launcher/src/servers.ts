import { mkdirSync, rmSync, statfsSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { Redis } from 'ioredis';
import { connect, type NatsConnection } from 'nats';
import { hashToken, inboxPrefix, LOGINS } from '#protocol';
import { issuerOf } from '#service/issuer';
import { Child } from './child';
import { natsConfig, type NatsOptions, routeUrl } from './nats-config';
import { freePort, LOOPBACK, type Reservation, reserveAnyPort } from './ports';
import { obtainPrograms, type Program, type Programs } from './programs';
import { REDIS_DUMP, redisConfig } from './redis-config';
import { generateSecrets, type Host, passwordsBy, type Secrets } from './secrets';

/** Whether the services share one process or have one each. */
export type Layout = 'together' | 'separate';

export interface ServersOptions {
  /** Holds their data, configuration and `logs/`. */
  dir: string;
  /** Default: together, where every NATS login takes the one password that the one process has. */
  layout?: Layout;
  /** Default: 1. */
  natsNodes?: number;
  /** For the first node. Default: any that is free. */
  natsPort?: Reservation;
  /** What the services may store in NATS. Default: half of the disk. */
  storageBytes?: number;
  /** Default: new ones. */
  secrets?: Secrets;
  programs?: Programs;
  /** Open files that each server should hold while it lives. */
  holds?: number[];
}

const PROBE_TIMEOUT_MS = 2000;
const CONNECT_MS = 30_000;
/** Parts of the disk's size, which unlike its free space is the same at every start. */
const DISK_SHARE = { bus: 1 / 2, audit: 1 / 8 };

function storageFor({ dir, storageBytes }: ServersOptions): NatsOptions['storageBytes'] {
  const { blocks, bsize } = statfsSync(dir);
  return {
    bus: storageBytes ?? Math.floor(blocks * bsize * DISK_SHARE.bus),
    audit: Math.floor(blocks * bsize * DISK_SHARE.audit),
  };
}

/** NATS and Redis on loopback, configured for Remit. */
export class Servers {
  readonly secrets: Secrets;
  /** Named `nats-1` and onwards. */
  readonly nats: Child[];
  readonly natsUrls: string[];
  readonly redis: Child;
  readonly redisUrl: string;
  private readonly passwords: Record<Host, string>;

  /** Chooses ports and writes the configuration, but starts nothing. */
  static async create(options: ServersOptions): Promise<Servers> {
    const programs = options.programs ?? (await obtainPrograms());
    const nodes = [];
    for (let index = 0; index < (options.natsNodes ?? 1); index++) {
      const clients = (index === 0 && options.natsPort) || (await reserveAnyPort());
      nodes.push({ clients, routeAddress: `${LOOPBACK}:${await freePort()}` });
    }
    mkdirSync(join(options.dir, 'logs'), { recursive: true, mode: 0o700 });
    return new Servers(options, programs, nodes, await reserveAnyPort());
  }

  private constructor(
    private readonly options: ServersOptions,
    programs: Programs,
    nodes: { clients: Reservation; routeAddress: string }[],
    redisPort: Reservation,
  ) {
    this.secrets = options.secrets ?? generateSecrets();
    const { natsPasswords, natsClusterPassword: password, natsIssuerKey, redisPassword } = this.secrets;
    this.passwords = options.layout === 'separate' ? natsPasswords : passwordsBy(() => natsPasswords.all);

    const routes = nodes.map(({ routeAddress }) => routeUrl(routeAddress, password));
    this.natsUrls = nodes.map(({ clients }) => `nats://${LOOPBACK}:${clients.port}`);
    this.nats = nodes.map(({ clients, routeAddress }, index) => {
      const name = `nats-${index + 1}`;
      const config = natsConfig({
        serverName: name,
        listen: `${LOOPBACK}:${clients.port}`,
        storeDir: '.',
        storageBytes: storageFor(options),
        passwords: this.passwords,
        issuer: issuerOf(natsIssuerKey),
        cluster: nodes.length > 1 ? { listen: routeAddress, password, routes } : undefined,
      });
      return this.server(name, programs.nats, ['--config'], config, clients, () =>
        this.withNats(index, (connection) => connection.flush(), PROBE_TIMEOUT_MS),
      );
    });

    this.redisUrl = `redis://${LOOPBACK}:${redisPort.port}`;
    this.redis = this.server(
      'redis',
      programs.redis,
      [],
      redisConfig(redisPort.port, redisPassword),
      redisPort,
      () => this.withRedis((redis) => redis.ping()),
    );
  }

  get children(): Child[] {
    return [...this.nats, this.redis];
  }

  /** The settings with which `host` reaches these servers, and no secret that it does not need. */
  env(host: Host = 'all'): Record<string, string> {
    const { redisPassword, natsIssuerKey, adminToken, auditKey } = this.secrets;
    const runs = (service: Host): boolean => host === 'all' || host === service;
    return {
      NATS_URL: this.natsUrls.join(','),
      NATS_PASSWORD: this.passwords[host],
      REDIS_URL: this.redisUrl,
      REDIS_PASSWORD: redisPassword,
      REMIT_HISTORY_DIR: this.historyDir,
      REMIT_REPLICAS: String(this.nats.length),
      ...(runs('gateway') && { REMIT_NATS_ISSUER_KEY: natsIssuerKey }),
      ...(runs('policy') && { REMIT_ADMIN_TOKEN_SHA256: hashToken(adminToken) }),
      ...(runs('audit') && { REMIT_AUDIT_KEY: auditKey }),
    };
  }

  /** Starts those that are not running, and waits until JetStream answers. */
  async start(): Promise<void> {
    await Promise.all(this.children.map((child) => child.start()));
    await this.ready();
  }

  /** Waits until JetStream answers on each running node, which in a cluster takes an election. */
  async ready(): Promise<void> {
    for (const [index, node] of this.nats.entries()) {
      if (!node.pid) continue;
      await node.until(() =>
        this.withNats(
          index,
          (connection) => connection.jetstreamManager({ timeout: PROBE_TIMEOUT_MS }),
          PROBE_TIMEOUT_MS,
        ),
      );
    }
  }

  async stop(): Promise<void> {
    await Promise.all(this.children.map((child) => child.stop()));
  }

  /** Empties Redis, running or not. */
  async wipeRedis(): Promise<void> {
    if (this.redis.pid) await this.withRedis((redis) => redis.flushall());
    rmSync(this.redisDump, { force: true });
  }

  /** Deletes every service's history database, running or not. */
  wipeHistory(): void {
    try {
      rmSync(this.historyDir, { recursive: true, force: true });
    } catch (error) {
      // A running service has already made its database again.
      if ((error as NodeJS.ErrnoException).code !== 'ENOTEMPTY') throw error;
    }
  }

  get historyDir(): string {
    return join(this.options.dir, 'history');
  }

  get redisDump(): string {
    return join(this.options.dir, this.redis.name, REDIS_DUMP);
  }

  /** Runs `use` with a temporary connection to Redis. */
  async withRedis<T>(use: (redis: Redis) => Promise<T>): Promise<T> {
    const redis = new Redis(this.redisUrl, {
      password: this.secrets.redisPassword,
      lazyConnect: true,
      retryStrategy: () => null,
      disconnectTimeout: 0,
    });
    // A failure also rejects the call that met it.
    redis.on('error', () => undefined);
    try {
      await redis.connect();
      return await use(redis);
    } finally {
      redis.disconnect();
    }
  }

  /** Runs `use` with a temporary connection to one node, in the services' account. */
  async withNats<T>(
    node: number,
    use: (connection: NatsConnection) => Promise<T>,
    connectMs = CONNECT_MS,
  ): Promise<T> {
    const user = LOGINS.service('all');
    const connection = await connect({
      servers: this.natsUrls[node],
      user,
      pass: this.passwords.all,
      inboxPrefix: inboxPrefix(user),
      reconnect: false,
      timeout: connectMs,
    });
    try {
      return await use(connection);
    } finally {
      await connection.close();
    }
  }

  /** Secrets go in a private file, since any user can read a command line. */
  private server(
    name: string,
    program: Program,
    flags: string[],
    config: string,
    port: Reservation,
    probe: () => Promise<unknown>,
  ): Child {
    const { dir, holds } = this.options;
    const cwd = join(dir, name);
    const configFile = join(cwd, 'server.conf');
    mkdirSync(cwd, { recursive: true, mode: 0o700 });
    writeFileSync(configFile, config, { mode: 0o600 });
    return new Child({
      name,
      file: program.file,
      args: [...flags, configFile],
      cwd,
      env: { ...process.env, ...program.env },
      logFile: join(dir, 'logs', `${name}.log`),
      holds,
      prepare: () => port.release(),
      probe,
    });
  }
}
