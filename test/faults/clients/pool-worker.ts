import { appendFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Delivered, ErrorCode, MessageOf, RemitError } from '#protocol';
import { type Journal, resultOf, type Script } from '../history';
import { SeededRandom } from '../seeded-random';
import { type Addresses, type Door, httpDoor, type Identity, natsDoor, sdkDoor } from './doors';
import { describeError, ignoringRefusals, whenThereIsRoom } from './run-state';

/** A program that the run kills and starts again. It has two instances, and each start gives them new names. */

export interface WorkerOrders extends Addresses {
  kind: 'sdk' | 'polling';
  pool: Identity;
  parents: Identity;
  journalFile: string;
}

type Delegation = Delivered<MessageOf<'task_delegation'>>;

const WORK_MS = [30, 300] as const;
/** What a run meets when the task has gone on without it. */
const SUPERSEDED: ErrorCode[] = ['TASK_CLOSED', 'LEASE_LOST', 'TASK_WAITING'];

const orders = JSON.parse(process.env.WORKER_ORDERS as string) as WorkerOrders;

/** Synchronous, so that what a handler did before it was killed is on record. */
function record<List extends keyof Journal>(list: List, entry: Journal[List][number]): void {
  appendFileSync(orders.journalFile, `${JSON.stringify([list, entry])}\n`);
}

function recordError(who: string, task: string, error: { code: ErrorCode }): void {
  if (error.code === 'NOT_FOUND') record('notFound', { task, at: new Date().toISOString() });
  else if (!SUPERSEDED.includes(error.code)) record('unexpectedErrors', describeError(who, error));
}

/** Works for a while and reports what that cost. Resolves to whether this turn is to succeed. */
async function work(
  door: Door,
  instance: string,
  delegation: Delegation,
  delegate?: () => Promise<unknown>,
): Promise<boolean> {
  const {
    task: { id },
    turn = 1,
    context,
    dependencies = [],
    delivery: { ref },
  } = delegation;
  const { failures = 0, parts = 0 } = (context ?? {}) as Partial<Script>;
  const inputs = dependencies.map(({ result }) => result);
  record('runs', { task: id, ref, instance, at: new Date().toISOString(), inputs });
  await Promise.all(Array.from({ length: parts }, async () => delegate?.()));

  // Every run of this turn, on any instance, makes the same report with the same key.
  const key = `${id}-turn-${turn}`;
  const random = new SeededRandom(key);
  const [microUsd, tokens] = [random.between(1, 300_000), random.between(1, 5000)];
  const report = (): Promise<unknown> =>
    whenThereIsRoom(() =>
      door.call('reportUsage', { id, usd: microUsd / 1e6, input_tokens: tokens }, { idempotencyKey: key }),
    );
  await report();
  record('reports', { task: id, key, microUsd, tokens });
  await sleep(random.between(...WORK_MS));
  if (random.chance(30)) await report();
  return turn > failures;
}

async function serveBySdk(identity: Identity, concurrency: number): Promise<void> {
  const door = await sdkDoor(orders, identity);
  const { sdk } = door;
  sdk.onMessage(({ delivery: { ref } }) => record('notesHeard', { ref }));
  sdk.onTask(
    async ({ description }, { delegation, delegate, contract, signal }) => {
      const part = (): Promise<unknown> =>
        whenThereIsRoom(() => delegate(orders.pool.id, { description: `a part of ${description}` }));
      const succeeds = await work(door, sdk.instance, delegation, part).catch(
        (error: { code: ErrorCode }) => {
          if (!signal.aborted) recordError(`The handler of ${description}`, delegation.task.id, error);
          throw error;
        },
      );
      if (!succeeds) throw new Error('As its script says.');
      if (identity === orders.parents) {
        void contract.add('key_outputs', 'Its parts are done');
        void contract.reviewed('read the result of each part');
      }
      return resultOf(description);
    },
    { concurrency },
  );
}

async function serveByPolling(door: Door, instance: string): Promise<void> {
  const answer = async (delegation: Delegation): Promise<void> => {
    const { task, turn, delivery } = delegation;
    const outcome = (await work(door, instance, delegation))
      ? ({ status: 'completed', result: resultOf(task.description) } as const)
      : ({ status: 'failed' } as const);
    const id = `${instance}-${delivery.ref}`;
    await whenThereIsRoom(() =>
      door.call('send', { type: 'task_response', id, task_id: task.id, turn, ...outcome }),
    );
  };
  const ack = async (messages: Delivered[]): Promise<void> => {
    const receipts = messages.map(({ delivery }) => delivery.receipt);
    if (receipts.length > 0) await ignoringRefusals(['LEASE_LOST'], door.call('ack', { receipts }));
  };
  const takeTurn = async (): Promise<void> => {
    // With `repeat_tasks`, a claim whose answer was lost, or a task that has an unread instruction, comes again.
    const { messages } = await door.call('receive', { instance, max_tasks: 1, repeat_tasks: true, wait: 2 });
    const tasks = messages.filter((message) => message.type === 'task_delegation');
    const notes = messages.filter((message) => message.type !== 'task_delegation');
    for (const { delivery } of notes)
      record('notesHeard', { ref: delivery.ref, slotFree: tasks.length === 0 });
    await ack(notes);
    for (const delegation of tasks)
      await answer(delegation).catch((error: RemitError) => {
        if (error.code === 'INSTRUCTION_UNREAD') throw error;
        recordError(instance, delegation.task.id, error);
      });
    await ack(tasks);
  };
  for (;;) {
    await ignoringRefusals(['INSTRUCTION_UNREAD'], takeTurn()).catch((error) => {
      record('unexpectedErrors', describeError(instance, error));
      return sleep(WORK_MS[1]);
    });
  }
}

const { kind, pool, parents } = orders;
const suffix = `${process.pid}-${Date.now()}`;
void Promise.all(
  kind === 'sdk'
    ? [serveBySdk(pool, 1), serveBySdk(parents, 2)]
    : [
        serveByPolling(httpDoor(orders, pool), `http-${suffix}`),
        natsDoor(orders, pool).then((door) => serveByPolling(door, `nats-${suffix}`)),
      ],
);
