import { copyFileSync, existsSync } from 'node:fs';
import { join } from 'node:path';
import { SERVICES } from '#protocol/names';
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
  fault('cut Redis from', "a service's leader"),
  fault('stall Redis for', "policy's leader"),
  fault('pause', 'Redis'),
  cutClients,
  wipeRedis,
  restoreStaleRedis,
];
