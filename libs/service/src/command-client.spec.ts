import { firstValueFrom, Observable } from 'rxjs';
import { type Cluster, eventually, startServers } from '#launcher';
import { CommandClient } from './command-client';
import { CommandServer, LocalLeaders } from './command-server';
import { connectProcess, type TestProcess } from './testing/resources';

const silent: any = { debug() {}, info() {}, warn() {}, error() {}, fatal() {} };
const ask = () => firstValueFrom(client.send('whoami', { command: {}, waitMs: 60_000 }));

let servers: Cluster;
let gateway: TestProcess;
let service: TestProcess;
let client: CommandClient;
let terms = 0;

/** A leader that holds each request until the test answers it. */
async function elect() {
  const epoch = `term${++terms}`;
  const held: { answer(result: string): void }[] = [];
  const host: any = {
    onElected: (listener) => listener({ epoch, signal: service.control.signal, logger: silent }),
  };
  const server = new CommandServer(service.nats, host, new LocalLeaders());
  server.addHandler(
    'policy',
    async (requests) =>
      new Observable((answers) => {
        for (const [id] of requests) held.push({ answer: (result) => answers.next([id, [{ result }]]) });
      }),
  );
  server.listen(() => undefined);
  await service.nats.flush();
  client.observe({ service: 'policy', sequence: terms, epoch } as any);
  return held;
}

beforeAll(async () => {
  servers = await startServers();
  [gateway, service] = await Promise.all([1, 2].map(() => connectProcess(servers.env(), silent)));
  client = new CommandClient('policy', { ...gateway, localLeaders: new LocalLeaders() });
});
afterEach(() => jest.restoreAllMocks());
afterAll(async () => {
  client?.close();
  for (const each of [gateway, service]) await each?.close();
  await servers?.stop();
});

it('sends nothing to a deposed leader that still listens', async () => {
  const [old, current] = [await elect(), await elect()];
  const asking = ask();
  await eventually(() => current.length === 1);
  current[0].answer('done');
  expect([await asking, old]).toEqual(['done', []]);
});

it('learns from a roll call that a long poll was lost, and leaves alone one that is in hand', async () => {
  const held = await elect();
  const kept = ask();
  await eventually(() => held.length === 1);

  const publish = gateway.nats.publish.bind(gateway.nats);
  jest.spyOn(gateway.nats, 'publish').mockImplementation((subject, data, options) => {
    if (!String(data).includes('whoami')) publish(subject, data, options);
  });
  await expect(ask()).rejects.toThrow('lost the request or its answer');
  held[0].answer('done');
  expect(await kept).toBe('done');
});
