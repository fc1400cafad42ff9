import { randomBytes } from 'node:crypto';
import { type Delivered, type MessageOf, RemitError } from '#protocol';
import { briefingFor } from '#protocol/briefing';
import type { CallOperation } from '#protocol/calls';
import { ackMatching, peekInbox } from '#protocol/inbox-peek';
import { bytesOf, FACT_BYTES, type Report, type Source } from './results';
import { type BusAccess, report } from './tool';

/**
 * A model cannot keep a lease alive while it thinks, and may never see a tool's result. So mail is shown and
 * left in the inbox, at no cost in attempts, until a later call says that it has been read. A session with a name
 * keeps its claim on a task meanwhile, so that no other session gets it.
 */

type Delegation = Delivered<MessageOf<'task_delegation'>>;

const SHOWN_MESSAGES = 10;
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

interface ShownMail {
  ref: string;
  auth: string;
  /** The sender's words stay inside JSON, so they cannot pass for the bus's. */
  message: Omit<Delivered, 'delivery'>;
  briefing?: string;
}

interface Reading {
  ack: string[];
  /** For a client that has no session of the protocol's. */
  session?: string;
  seconds: number;
  max_tasks: 0 | 1;
}

async function show(call: CallOperation, delivered: Delivered): Promise<ShownMail> {
  const { delivery, ...message } = delivered;
  const briefing = await briefingFor(delivered, call, { besideMessage: true });
  return { ref: delivery.ref, auth: delivery.auth, message, briefing };
}

/** The task that a message is an instruction for. */
function instructedTask(message: object): string | undefined {
  const { type, task_id } = message as { type: string; task_id?: string };
  return type === 'message' ? task_id : undefined;
}

/** The rest waits for the next call. An instruction has been acked by now, so that never waits. */
function thatFits(mail: ShownMail[]): ShownMail[] {
  let room = FACT_BYTES;
  return mail.filter((shown, i) => {
    room -= bytesOf(shown);
    return room >= 0 || i === 0 || instructedTask(shown.message) !== undefined;
  });
}

/** A task's view has its terms and instructions, whatever its turn. */
function sourcesOf({ ref, message }: ShownMail): Source[] {
  if (message.type !== 'task_delegation') return [{ ref }];
  const { id: task_id, depends_on } = (message as Delegation).task;
  return depends_on?.length ? [{ task_id }, { task_id, field: 'dependencies' }] : [{ task_id }];
}

const callWith = (input: object): string => `call receive with ${JSON.stringify(input)}`;

/** Readers with no name are all shown the same task. Each is offered a name, and only one can claim the task by it. */
function offerSession(mail: ShownMail[]): string {
  const ack = mail.filter(({ message }) => message.type !== 'task_delegation').map(({ ref }) => ref);
  const claim = callWith({ session: randomBytes(8).toString('hex'), ack });
  return `Other sessions may be shown this task too. Before you start, ${claim}, and do the task that you get then. Pass that session from now on.`;
}

export async function receive(
  bus: BusAccess,
  { ack, session, seconds, max_tasks }: Reading,
): Promise<Report> {
  const { call, onClaim } = bus;
  const member = bus.member ?? (session ? { instance: `mcp-${session}`, untimed: true } : undefined);
  const endMs = Date.now() + seconds * 1000;
  await ackMatching(call, ack, ({ delivery: { ref } }) => ack.includes(ref) && ref, member);
  const { auto_ack } = (await call('whoami', {})).agent;
  const read: ShownMail[] = [];
  let shownTask: string | undefined;
  const consider = async (message: Delivered): Promise<boolean> => {
    if (ack.includes(message.delivery.ref)) return true;
    // One that went back would count as unread. A task's briefing lists its instructions, so none is lost by an ack.
    const instructed = instructedTask(message);
    if (instructed !== undefined && instructed === shownTask) return true;
    // One task at a time, or the idle limits of the others would run while the model works on the first.
    if (shownTask) return false;
    if (message.type === 'task_delegation') {
      if (!(await startTask(call, message))) return true;
      shownTask = message.task.id;
      onClaim?.(message.delivery.receipt);
    }
    read.push(await show(call, message));
    return instructed !== undefined;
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
    if (read.length > 0) {
      // What came before a task may be its context, so it is cut and never left out.
      const mail = shownTask ? read : thatFits(read);
      const more = left.length > mail.length ? ' More is waiting behind it.' : '';
      const acking = `This comes again until you ${callWith({ session, ack: mail.map(({ ref }) => ref) })}.${more}`;
      const sources = mail.toSorted((a, b) => bytesOf(b) - bytesOf(a)).flatMap(sourcesOf);
      return report({ mail }, shownTask && !member && !auto_ack ? offerSession(mail) : acking, ...sources);
    }
    if (acked.length === 0) break;
  }
  return report({ mail: [] }, 'No mail. Call receive again to go on waiting.');
}
