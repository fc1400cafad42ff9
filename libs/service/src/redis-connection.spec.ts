import { once } from 'node:events';
import { createServer } from 'node:tls';
import type { Redis } from 'ioredis';
import { type Cluster, eventually, freePort, startServers } from '#launcher';
import { connectRedis } from './redis-connection';
import { loadSettings } from './settings';

const logger: any = { warn: () => undefined };
const clients: Redis[] = [];
let cluster: Cluster;

beforeAll(async () => (cluster = await startServers()));
afterEach(() => clients.splice(0).forEach((redis) => redis.disconnect()));
afterAll(() => cluster?.stop());

function connect(env: Record<string, string>) {
  clients.push(connectRedis(loadSettings(env), logger));
  return clients.at(-1)!;
}

it('logs in as the user in the URL, with the password from the setting', async () => {
  const password = 'p@ss%41/#:é';
  await cluster.servers.withRedis((redis) =>
    redis.acl('SETUSER', 'remit', 'on', `>${password}`, '+@all', '~*'),
  );
  const redis = connect({
    REDIS_URL: cluster.servers.redisUrl.replace('//', '//remit@'),
    REDIS_PASSWORD: password,
  });
  await once(redis, 'ready');
  expect(await redis.acl('WHOAMI')).toBe('remit');
});

it('names the host in its TLS handshake', async () => {
  const names: string[] = [];
  const server = createServer({ SNICallback: (name, done) => (names.push(name), done(new Error('Seen.'))) });
  await once(server.listen(0, 'localhost'), 'listening');
  connect({ REDIS_URL: `rediss://localhost:${(server.address() as any).port}` });
  await eventually(() => names.length > 0).finally(() => server.close());
  expect(names[0]).toBe('localhost');
});

it('connects anew when its server has become a replica, also for a write in a script', async () => {
  const redis = connect(cluster.env());
  await once(redis, 'ready');
  const before = await redis.client('ID');
  await redis.replicaof('127.0.0.1', await freePort());
  await expect(redis.eval("redis.call('SET', KEYS[1], 1)", 1, 'key')).rejects.toThrow('READONLY');
  await eventually(async () => expect(await redis.client('ID')).not.toBe(before));
});
