import { copyFileSync, existsSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { SERVICES, STREAMS } from '#protocol/names';
import { cutOff, flipBit, lastBlock } from './files';
import type { SeededRandom } from './seeded-random';
import type { FaultyProxy } from './faulty-proxy';
import type { Testbed } from './testbed';

/** A fault whose victim has been chosen, ready to be injected. */
export interface Injection {
  /** The process that it hits. Two faults never have the same one at once. */
  victim: string;
  inject(): unknown;
  heal(): unknown;
}

export interface Fault {
  name: string;
  prepare(testbed: Testbed, random: SeededRandom): Promise<Injection>;
}

type VictimChooser = (testbed: Testbed, random: SeededRandom) => Promise<string> | string;
type FaultKind = (testbed: Testbed, victim: string, random: SeededRandom) => Omit<Injection, 'victim'>;

const deciders = (): string[] => SERVICES.filter((service) => service !== 'gateway');

const VICTIMS = {
  "policy's leader": (testbed) => testbed.leaderOf('policy'),
  "the router's leader": (testbed) => testbed.leaderOf('router'),
  "a service's leader": (testbed, random) => testbed.leaderOf(random.pick(deciders())),
  'any replica': (_testbed, random) => `${random.pick(SERVICES)}-${random.between(1, 2)}`,
  'a gateway': (_testbed, random) => `gateway-${random.between(1, 2)}`,
  "the log's NATS leader": (testbed) => testbed.natsLeader(),
  'a NATS node': (_testbed, random) => `nats-${random.between(1, 3)}`,
  Redis: () => 'redis',
  'a worker on the SDK': (_testbed, random) => `worker-${random.between(1, 2)}`,
  'a worker that polls': () => 'worker-3',
} satisfies Record<string, VictimChooser>;

const onLinks = (links: FaultyProxy[], kind: (link: FaultyProxy) => void): Omit<Injection, 'victim'> => ({
  inject: () => links.forEach(kind),
  heal: () => links.forEach((link) => link.heal()),
});

const FAULT_KINDS = {
  kill: (testbed, victim) => ({
    inject: () => testbed.process(victim).kill(),
    heal: () => testbed.process(victim).start(),
  }),
  pause: (testbed, victim) => ({
    inject: () => testbed.process(victim).kill('SIGSTOP'),
    heal: () => testbed.process(victim).kill('SIGCONT'),
  }),
  'cut off': (testbed, victim) => onLinks(testbed.linksOf(victim, 'nats'), (link) => link.cut()),
  isolate: (testbed, victim) => onLinks(testbed.linksOf(victim, 'nats'), (link) => link.stall()),
  delay: (testbed, victim, random) => {
    const ms = random.between(50, 600);
    return onLinks(testbed.linksOf(victim, 'nats'), (link) => link.delay(ms));
  },
  'cut Redis from': (testbed, victim) => onLinks(testbed.linksOf(victim, 'redis'), (link) => link.cut()),
  'stall Redis for': (testbed, victim) => onLinks(testbed.linksOf(victim, 'redis'), (link) => link.stall()),
} satisfies Record<string, FaultKind>;

export function fault(kind: keyof typeof FAULT_KINDS, whom: keyof typeof VICTIMS): Fault {
  return {
    name: `${kind} ${whom}`,
    async prepare(testbed, random) {
      const victim = await VICTIMS[whom](testbed, random);
      return { victim, ...FAULT_KINDS[kind](testbed, victim, random) };
    },
  };
}

export const cutClients: Fault = {
  name: 'cut the clients off',
  prepare: (testbed) =>
    Promise.resolve({ victim: 'clients', ...onLinks([testbed.loadBalancer], (link) => link.cut()) }),
};

export const wipeRedis: Fault = {
  name: 'wipe Redis',
  prepare: ({ cluster }) =>
    Promise.resolve({ victim: 'redis', inject: () => cluster.wipeRedis(), heal: () => undefined }),
};

export const wipeHistory: Fault = {
  name: 'delete the history databases',
  prepare: ({ cluster }) =>
    Promise.resolve({
      victim: 'history',
      inject: () => cluster.servers.wipeHistory(),
      heal: () => undefined,
    }),
};

const copyOfRedis = ({ cluster }: Testbed): string => join(cluster.dir, 'stale.rdb');

export async function copyRedis(testbed: Testbed): Promise<void> {
  const { servers } = testbed.cluster;
  await servers.withRedis((redis) => redis.save());
  copyFileSync(servers.redisDump, copyOfRedis(testbed));
}

export const restoreStaleRedis: Fault = {
  name: 'restore a stale Redis',
  async prepare(testbed) {
    const { redis, redisDump } = testbed.cluster.servers;
    if (!existsSync(copyOfRedis(testbed))) await copyRedis(testbed);
    const inject = async (): Promise<void> => {
      await redis.kill();
      copyFileSync(copyOfRedis(testbed), redisDump);
      await redis.start();
    };
    return { victim: 'redis', inject, heal: () => undefined };
  },
};

/**
 * Damages the log's files on the node that leads it, and has that node lead again. It is healed as an operator
 * would heal it, with an empty volume.
 */
const damageFiles = (name: string, damage: (file: string, share: number) => void): Fault => ({
  name: `${name} in a NATS node's copy of the log`,
  async prepare(testbed, random) {
    const victim = await testbed.natsLeader();
    const [node, { dir }] = [testbed.process(victim), testbed.cluster];
    const share = random.between(10, 90) / 100;
    const inject = async (): Promise<void> => {
      // A clean stop empties its Raft log, from which it would otherwise repair itself.
      await node.stop();
      damage(lastBlock(dir, victim), share);
      await node.start();
      await testbed.waitUntilHealthy();
      const preference = JSON.stringify({ placement: { preferred: victim } });
      await testbed.withJetStream((_, nats) =>
        nats.request(`$JS.API.STREAM.LEADER.STEPDOWN.${STREAMS.events}`, preference),
      );
    };
    const heal = async (): Promise<void> => {
      await node.stop();
      rmSync(join(dir, victim, 'jetstream'), { recursive: true });
      await node.start();
    };
    return { victim, inject, heal };
  },
});

/** Each is injected alone, since the promises hold only while most nodes have a whole copy. */
export const FILE_FAULTS: Fault[] = [
  damageFiles('flip a bit', flipBit),
  damageFiles('cut a block short', cutOff),
];

/** The faults of the random phase. They are shuffled, and each is used once before any repeats. */
export const RANDOM_FAULTS: Fault[] = [
  ...(['kill', 'pause', 'cut off', 'isolate', 'delay'] as const).flatMap((kind) => [
    fault(kind, "policy's leader"),
    fault(kind, "the router's leader"),
    fault(kind, "a service's leader"),
    fault(kind, 'any replica'),
    fault(kind, 'a gateway'),
    fault(kind, "the log's NATS leader"),
    fault(kind, 'a NATS node'),
  ]),
  ...(['kill', 'kill', 'pause'] as const).flatMap((kind) => [
    fault(kind, 'a worker on the SDK'),
    fault(kind, 'a worker that polls'),
  ]),
  fault('cut Redis from', "a service's leader"),
  fault('stall Redis for', "policy's leader"),
  fault('pause', 'Redis'),
  cutClients,
  wipeRedis,
  wipeHistory,
  restoreStaleRedis,
];
