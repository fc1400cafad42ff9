import { type Command, type CommandOf, evolveBy, type HangUp, identityEvolutions, type Poll } from '#domain';
import type { CompleteSpec } from '#service';
import { deadLetterCommands, deadLetterOverflow, deadLetterQueries } from './dead-letters';
import { Dispatcher } from './dispatcher';
import { mailEvolutions } from './evolutions';
import { ackPrefetchKeys, receiptCommands } from './receipts';
import { ackTimeouts, removals } from './release';
import { createState, type RouterState } from './state';
import { statusQueries } from './status';

/** Inboxes, leases, retries and dead letters. */
export const router: CompleteSpec<RouterState, 'router', 'receive' | 'hangUp' | 'whoWaits'> = {
  decider: {
    service: 'router',
    version: 2,
    reads: ['policy', 'contracts'],
    createState,
    evolve: evolveBy<RouterState>(identityEvolutions, mailEvolutions),
    timers: [ackTimeouts, removals, deadLetterOverflow],
  },
  commands: { ...receiptCommands, ...deadLetterCommands },
  prefetchKeys: (state, command) =>
    command.operation === 'ack' ? ackPrefetchKeys(state, command as CommandOf<'ack'>) : undefined,
  queries: { ...statusQueries, ...deadLetterQueries },
  lead: (leader) => {
    const dispatcher = new Dispatcher(leader);
    return {
      receive: (command: Command<Poll>) => dispatcher.receive(command),
      hangUp: (command: Command<HangUp>) => dispatcher.hangUp(command),
      whoWaits: ({ input }: Command<string[]>) => input.filter((agent) => dispatcher.waits(agent)),
    };
  },
};
