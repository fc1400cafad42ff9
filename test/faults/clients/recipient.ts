import { setTimeout as sleep } from 'node:timers/promises';
import type { Delivered } from '#protocol';
import type { Dice } from '../dice';
import type { CompletedUpload, History } from '../history';
import type { Door } from './doors';
import { noteSurprise, type Stage, unless } from './stage';

const WAIT_SECONDS = 1;
const FUMBLE_PERCENT = 8;

export function noteMail(
  history: History,
  recipient: string,
  message: Delivered,
): CompletedUpload | undefined {
  const { ref } = message.delivery;
  if (message.type === 'task_delegation')
    history.taskMail.push({ task: message.task.id, type: message.type, ref });
  if (message.type === 'task_response' || message.type === 'task_cancel')
    history.taskMail.push({ task: message.task_id, type: message.type, ref });
  if (message.type === 'notice' && message.event === 'message.refused') {
    const { message_id, error } = message as unknown as { message_id: string; error: { code: string } };
    if (error.code !== 'ID_REUSED')
      history.surprises.push(`The drop box refused ${message_id} of ${recipient} with ${error.code}.`);
  }
  if (message.type !== 'message') return undefined;
  const arrival = { recipient, sender: message.from, mark: (message.body as { mark: string }).mark, ref };
  history.arrivals.push(arrival);
  return arrival;
}

/** Receives and acks until the run is over. Now and then it drops a batch or gives it back, so that mail comes again. */
export async function poll(door: Door, stage: Stage, dice: Dice): Promise<void> {
  while (!stage.over) {
    try {
      const { messages } = await door.call('receive', { wait: WAIT_SECONDS });
      if (messages.length === 0) continue;
      const arrivals = messages.map((message) => noteMail(stage.history, door.agent, message));
      const receipts = messages.map(({ delivery }) => delivery.receipt);
      if (dice.chance(FUMBLE_PERCENT)) {
        if (dice.chance(50)) await unless(['LEASE_LOST'], door.call('nack', { receipts, delay_ms: 0 }));
        continue;
      }
      const { stale = receipts } = (await unless(['LEASE_LOST'], door.call('ack', { receipts }))) ?? {};
      arrivals.forEach((arrival, i) => arrival && (arrival.acked = !stale.includes(receipts[i] as string)));
    } catch (error) {
      noteSurprise(stage, `${door.agent}, receiving,`, error);
    }
    await sleep(stage.paceMs);
  }
}
