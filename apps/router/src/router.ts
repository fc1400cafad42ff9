import {
  type Command,
  type CommandOf,
  evolveBy,
  type HangUp,
  identityEvolutions,
  pauseEvolutions,
  type Poll,
  pushAheadEvolutions,
} from '#domain';
import type { CompleteSpec } from '#service';
import { connectionEvolutions, recordConnection } from './connections';
import { deadLetterCommands, deadLetterOverflow, deadLetterQueries } from './dead-letters';
import { Dispatcher } from './dispatcher';
import { mailEvolutions } from './evolutions';
import { holds } from './holds';
import { ackPrefetchKeys, receiptCommands } from './receipts';
import { ackTimeouts, removals } from './release';
import { createState, type RouterState } from './state';
import { locateMessage, statusQueries } from './status';

/** Inboxes, leases, retries and dead letters. */
export const router: CompleteSpec<RouterState, 'router', 'receive' | 'hangUp' | 'listPools'> = {
  decider: {
    service: 'router',
    version: 3,
    reads: ['policy', 'contracts'],
    createState,
    evolve: evolveBy<RouterState>(
      identityEvolutions,
      pauseEvolutions,
      connectionEvolutions,
      pushAheadEvolutions,
      mailEvolutions,
    ),
    timers: [ackTimeouts, removals, deadLetterOverflow],
  },
  commands: { ...receiptCommands, ...deadLetterCommands },
  holds,
  internalCommands: { locateMessage, recordConnection },
  prefetchKeys: (state, command) =>
    command.operation === 'ack' ? ackPrefetchKeys(state, command as CommandOf<'ack'>) : undefined,
  queries: { ...statusQueries, ...deadLetterQueries },
  lead: (leader) => {
    const dispatcher = new Dispatcher(leader);
    return {
      receive: (command: Command<Poll>) => dispatcher.receive(command),
      hangUp: (command: Command<HangUp>) => dispatcher.hangUp(command),
      listPools: (command: CommandOf<'listPools'>) => dispatcher.listPools(command),
    };
  },
};
