import { setTimeout as sleep } from 'node:timers/promises';
import type { Delivered } from '#protocol';
import type { SeededRandom } from '../seeded-random';
import type { Arrival, History } from '../history';
import type { Door } from './doors';
import { recordUnexpected, type RunState, ignoringRefusals } from './run-state';

const WAIT_SECONDS = 1;
const MISHANDLE_PERCENT = 8;

export function noteMail(history: History, recipient: string, message: Delivered): Arrival | undefined {
  const { ref } = message.delivery;
  if (message.type === 'task_delegation')
    history.taskMail.push({ task: message.task.id, type: message.type, ref });
  if (message.type === 'task_response' || message.type === 'task_cancel')
    history.taskMail.push({ task: message.task_id, type: message.type, ref });
  if (message.type === 'notice' && message.event === 'message.refused') {
    const { message_id, error } = message as unknown as { message_id: string; error: { code: string } };
    if (error.code !== 'ID_REUSED')
      history.unexpectedErrors.push(`The drop box refused ${message_id} of ${recipient} with ${error.code}.`);
  }
  if (message.type !== 'message' && message.type !== 'context_broadcast') return undefined;
  const { mark } = (message.type === 'message' ? message.body : message.context) as { mark: string };
  const arrival = { recipient, sender: message.from, mark, ref };
  history.arrivals.push(arrival);
  return arrival;
}

/** Receives and acks until the run is over. Now and then it drops a batch or gives it back, so that mail comes again. */
export async function poll(
  door: Door,
  runState: RunState,
  random: SeededRandom,
  note = noteMail,
): Promise<void> {
  while (!runState.over) {
    try {
      const { messages } = await door.call('receive', { wait: WAIT_SECONDS });
      if (messages.length === 0) continue;
      const arrivals = messages.map((message) => note(runState.history, door.agent, message));
      const receipts = messages.map(({ delivery }) => delivery.receipt);
      if (random.chance(MISHANDLE_PERCENT)) {
        if (random.chance(50))
          await ignoringRefusals(['LEASE_LOST'], door.call('nack', { receipts, delay_ms: 0 }));
        continue;
      }
      const { stale = receipts } =
        (await ignoringRefusals(['LEASE_LOST'], door.call('ack', { receipts }))) ?? {};
      arrivals.forEach((arrival, i) => arrival && (arrival.acked = !stale.includes(receipts[i] as string)));
    } catch (error) {
      recordUnexpected(runState, `${door.agent}, receiving,`, error);
    }
    await sleep(runState.paceMs);
  }
}
