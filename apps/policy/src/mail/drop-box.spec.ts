import { eventually, startServers } from '#launcher';
import { connectProcess } from '#service/testing/resources';
import { DropBox } from './drop-box';

const silent: any = { debug() {}, info() {}, warn() {}, error() {}, fatal() {} };

it('does not pass over a message that a stale NATS node denies', async () => {
  const servers = await startServers();
  const { settings, log, nats, control, close } = await connectProcess(servers.env(), silent);
  try {
    let elect: (leader: unknown) => void;
    const host: any = { onElected: (listener) => (elect = listener) };
    await new DropBox(settings, log, nats, control, host).onModuleInit();
    for (const text of ['first', 'second', 'third']) await nats.jetstream().publish('remit.send.ann', text);
    const request = nats.request.bind(nats);
    let reads = 0;
    jest
      .spyOn(nats, 'request')
      .mockImplementation((subject, data, options) =>
        request(subject, subject.endsWith('MSG.GET.DROPBOX') && ++reads === 2 ? '{"seq":1}' : data, options),
      );

    const submit = jest.fn(async (_steps: unknown[]) => []);
    const state = { dropBox: new Map(), identities: new Map() };
    const leader: any = {
      state,
      config: {},
      log,
      logger: silent,
      signal: control.signal,
      submit,
    };
    elect(leader);
    await eventually(() => submit.mock.calls.length > 0);
    // The third message was read beside the second, and must wait for it.
    expect([reads > 2, submit.mock.calls[0][0].length]).toEqual([true, 1]);
  } finally {
    await close();
    await servers.stop();
  }
});

it('keeps its very first mail through a restart of NATS', async () => {
  const cluster = await startServers();
  const { settings, log, nats, control, close } = await connectProcess(cluster.env(), silent);
  try {
    await new DropBox(settings, log, nats, control, { onElected() {} } as any).onModuleInit();
    await nats.jetstream().publish('remit.send.ann', 'first');
    await cluster.kill('nats-1', 'SIGTERM');
    await cluster.start('nats-1');
    const { config, state } = await cluster.servers.withNats(0, async (again) =>
      (await again.jetstreamManager()).streams.info('DROPBOX'),
    );
    // NATS 2.10 would have emptied a stream with a message at that setting.
    expect(state).toMatchObject({ messages: 1, first_seq: config.first_seq + 1 });
  } finally {
    await close();
    await cluster.stop();
  }
});
