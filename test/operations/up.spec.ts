import { execFileSync } from 'node:child_process';
import {
  appendFileSync,
  existsSync,
  mkdtempSync,
  readFileSync,
  rmSync,
  statSync,
  symlinkSync,
  writeFileSync,
} from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { connect } from 'nats';
import { reserveAnyPort, reservePort } from '#launcher';
import { inboxPrefix } from '#protocol';
import {
  TestClient,
  down,
  eventually,
  expectStatus,
  runCli,
  type RunningUp,
  startBus,
  up,
  upArgs,
} from '../support';

const root = mkdtempSync(join(tmpdir(), 'remit-up-'));

afterAll(async () => {
  await down();
  rmSync(root, { recursive: true });
});

const modeOf = (path: string) => (statSync(path).mode & 0o777).toString(8);

/** Zombies do not count, since in a container nobody may be there to collect them. */
function liveProcesses() {
  return execFileSync('ps', ['-A', '-o', 'pid=,ppid=,stat=,args='], { encoding: 'utf8' })
    .trim()
    .split('\n')
    .map((line) => line.trim().split(/\s+/))
    .filter(([, , state]) => !state!.startsWith('Z'))
    .map(([pid, parent, , ...args]) => ({ pid: Number(pid), parent: Number(parent), args: args.join(' ') }));
}

const childrenOf = ({ child }: RunningUp) => liveProcesses().filter(({ parent }) => parent === child.pid);
const survivors = (earlier: { pid: number }[]) =>
  liveProcesses().filter(({ pid }) => earlier.some((each) => each.pid === pid));

