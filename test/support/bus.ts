import { randomUUID } from 'node:crypto';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { Cluster, type ClusterOptions, type Credentials, eventually } from '#launcher';
import { generateKeyPair } from '#protocol';
import { TestClient, expectStatus } from './test-client';
import { type CliOptions, type RunningCli, spawnCli } from './cli';

type Identity = TestClient | Credentials;

/** For a bus with few attempts, where what one test left unacked must not become a dead letter in the next. */
export const NO_ACK_TIMEOUT = { REMIT_ACK_TIMEOUT_MS: '3600000' };

/** A cluster, with the identities and commands that a test drives it through. */
export class Bus extends Cluster {
  private readonly commands: RunningCli[] = [];

  get asAdmin() {
    return new TestClient(this.admin);
  }

  async register(id: string, profile: object = {}, { signed = false } = {}) {
    const keys = signed ? generateKeyPair() : undefined;
    const answer = await this.asAdmin.post('/api/v1/agents', { id, public_key: keys?.publicKey, ...profile });
    const { token } = expectStatus(201, answer);
    return new TestClient({ ...this.admin, id, token, ...(keys && { private_key: keys.privateKey }) });
  }

  /** Writes a credentials file and gives its path. */
  credentialsFile(identity: Identity) {
    const file = join(this.dir, `${randomUUID()}.creds.json`);
    writeFileSync(file, JSON.stringify(identity instanceof TestClient ? identity.credentials : identity), {
      mode: 0o600,
    });
    return file;
  }

  /** Runs `remit` in the bus's folder. Without `as`, it has no credentials. */
  cli(args: string[], options?: CliOptions & { as?: Identity }) {
    return this.spawnCli(args, options).outcome;
  }

  /** For a command that keeps running. It ends with the bus at the latest. */
  spawnCli(args: string[], { as, env, ...options }: CliOptions & { as?: Identity } = {}) {
    const credentials = as && { REMIT_CREDS: this.credentialsFile(as) };
    const command = spawnCli(args, { cwd: this.dir, env: { ...credentials, ...env }, ...options });
    this.commands.push(command);
    return command;
  }

  /** What the processes of that name, or all of them, have logged. */
  logs(name?: string) {
    return this.processes(name)
      .map(({ logFile }) => readFileSync(logFile, 'utf8'))
      .join('');
  }

  /** The name of the process that leads a service, once there is just one. */
  leaderOf(service: string) {
    return eventually(async () => {
      const leaders = (await this.gauge('remit_leader')).filter(
        (each) => each.service === service && each.isSet,
      );
      return leaders.length === 1 && leaders[0]!.process;
    }) as Promise<string>;
  }

  /** A follower is ready too. A test also needs leaders and Redis, since not all of its clients retry. */
  override async ready() {
    await super.ready();
    await eventually(async () => {
      const replicas = await this.gauge('remit_leader');
      const led = replicas.filter(({ isSet }) => isSet).map(({ service }) => service);
      return replicas.every(({ service }) => led.includes(service));
    });
    await eventually(async () => (await this.gauge('remit_redis_up')).every(({ isSet }) => isSet));
  }

  /** A gauge of 0 or 1, for each service in each running process. */
  private async gauge(name: string) {
    const running = this.processes().filter((child) => child.pid && !this.servers.children.includes(child));
    const pages = running.map(async ({ name: process }) => {
      const page = await (await fetch(`${this.urlOf(process)}/metrics`)).text();
      const samples = page.matchAll(new RegExp(`^${name}{service="(\\w+)"} (\\d)$`, 'gm'));
      return [...samples].map(([, service, value]) => ({ process, service: service!, isSet: value === '1' }));
    });
    return (await Promise.all(pages)).flat();
  }

  override async stop() {
    for (const { child } of this.commands) child.kill('SIGKILL');
    await super.stop();
  }
}

export const startBus = (options?: ClusterOptions) => new Bus(options).launch();
