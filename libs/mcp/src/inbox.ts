import { type Delivered, type MessageOf, RemitError, stringifyJson } from '#protocol';
import { briefingFor } from '#protocol/briefing';
import type { CallOperation } from '#protocol/calls';
import { ackMatching, peekInbox } from '#protocol/inbox-peek';
import type { BusAccess } from './tool';

/**
 * A model cannot keep a lease alive while it thinks, and may never see a tool's result. So mail is shown and
 * left in the inbox, at no cost in attempts, until a later call says that it has been read. A session with a name
 * keeps its claim on a task meanwhile, so that no other session gets it.
 */

type Delegation = Delivered<MessageOf<'task_delegation'>>;

const SHOWN_MESSAGES = 10;
/** Past this, the rest waits for the next call, so that one result does not flood the model's context. */
const SHOWN_CHARACTERS = 40_000;
const MAX_PEEKS = 20;

/** Takes the task, from when its idle limit counts. False if this turn of it is over. */
async function startTask(call: CallOperation, { task, turn }: Delegation): Promise<boolean> {
  try {
    await call('heartbeat', { id: task.id, turn });
    return true;
  } catch (error) {
    if (error instanceof RemitError && ['TASK_CLOSED', 'LEASE_LOST'].includes(error.code)) return false;
    throw error;
  }
}

/** The sender's words stay inside one line of JSON, so they cannot pass for the bus's. */
async function render(call: CallOperation, delivered: Delivered): Promise<string> {
  const { delivery, ...message } = delivered;
  const line = stringifyJson({ ref: delivery.ref, auth: delivery.auth, message });
  const briefing = await briefingFor(delivered, call);
  return briefing ? `${line}\n\n${briefing}` : line;
}

export async function receive(
  { call, member, onClaim }: BusAccess,
  ack: string[],
  seconds: number,
  max_tasks: 0 | 1,
): Promise<string> {
  const endMs = Date.now() + seconds * 1000;
  await ackMatching(call, ack, ({ delivery: { ref } }) => ack.includes(ref) && ref, member);
  const { auto_ack } = (await call('whoami', {})).agent;
  const shown = new Map<string, string>();
  let characters = 0;
  let hasTask = false;
  const consider = async (message: Delivered): Promise<boolean> => {
    if (ack.includes(message.delivery.ref)) return true;
    // One task at a time, or the idle limits of the others would run while the model works on the first.
    if (hasTask) return false;
    if (message.type === 'task_delegation') {
      if (!(await startTask(call, message))) return true;
      hasTask = true;
      onClaim?.(message.delivery.receipt);
    } else if (characters > SHOWN_CHARACTERS) return false;
    const text = await render(call, message);
    characters += text.length;
    shown.set(message.delivery.ref, text);
    return false;
  };

  for (let peeks = 0; peeks < MAX_PEEKS; peeks++) {
    const wait = Math.max(0, endMs - Date.now()) / 1000;
    // With auto_ack nothing can be given back, so no more is taken than will be shown.
    const { acked, left } = await peekInbox(
      call,
      { max: auto_ack ? 1 : SHOWN_MESSAGES, max_tasks, wait },
      consider,
      member,
    );
    if (shown.size > 0) {
      const more = left.length > shown.size ? ' More is waiting behind it.' : '';
      const refs = JSON.stringify([...shown.keys()]);
      return [...shown.values(), `This comes again until you call receive with {"ack":${refs}}.${more}`].join(
        '\n\n',
      );
    }
    if (acked.length === 0) break;
  }
  return 'No mail. Call receive again to go on waiting.';
}