// One folder goes through a whole life, so these run in order.
describe('remit up', () => {
  const data = join(root, 'my données');
  const inbox = async () =>
    (await worker.at(bus.as('admin').credentials.url).receive({ wait: 10 })).map(({ body }) => body);
  let bus: RunningUp;
  let worker: TestClient;

  async function outliveServers(signal: NodeJS.Signals) {
    const printed = bus.output.stdout.length;
    for (const { pid, args } of childrenOf(bus))
      if (/(nats|redis|valkey)-server/.test(args)) process.kill(pid, signal);
    await eventually(() =>
      expect(bus.output.stdout.slice(printed).match(/(nats-1|redis) is back/g)).toHaveLength(2),
    );
  }

  beforeAll(async () => {
    bus = await up(data, { env: { REMIT_RATE_LIMIT: '777', NATS_URL: 'not ours', REMIT_REPLICAS: '3' } });
    const admin = bus.as('admin');
    const { token } = expectStatus(201, await admin.post('/api/v1/agents', { id: 'worker' }));
    worker = new TestClient({ ...admin.credentials, id: 'worker', token });
    expectStatus(202, await bus.as('human').send({ type: 'message', to: 'worker', body: 'kept' }));
  });

  it('writes private credentials for an admin and a human', async () => {
    expect(bus.as('admin').credentials).toEqual({
      id: 'admin',
      token: expect.stringMatching(/^remit_/),
      url: expect.stringMatching(/^http:\/\/127\.0\.0\.1:\d+$/),
      nats_url: expect.stringMatching(/^nats:\/\/127\.0\.0\.1:\d+$/),
    });
    const modes = ['.', 'admin.json', 'human.json', 'secrets.json'].map((name) => modeOf(join(data, name)));
    expect(modes).toEqual(['700', '600', '600', '600']);
    expect((await bus.as('human').get('/api/v1/whoami')).body.agent).toMatchObject({
      id: 'you',
      role: 'human',
    });
  });

  it("prints the human's dashboard link and what to try, but not the admin's token", () => {
    const { url, token } = bus.as('human').credentials;
    expect(bus.output.stdout).toContain(`${url}/#token=${token}`);
    expect(bus.output.stdout).toContain('remit agent add sender');
    expect(bus.output.stdout).not.toContain(bus.as('admin').token);
  });

  it("points a person with no credentials to the human's, but not a program", async () => {
    const cwd = mkdtempSync(join(root, 'project-'));
    symlinkSync(data, join(cwd, '.remit'));
    const atTerminal = { NODE_OPTIONS: '--import=data:text/javascript,process.stderr.isTTY=true' };
    expect(await runCli(['task', 'list'], { cwd, env: atTerminal })).toMatchObject({
      code: 2,
      stderr: expect.stringContaining('--creds .remit/human.json'),
    });
    expect(await runCli(['task', 'list'], { cwd })).toMatchObject({
      code: 2,
      stderr: expect.not.stringContaining('human.json'),
    });
  });

  it('keeps the logs off the terminal', () => {
    expect(bus.output.stdout).not.toContain('"level"');
    expect(bus.output.stderr).toBe('');
    expect(readFileSync(join(data, 'logs/services.log'), 'utf8')).toContain('"msg":"ready"');
  });

  it('passes settings on, and says which it sets itself', async () => {
    expect((await worker.get('/api/v1/whoami')).body.limits.rate_limit).toBe(777);
    expect(bus.output.stdout).toContain('Ignoring REMIT_REPLICAS');
  });

  it('opens the NATS door to an agent, and not to a stranger', async () => {
    const servers = worker.credentials.nats_url;
    const nats = await connect({
      servers,
      user: 'worker',
      pass: worker.token,
      inboxPrefix: inboxPrefix('worker'),
    });
    const reply = await nats
      .request('remit.api.worker.whoami', '{}', { timeout: 30_000 })
      .finally(() => nats.close());
    expect(reply.json()).toMatchObject({ agent: { id: 'worker' } });
    await expect(connect({ servers })).rejects.toThrow(/Authorization Violation/);
  });

  it('refuses a second start on the folder, and leaves the first alone', async () => {
    const second = await runCli(upArgs(data));
    expect(second.code).toBe(1);
    expect(second.stderr).toContain(`already running on ${data} (process ${bus.child.pid})`);
    expect(await inbox()).toEqual(['kept']);
  });

  it('rotates full logs, and their writers carry on at the start of the file', async () => {
    const logs = ['services', 'nats-1', 'redis'].map((name) => join(data, `logs/${name}.log`));
    const filler = Buffer.alloc(10 * 1024 ** 2, 'filler\n');
    const expected = logs.map((log) => readFileSync(log));
    for (const log of logs) appendFileSync(log, filler);
    for (const [index, log] of logs.entries()) {
      await eventually(() => expect(statSync(log).size).toBeLessThan(filler.length));
      const older = readFileSync(`${log}.1`);
      expect([older.indexOf(expected[index]!), older.includes(filler)]).toEqual([0, true]);
      expect(modeOf(`${log}.1`)).toBe('600');
    }
    // Each server logs that it is stopping, and the services that they have lost them.
    await outliveServers('SIGTERM');
    for (const log of logs) {
      await eventually(() => expect(statSync(log).size).toBeGreaterThan(0));
      expect(readFileSync(log).includes(0)).toBe(false);
    }
  });

  it('starts NATS and Redis again when they die', async () => {
    await outliveServers('SIGKILL');
    const message = { id: 'second', type: 'message', to: 'worker', body: 'after' };
    await eventually(async () => expectStatus(202, await bus.as('human').send(message)));
    await eventually(async () => expect(await inbox()).toEqual(['kept', 'after']));
  });

  it('takes its servers with it when it is killed, and starts again with the same data and a rotated token', async () => {
    const children = childrenOf(bus);
    const { token } = expectStatus(200, await bus.as('admin').post('/api/v1/agents/admin/rotate', {}));
    writeFileSync(join(data, 'admin.json'), JSON.stringify({ ...bus.as('admin').credentials, token }));
    expect(children.length).toBeGreaterThanOrEqual(2);
    bus.child.kill('SIGKILL');
    await eventually(() => expect(survivors(children)).toEqual([]));

    bus = await up(data);
    expect(bus.as('admin').token).toBe(token);
    expect((await bus.as('admin').get('/api/v1/whoami')).body.agent.role).toBe('admin');
    await eventually(async () => expect(await inbox()).toEqual(['kept', 'after']));
  });

  it('stops everything on Ctrl-C, which npm sends twice', async () => {
    const children = childrenOf(bus);
    bus.child.kill('SIGINT');
    bus.child.kill('SIGINT');
    expect(await bus.outcome).toMatchObject({ code: 0, stderr: '' });
    await eventually(() => expect(survivors(children)).toEqual([]));
    expect(existsSync(join(data, 'redis/dump.rdb'))).toBe(true);
  });

  it('moves a default port that is taken, and stops on SIGTERM', async () => {
    // If somebody else has one of them already, it is just as taken.
    const held = [await reservePort(8080), await reservePort(4222)];
    bus = await up(data, { args: ['up', '--data', data] }).finally(() =>
      held.forEach((reservation) => reservation?.release()),
    );
    const { url, nats_url } = bus.as('admin').credentials;
    expect(bus.output.stdout).toContain(`Port 8080 is taken, so using ${new URL(url).port}`);
    expect(bus.output.stdout).toContain(`Port 4222 is taken, so using ${new URL(nats_url).port}`);
    await eventually(async () => expect(await inbox()).toEqual(['kept', 'after']));

    expect(await bus.end('SIGTERM')).toMatchObject({ code: 0, stderr: '' });
  });
});

