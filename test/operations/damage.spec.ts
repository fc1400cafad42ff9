import {
  cpSync,
  existsSync,
  mkdtempSync,
  readFileSync,
  rmSync,
  statSync,
  truncateSync,
  writeFileSync,
} from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { freePort, startServers } from '#launcher';
import { isInUse } from '#launcher/data-folder';
import { SERVICES } from '#protocol';
import { cutOff, flipBit, flipHeaderLength, lastBlock, logFolder } from '../faults/files';
import {
  down,
  eventually,
  expectStatus,
  runCli,
  type RunningCli,
  spawnCli,
  startBus,
  up,
  upArgs,
} from '../support';

const root = mkdtempSync(join(tmpdir(), 'remit-damage-'));

afterAll(async () => {
  await down();
  rmSync(root, { recursive: true });
});

const remit = (...args: string[]) => runCli(args);

describe('a data folder whose bus was killed', () => {
  const sound = join(root, 'sound');
  let copies = 0;
  function copy() {
    const data = join(root, `copy-${++copies}`);
    cpSync(sound, data, { recursive: true });
    return data;
  }

  beforeAll(async () => {
    const { as, end } = await up(sound);
    const [admin, human] = [as('admin'), as('human')];
    expectStatus(201, await admin.post('/api/v1/agents', { id: 'worker' }));
    // An erasure leaves a gap in the stream, which is no damage.
    const { ref } = expectStatus(202, await human.send({ type: 'message', to: 'worker', body: 'secret' }));
    expect((await admin.post('/api/v1/erasures', { ref, reason: 'Pasted' })).status).toBeLessThan(300);
    for (let i = 0; i < 40; i++)
      expectStatus(202, await human.send({ type: 'message', to: 'worker', body: `${i}` }));
    await eventually(() => existsSync(join(sound, 'evidence/checkpoint')));
    await eventually(async () => (await remit('doctor', '--data', sound)).stdout.includes('the snapshot'));
    await end('SIGKILL');
    await eventually(() => !isInUse(sound));
  });

  it('passes the doctor if it is sound', async () => {
    const { code, stdout } = await remit('doctor', '--data', copy(), '--json');
    const report = JSON.parse(stdout);
    expect(report).toMatchObject({ ok: true, damage: [], unsafe: [], unchecked: [] });
    expect(report.compared_with).toEqual(
      expect.arrayContaining([
        expect.stringContaining('head.json'),
        'the stream AUDIT',
        expect.stringContaining('the snapshot'),
      ]),
    );
    expect([code, report.log.events > 40, report.log.checkpoints > 0]).toEqual([0, true, true]);
  });

  it('does not start after a flipped bit, keeps the evidence, and goes on from what is salvaged', async () => {
    const data = copy();
    flipBit(lastBlock(data), 0.6);
    const files = (dir: string) => [
      lastBlock(dir),
      join(dir, 'evidence/head.json'),
      join(dir, 'evidence/checkpoint'),
    ];
    const [block, ...evidence] = files(data).map((file) => readFileSync(file));

    const { code, stdout, stderr } = await runCli(upArgs(data));
    expect(stderr).toMatch(/The log is damaged\. It (is too short|has a hole)[^]*remit restore/);
    expect([code, stdout.includes('ready')]).toEqual([1, false]);
    expect(
      files(data)
        .slice(1)
        .map((file) => readFileSync(file)),
    ).toEqual(evidence);
    expect(readFileSync(join(data, 'evidence/nats-blocks/1.blk')).equals(block)).toBe(true);

    const backup = ['backup', '--data', data, '--out', `${data}.backup`];
    expect(await remit(...backup)).toMatchObject({ code: 1, stderr: expect.stringContaining('--salvage') });
    expect(await remit(...backup, '--salvage')).toMatchObject({ code: 0 });
    // Into the same folder, whose evidence is of the longer log.
    rmSync(join(data, 'nats-1'), { recursive: true });
    expect(await remit('restore', `${data}.backup`, '--data', data)).toMatchObject({ code: 0 });
    const { as, end } = await up(data);
    expectStatus(202, await as('human').send({ type: 'message', to: 'worker', body: 'again' }));
    await end('SIGTERM');
    const { log_id } = JSON.parse(evidence[0].toString());
    expect(readFileSync(join(data, `evidence/checkpoint.${log_id}`))).toEqual(evidence[1]);
  });

  type Harm = [what: string, harm: (data: string) => void, cause: RegExp];
  it.each<Harm>([
    [
      'its last message is cut',
      (data) => truncateSync(lastBlock(data), statSync(lastBlock(data)).size - 20),
      /too short|hole/,
    ],
    ...[1, 16, 256].map((bit): Harm => [
      `bit ${bit} flips in the length of a message's headers, which NATS does not check`,
      (data) => flipHeaderLength(lastBlock(data), 0.6, bit),
      /has a hole: NATS cannot read message \d+/,
    ]),
    [
      "the same happens to an erasure's copy of a message",
      (data) => flipHeaderLength(join(logFolder(data), '../REDACTED/msgs/1.blk'), 0, 1),
      /has a hole: NATS cannot read message \d+/,
    ],
    [
      'NATS no longer knows the stream',
      (data) => flipBit(join(logFolder(data), 'meta.inf'), 0.5),
      /no stream EVENTS/,
    ],
    [
      'the file and Redis are gone, but the stream AUDIT shows what is lost',
      (data) => {
        for (const name of ['evidence', 'redis']) rmSync(join(data, name), { recursive: true });
        cutOff(lastBlock(data), 0);
      },
      /the stream AUDIT shows/,
    ],
    [
      'another event stands where the evidence has one',
      (data) => {
        const file = join(data, 'evidence/head.json');
        writeFileSync(file, JSON.stringify({ ...JSON.parse(readFileSync(file, 'utf8')), leaf: 'another' }));
      },
      /has forked/,
    ],
  ])('does not start if %s', async (_, harm, cause) => {
    const data = copy();
    harm(data);
    expect(await runCli(upArgs(data))).toMatchObject({ code: 1, stderr: expect.stringMatching(cause) });
  });

  it('has the doctor name a hole that NATS finds only on reading it', async () => {
    const data = copy();
    // A clean stop leaves an index, and NATS trusts that.
    await remit('doctor', '--data', data);
    const block = readFileSync(lastBlock(data));
    block[block.indexOf('{"v"', block.length / 2)] ^= 1;
    writeFileSync(lastBlock(data), block);
    for (const { code, stdout, stderr } of [
      await remit('doctor', '--data', data),
      await runCli(upArgs(data)),
    ])
      expect([code, stdout + stderr]).toEqual([
        1,
        expect.stringMatching(/has a hole: NATS cannot read message \d+/),
      ]);
  });
});

