import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { SERVICES } from '#protocol';
import { Child } from './child';
import { CLI } from './installation';
import { LOOPBACK, reserveAnyPort } from './ports';
import type { Host } from './secrets';
import { Servers, type ServersOptions } from './servers';

/** Who a caller is and where its bus listens: the shape of `admin.json`. */
export interface Credentials {
  id: string;
  token: string;
  url: string;
  nats_url: string;
}

export interface ClusterOptions extends Pick<ServersOptions, 'layout' | 'natsNodes' | 'storageBytes'> {
  /** Settings for every service, over the generated ones. */
  env?: Record<string, string>;
  /** Copies of each service process. Default: 1. */
  replicas?: number;
  /** Settings for one process, over all others: to route it through a proxy, say. */
  envOf?: (name: string, servers: Servers) => Record<string, string> | Promise<Record<string, string>>;
}

interface ServiceProcess {
  host: Host;
  url: string;
  child: Child;
}

const PROBE_TIMEOUT_MS = 5000;
/** As under `npm start` and in the image. */
export const SEMI_SPACE_FLAG = '--max-semi-space-size=64';

/** This process's environment, without what would point a child at somebody's real bus. */
export const neutralEnv = (): NodeJS.ProcessEnv =>
  Object.fromEntries(Object.entries(process.env).filter(([name]) => !/^(REMIT|NATS|REDIS|OTEL)_/.test(name)));

async function expectOk(url: string): Promise<void> {
  const response = await fetch(url, { signal: AbortSignal.timeout(PROBE_TIMEOUT_MS) });
  const text = await response.text();
  if (!response.ok) throw new Error(`${url} answers ${response.status} ${text}`);
}

/**
 * A throw-away bus of real processes, in a temporary folder and on free ports, for tests, fault runs and
 * benchmarks. Its processes are `redis`, `nats-1`, and `all-1` or `gateway-1`, `policy-1` and so on. A name
 * without its number means every copy.
 */
export class Cluster {
  readonly dir = mkdtempSync(join(tmpdir(), 'remit-'));
  servers!: Servers;
  private readonly services: ServiceProcess[] = [];

  constructor(private readonly options: ClusterOptions = {}) {}

  /** Starts NATS, Redis and `hosts`, and waits until all are ready. A failure leaves nothing behind. */
  async launch(
    hosts: readonly Host[] = this.options.layout === 'separate' ? SERVICES : ['all'],
  ): Promise<this> {
    try {
      this.servers = await Servers.create({ ...this.options, dir: this.dir });
      await this.servers.start();
      await this.run(hosts);
      return this;
    } catch (error) {
      await this.stop();
      throw error;
    }
  }

  /** Adds service processes, and waits until all are ready. */
  async run(hosts: readonly Host[]): Promise<void> {
    for (const host of hosts) {
      for (let copy = 1; copy <= (this.options.replicas ?? 1); copy++)
        await this.add(host, `${host}-${copy}`);
    }
    await Promise.all(this.services.map(({ child }) => child.start()));
    await this.ready();
  }

  get gatewayUrls(): string[] {
    return this.services.filter(({ host }) => host === 'gateway' || host === 'all').map(({ url }) => url);
  }

  /** The first gateway. */
  get url(): string {
    return this.gatewayUrls[0]!;
  }

  /** The first NATS node. */
  get natsUrl(): string {
    return this.servers.natsUrls[0]!;
  }

  get admin(): Credentials {
    return { id: 'admin', token: this.servers.secrets.adminToken, url: this.url, nats_url: this.natsUrl };
  }

  /** The settings of a service process, but for its port. */
  env(host: Host = 'all'): Record<string, string> {
    return { ...this.servers.env(host), REMIT_PUBLIC_NATS_URL: this.natsUrl, ...this.options.env };
  }

  /** Where the first service process of that name serves /healthz, /readyz and /metrics. */
  urlOf(name: string): string {
    const [first] = this.processes(name);
    const service = this.services.find(({ child }) => child === first);
    if (!service) throw new Error(`${name} is not a service.`);
    return service.url;
  }

  /** The processes of that name, or all of them. */
  processes(name?: string): Child[] {
    const all = [...this.servers.children, ...this.services.map(({ child }) => child)];
    const found = all.filter((child) =>
      [undefined, child.name, child.name.replace(/-\d+$/, '')].includes(name),
    );
    if (found.length > 0) return found;
    throw new Error(`No process is called ${name}. There are: ${all.map((child) => child.name).join(', ')}.`);
  }

  /** Waits for the exit, unless the signal is SIGSTOP or SIGCONT. */
  async kill(name: string, signal: NodeJS.Signals = 'SIGKILL'): Promise<void> {
    await Promise.all(this.processes(name).map((child) => child.kill(signal)));
  }

  /** Starts what is not running, of that name or of all, and waits until it listens. See also `ready`. */
  async start(name?: string): Promise<void> {
    await Promise.all(this.processes(name).map((child) => child.start()));
  }

  /** Waits until every running process is ready for work. */
  async ready(): Promise<void> {
    await this.servers.ready();
    const running = this.services.filter(({ child }) => child.pid);
    await Promise.all(running.map(({ child, url }) => child.until(() => expectOk(`${url}/readyz`))));
  }

  wipeRedis(): Promise<void> {
    return this.servers.wipeRedis();
  }

  /** Kills every process and deletes the folder. */
  async stop(): Promise<void> {
    if (this.servers) await Promise.all(this.processes().map((child) => child.kill()));
    rmSync(this.dir, { recursive: true, force: true });
  }

  private async add(host: Host, name: string): Promise<void> {
    const reservation = await reserveAnyPort();
    const url = `http://${LOOPBACK}:${reservation.port}`;
    const child = new Child({
      name,
      file: process.execPath,
      args: [SEMI_SPACE_FLAG, CLI, 'serve', host],
      cwd: this.dir,
      env: {
        ...neutralEnv(),
        REMIT_PORT: String(reservation.port),
        REMIT_PUBLIC_URL: host === 'gateway' || host === 'all' ? url : this.url,
        ...this.env(host),
        ...(await this.options.envOf?.(name, this.servers)),
      },
      logFile: join(this.dir, 'logs', `${name}.log`),
      prepare: () => reservation.release(),
      probe: () => expectOk(`${url}/healthz`),
    });
    this.services.push({ host, url, child });
  }
}

export const startCluster = (options?: ClusterOptions): Promise<Cluster> => new Cluster(options).launch();

/** Only NATS and Redis. `env()` gives the settings that reach them. */
export const startServers = (options?: ClusterOptions): Promise<Cluster> => new Cluster(options).launch([]);
