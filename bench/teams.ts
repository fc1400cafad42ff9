import { connect as connectNats, headers } from 'nats';
import { createSigner, type Delivered, inboxPrefix, type Message, type MessageOf, SUBJECTS } from '#protocol';
import { type Agent, HttpClient, type TaskHandler } from '#sdk';
import type { BenchBus, Identity, Profile } from './bench-bus';
import { IN_FLIGHT, inParallel, type Subject } from './timing';
import { Replies, work } from './workload';

/** Agents that make round trips through Remit, half of them delegating and half working. */

export interface Team extends Subject {
  agents: Agent[];
}

export const plainly: TaskHandler = (task) => work(task.description);

/** One finding, which is stored before the work goes on, and then the finalize. */
export const withContract: TaskHandler = async (task, { contract }) => {
  await contract.add('key_outputs', `The task has ${task.description.length} characters.`);
  void contract.reviewed('Its length.');
  return work(task.description);
};

export async function sdkTeam(
  bus: BenchBus,
  size: number,
  profile: Profile = {},
  handler = plainly,
  concurrency = IN_FLIGHT,
): Promise<Team> {
  const pairs: [Agent, Agent][] = [];
  await inParallel(size / 2, 32, async (i) => {
    const worker = (await bus.join(`worker-${i}`, profile)).onTask(handler, { concurrency });
    const lead = (await bus.join(`lead-${i}`, { ...profile, trust_level: 2 })).onMessage(() => undefined);
    pairs.push([lead, worker]);
  });
  let turn = 0;
  return {
    agents: pairs.flat(),
    settled: bus.settled,
    roundTrip: async (id, description) => {
      const [lead, worker] = pairs[turn++ % pairs.length] as [Agent, Agent];
      return (await lead.delegate(worker.id, { id, description })).result;
    },
  };
}

/** Calls an operation, and signs a `send`. */
export type PlainClient = (operation: string, input: object) => Promise<unknown>;
export type Door = (bus: BenchBus, identity: Identity) => Promise<PlainClient>;

export const overHttp: Door = (_bus, identity) => {
  const client = new HttpClient(identity);
  return Promise.resolve((operation, input) => client.call(operation as 'send', input as Message));
};

export const overNats: Door = async (bus, { id, token, privateKey }) => {
  const options = {
    servers: bus.natsUrl,
    user: id,
    pass: token,
    inboxPrefix: inboxPrefix(id),
    noAsyncTraces: true,
  };
  const nats = await connectNats(options);
  const sign = privateKey === undefined ? undefined : createSigner(privateKey);
  return async (operation, input) => {
    const body = JSON.stringify(input);
    const signed = sign && operation === 'send' ? headers() : undefined;
    signed?.set('Remit-Signature', sign?.(body) ?? '');
    const reply = await nats.request(SUBJECTS.api(id, operation), body, { timeout: 30_000, headers: signed });
    const answer = reply.json<{ error?: { message: string } }>();
    if (answer.error) throw new Error(answer.error.message);
    return answer;
  };
};

/** What a client with no SDK does: receive, handle, ack, and again, with one request for each send. */
async function pump<Mail>(call: PlainClient, handle: (mail: Delivered<Mail>) => unknown): Promise<never> {
  for (;;) {
    const { messages } = (await call('receive', { max: IN_FLIGHT, wait: 10 })) as {
      messages: Delivered<Mail>[];
    };
    await Promise.all(messages.map(handle));
    if (messages.length > 0)
      await call('ack', { receipts: messages.map(({ delivery }) => delivery.receipt) });
  }
}

export async function plainTeam(bus: BenchBus, door: Door): Promise<Subject> {
  const lead = await door(bus, await bus.register('lead', { trust_level: 2 }));
  const worker = await door(bus, await bus.register('worker'));
  const replies = new Replies();
  const pumps = Promise.race([
    pump<MessageOf<'task_response'>>(lead, ({ result }) => replies.arrive(result as string)),
    pump<MessageOf<'task_delegation'>>(worker, ({ task: { id, description } }) =>
      worker('send', {
        type: 'task_response',
        id,
        from: 'worker',
        task_id: id,
        status: 'completed',
        result: work(description),
      }),
    ),
  ]);
  pumps.catch((error: Error) => console.error(`A client stopped: ${error.message}`));
  return {
    settled: bus.settled,
    roundTrip: (id, description) =>
      replies.expect(
        id,
        lead('send', { type: 'task_delegation', id, from: 'lead', to: 'worker', task: { id, description } }),
      ),
  };
}
