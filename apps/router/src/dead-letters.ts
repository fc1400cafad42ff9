import {
  type CommandOf,
  type Commands,
  type Context,
  iso,
  type MailEvent,
  notFound,
  pageOf,
  type Proposal,
  type Queries,
  orderingSenderOf,
  readMessages,
  sortable,
  type Timer,
} from '#domain';
import { storageFull } from '#event-store';
import { quote, RemitError } from '#protocol';
import { copyOf, mailOf } from './mail';
import { mayHandleCopy } from './permissions';
import { assertRepeatLeft } from './repeat-limit';
import { copyKey, type DeadLetter, isOutdated, type RouterState } from './state';

/** How many of one recipient's dead letters stay in memory. An older one is replayed by its ref, from the archive. */
export const MAX_DEAD_LETTERS = 1000;

type Request = CommandOf<'replayDeadLetter'>;
type Undelivered = Pick<DeadLetter, 'mail' | 'agent' | 'from'>;

const listed = (state: RouterState, { caller, input: { ref, agent } }: Request): Undelivered[] =>
  [...state.deadLetters.where('ref', ref)].filter(
    (deadLetter) =>
      mayHandleCopy(state, caller, deadLetter) && (agent ?? deadLetter.agent) === deadLetter.agent,
  );

/** A copy that expired, or that left the list to make room. Of several recipients, one must be named or calling. */
function archived(state: RouterState, { caller, input }: Request, context: Context): Undelivered[] {
  const position = state.statuses.get(input.ref)?.position;
  if (position === undefined) return [];
  const event = context.entry(position).event as MailEvent;
  const mail = mailOf(event, position, context.now);
  const agent = input.agent ?? (mail.shared ? caller.id : event.recipients[0]);
  if (event.ref !== input.ref || agent === undefined || !event.recipients.includes(agent)) return [];
  const deadLetter = { mail, agent, from: orderingSenderOf(event) };
  const { replayable } = state.statuses.get(mail.shared ? copyKey(mail.ref, agent) : mail.ref) ?? {};
  return replayable && mayHandleCopy(state, caller, deadLetter) ? [deadLetter] : [];
}

const agentsOf = (letters: Undelivered[]): string[] => letters.map(({ agent }) => agent).sort();

export const deadLetterCommands: Commands<RouterState, 'replayDeadLetter' | 'discardDeadLetter'> = {
  replayDeadLetter: (state, command, context) => {
    const { caller, input } = command;
    const inMemory = listed(state, command);
    const letters = inMemory.length > 0 ? inMemory : archived(state, command, context);
    if (letters.length === 0) throw notFound('dead letter', input.ref);
    for (const { mail, agent } of letters) {
      if (isOutdated(state, mail)) {
        const message = `The task ${quote(mail.task_id as string)} has closed or gone out again, so this is not delivered. Discard it.`;
        throw new RemitError('TASK_CLOSED', message);
      }
      assertRepeatLeft(state, agent, context.now);
    }
    if (context.storageFull) throw storageFull();
    const events = letters.map((deadLetter): Proposal => {
      const { ref, task_id, at, ...pointer } = deadLetter.mail;
      const archive = inMemory.length > 0 ? undefined : pointer;
      return { type: 'message.replayed', ...copyOf(deadLetter, deadLetter.mail), by: caller.id, archive };
    });
    return { events, reply: { ref: input.ref, replayed: agentsOf(letters) } };
  },

  discardDeadLetter: (state, command) => {
    const { caller, input } = command;
    const letters = listed(state, command);
    if (letters.length === 0) throw notFound('dead letter', input.ref);
    return {
      events: letters.map((each) => ({
        type: 'message.discarded',
        ...copyOf(each, each.mail),
        by: caller.id,
      })),
      reply: { ref: input.ref, discarded: agentsOf(letters) },
    };
  },
};

export const deadLetterOverflow: Timer<RouterState, DeadLetter> = {
  table: (state) => state.deadLetters,
  dueAt: ({ agent }, { deadLetters }) =>
    deadLetters.count('agent', agent) > MAX_DEAD_LETTERS ? 0 : undefined,
  fire: ({ agent }, { deadLetters }) =>
    [...deadLetters.where('agent', agent)]
      .sort((a, b) => a.at - b.at || a.mail.position - b.mail.position)
      .slice(0, -MAX_DEAD_LETTERS)
      .map((deadLetter) => ({ type: 'message.archived', ...copyOf(deadLetter, deadLetter.mail) })),
};

export const deadLetterQueries: Queries<RouterState, 'listDeadLetters'> = {
  listDeadLetters: async (context, { caller, input }) => {
    const letters = [...context.state.deadLetters.values()].filter(
      (deadLetter) =>
        mayHandleCopy(context.state, caller, deadLetter) &&
        [undefined, deadLetter.agent, deadLetter.from].includes(input.agent),
    );
    const keyOf = ({ mail, agent }: DeadLetter): string => `${sortable(mail.position)} ${agent}`;
    const { items, next } = await readMessages(
      context,
      pageOf(letters, keyOf, input),
      ({ mail }) => mail.position,
      keyOf,
    );
    const dead_letters = items.map(([{ agent, attempts, at }, deadLetter]) => {
      const { ref, id, from } = deadLetter.event;
      return { ref, id, from, to: agent, attempts, dead_lettered_at: iso(at), message: deadLetter.message() };
    });
    return { dead_letters, total: letters.length, next };
  },
};