describe('remit up refuses', () => {
  const attempt = (data: string, args: string[] = [], env = {}) =>
    runCli([...upArgs(data), ...args], { env });

  it.each(['--port', '--nats-port'])('a %s that is taken', async (flag) => {
    const taken = await reserveAnyPort();
    const data = join(root, `taken${flag}`);
    const { code, stderr } = await attempt(data, [flag, String(taken.port)]).finally(taken.release);
    expect(stderr).toContain(`Port ${taken.port} is already in use. Free it, or choose another ${flag}.`);
    expect([code, existsSync(join(data, 'admin.json'))]).toEqual([1, false]);
  });

  it('a bad setting, before it makes anything', async () => {
    const data = join(root, 'bad-setting');
    const { code, stderr } = await attempt(data, [], { REMIT_RATE_LIMIT: 'lots' });
    expect(stderr).toContain('REMIT_RATE_LIMIT');
    expect([code, existsSync(data)]).toEqual([2, false]);
  });

  it('damaged secrets, which it neither shows nor replaces', async () => {
    const file = join(mkdtempSync(join(root, 'damaged-')), 'secrets.json');
    writeFileSync(file, '{"adminToken": hunter2');
    const { code, stderr } = await attempt(join(file, '..'));
    expect(stderr).toBe(`error: ${file} is unreadable or damaged. Restore it from a copy.\n`);
    expect([code, readFileSync(file, 'utf8')]).toEqual([1, '{"adminToken": hunter2']);
  });
});

describe('remit serve', () => {
  it.each([
    ['routr', {}, 'gateway,policy,router'],
    ['router', { REMIT_MAX_ATTEMPTS: '0' }, 'REMIT_MAX_ATTEMPTS'],
  ])('exits with 2 for %s with %j', async (service, env, cause) => {
    expect(await runCli(['serve', service], { env })).toMatchObject({
      code: 2,
      stderr: expect.stringContaining(cause),
    });
  });

  it('runs each service as its own process, which SIGTERM stops cleanly', async () => {
    const bus = await startBus({ layout: 'separate' });
    try {
      const lead = await bus.register('lead', {}, { signed: true });
      const dev = await bus.register('dev');
      expectStatus(202, await lead.send({ type: 'message', to: 'dev', body: 'hello' }));
      const messages = await dev.receive({ wait: 30 });
      expect(messages).toMatchObject([{ from: 'lead', body: 'hello', delivery: { auth: 'signature' } }]);
      expect((await dev.ack(messages)).body.acked).toBe(1);

      for (const name of ['gateway', 'policy', 'router']) {
        await bus.kill(name, 'SIGTERM');
        expect(await bus.processes(name)[0]!.exited()).toBe('exited with code 0');
      }
    } finally {
      await bus.stop();
    }
  });
});
