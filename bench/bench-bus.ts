import { execFileSync } from 'node:child_process';
import { join } from 'node:path';
import { Cluster, type ClusterOptions, eventually, freePort } from '#launcher';
import { ACCOUNTS, type Params, STREAMS } from '#protocol';
import { type Agent, connect, type Credentials, generateKeyPair, HttpClient } from '#sdk';
import { Inspector } from './inspector';
import type { Options } from './trial';

export type Profile = Omit<Params<'registerAgent'>, 'id'> & { signed?: boolean };
export type Identity = Credentials & { id: string };

/** Only the quotas are raised, so that they are checked and never reached. All else is as by default. */
const QUOTAS = {
  REMIT_RATE_LIMIT: '100000000',
  REMIT_DAILY_BYTES: '1000000000000',
  REMIT_CONTRACT_WRITE_LIMIT: '100000000',
  REMIT_CONTRACT_OPEN_QUESTIONS: '100000',
  REMIT_CONTRACT_QUESTION_LIMIT: '100000000',
};
const LAGS = /^remit_(log|projection|audit)_\w*lag/;

/** What these folders take on disk. */
export const bytesIn = (...folders: string[]): number =>
  1024 * Number(/(\d+)\s+total/.exec(execFileSync('du', ['-skc', ...folders]).toString())?.[1]);

/** A real bus, and the means to see what it spends. */
export class BenchBus extends Cluster {
  private operatorClient?: HttpClient;

  private constructor(
    options: ClusterOptions,
    private readonly debugPorts: Map<string, number>,
  ) {
    super(options);
  }

  static open(options: ClusterOptions = {}): Promise<BenchBus> {
    const debugPorts = new Map<string, number>();
    const envOf = async (name: string): Promise<Record<string, string>> => {
      debugPorts.set(name, await freePort());
      return { NODE_OPTIONS: `--inspect=127.0.0.1:${debugPorts.get(name)}` };
    };
    return new BenchBus({ ...options, env: { ...QUOTAS, ...options.env }, envOf }, debugPorts).launch();
  }

  get operator(): HttpClient {
    return (this.operatorClient ??= new HttpClient(this.admin));
  }

  get serviceNames(): string[] {
    return [...this.debugPorts.keys()];
  }

  async register(id: string, { signed = true, ...profile }: Profile = {}): Promise<Identity> {
    const keys = signed ? generateKeyPair() : undefined;
    const { token } = await this.operator.call('registerAgent', {
      id,
      contracts: false,
      public_key: keys?.publicKey,
      ...profile,
    });
    return { id, token, url: this.url, privateKey: keys?.privateKey };
  }

  async join(id: string, profile?: Profile): Promise<Agent> {
    return connect(await this.register(id, profile));
  }

  /** Each series of every service process whose name matches. */
  async metrics(pattern: RegExp): Promise<number[]> {
    const pages = await Promise.all(
      this.serviceNames.map(async (name) => (await fetch(`${this.urlOf(name)}/metrics`)).text()),
    );
    const lines = pages.flatMap((page) => page.split('\n')).filter((line) => pattern.test(line));
    return lines.map((line) => Number(line.slice(line.lastIndexOf(' '))));
  }

  async total(pattern: RegExp): Promise<number> {
    return (await this.metrics(pattern)).reduce((sum, value) => sum + value, 0);
  }

  /** Resolves once audit has signed and copied everything, and each read model holds it. */
  readonly settled = async (): Promise<void> => {
    await eventually(async () => {
      await this.operator.call('getCheckpoint', {});
      const lags = await this.metrics(LAGS);
      return lags.length > 0 && lags.every((lag) => lag === 0);
    });
  };

  async inspect<Result>(use: (inspector: Inspector, name: string) => Promise<Result>): Promise<Result[]> {
    return Promise.all(
      [...this.debugPorts].map(async ([name, port]) => {
        const inspector = await Inspector.attach(port);
        return use(inspector, name).finally(() => inspector.detach());
      }),
    );
  }

  async heapBytes(): Promise<number> {
    return (await this.inspect((inspector) => inspector.heapBytes())).reduce((sum, bytes) => sum + bytes, 0);
  }

  residentBytes(): Promise<number> {
    return this.total(/^process_resident_memory_bytes/);
  }

  async redisBytes(): Promise<number> {
    return Number(
      /used_memory:(\d+)/.exec(await this.servers.withRedis((redis) => redis.info('memory')))?.[1],
    );
  }

  /** As stored, which is compressed. */
  logBytes(): Promise<number> {
    return this.servers.withNats(
      0,
      async (nats) => (await (await nats.jetstreamManager()).streams.info(STREAMS.events)).state.bytes,
    );
  }

  /** What the log and its audit copy take on disk. */
  diskBytes(): number {
    const streams = [
      join(ACCOUNTS.bus, 'streams', STREAMS.events),
      join(ACCOUNTS.audit, 'streams', STREAMS.audit),
    ];
    const folders = streams.map((stream) => join(this.dir, 'nats-1', 'jetstream', stream));
    return bytesIn(...folders);
  }
}

/** A trial that has a bus of its own for as long as it runs. */
export function onBus<Result>(
  setUp: ClusterOptions,
  use: (bus: BenchBus, options: Options) => Promise<Result>,
): (options: Options) => Promise<Result> {
  return async (options) => {
    const bus = await BenchBus.open(setUp);
    return use(bus, options).finally(() => bus.stop());
  };
}