it('stops every running service when NATS comes back with less, and starts none while a file or Redis shows it', async () => {
  const bus = await startBus({ layout: 'separate' });
  try {
    const ann = await bus.register('ann');
    for (let i = 0; i < 10; i++)
      expectStatus(202, await ann.send({ type: 'message', to: 'admin', body: `${i}` }));
    await bus.kill('nats');
    cutOff(lastBlock(bus.dir), 0.5);
    await bus.start('nats');
    for (const name of SERVICES) {
      expect(await bus.processes(name)[0].exited()).toBe('exited with code 1');
      expect(bus.logs(name)).toContain('The log is damaged.');
    }
    for (const source of ['the file', 'Redis']) {
      expect(await runCli(['serve', 'router'], { env: bus.env('router') })).toMatchObject({
        code: 1,
        stderr: expect.stringMatching(`too short.*but ${source}`),
      });
      bus.servers.wipeHistory();
    }
  } finally {
    await bus.stop();
  }
});

it('refuses servers whose settings can lose data, and has the doctor list them all', async () => {
  const cluster = await startServers();
  const env = { ...cluster.env(), REMIT_PORT: '0' };
  const evict = (policy: string) =>
    cluster.servers.withRedis((redis) => redis.config('SET', 'maxmemory-policy', policy));
  try {
    await cluster.kill('nats');
    const file = join(cluster.dir, 'nats-1/server.conf');
    const config = JSON.parse(readFileSync(file, 'utf8'));
    writeFileSync(
      file,
      JSON.stringify({
        ...config,
        max_payload: 2 ** 20,
        jetstream: { ...config.jetstream, sync_interval: '2m' },
      }),
    );
    await cluster.start('nats');
    expect(await runCli(['serve', 'gateway'], { env })).toMatchObject({
      code: 2,
      stderr: expect.stringMatching(/max_payload 1048576.*sync_interval: always/),
    });
    await evict('allkeys-lru');
    const { code, stdout } = await runCli(['doctor'], { env });
    expect([code, stdout]).toEqual([1, expect.stringMatching(/allkeys-lru[^]*max_payload[^]*sync_interval/)]);
    await cluster.kill('nats');
    expect(await runCli(['serve', 'router'], { env })).toMatchObject({
      code: 2,
      stderr: expect.stringContaining('allkeys-lru'),
    });
  } finally {
    await cluster.stop();
  }
});

it('is not ready until it has reached Redis once, and is then ready if it restarts in an outage', async () => {
  const cluster = await startServers();
  const [port, wrongPort] = [await freePort(), await freePort()];
  let router: RunningCli | undefined;
  const serve = async (env = {}) => {
    router?.child.kill('SIGKILL');
    await router?.outcome;
    router = spawnCli(['serve', 'router'], { env: { ...cluster.env(), REMIT_PORT: `${port}`, ...env } });
  };
  const becomes = (readiness: object) =>
    eventually(async () =>
      expect(await (await fetch(`http://127.0.0.1:${port}/readyz`)).json()).toMatchObject(readiness),
    );
  const [ready, unready] = [{ status: 'ready' }, { reasons: ['Redis has not been reached yet'] }];
  try {
    await cluster.kill('redis');
    await serve();
    await becomes(unready);
    await cluster.start('redis');
    await becomes(ready);

    const wrongPassword = Object.assign(new URL(cluster.env().REDIS_URL!), { password: 'wrong' });
    await serve({ REDIS_URL: wrongPassword.href });
    await becomes(unready);
    await cluster.kill('redis');
    await serve({ REDIS_URL: `redis://127.0.0.1:${wrongPort}` });
    await becomes(unready);
    await serve();
    await becomes(ready);
  } finally {
    router?.child.kill('SIGKILL');
    await cluster.stop();
  }
});
