import { countingBytes, evolveBy, identityEvolutions, withinQuota } from '#domain';
import type { CompleteSpec } from '#service';
import { expiries, verdictCommands } from './approvals/decisions';
import { approvalEvolutions } from './approvals/evolutions';
import { approvalQueries } from './approvals/queries';
import { requestCommands } from './approvals/requests';
import { runCommands } from './approvals/reservations';
import { readingCosts } from './reading-costs';
import { type ContractsState, createState } from './state';
import { contractEvolutions } from './turns/evolutions';
import { finalizeCommands } from './turns/finalize';
import { contractQueries } from './turns/queries';
import { answerCommands, inquiries, silentDrafts } from './turns/resumption';
import { verifyCommands } from './turns/verdicts';
import { writeCommands } from './turns/writes';

/** The record of each turn, its verification, and consent to what goes out into the world. */
export const contracts: CompleteSpec<ContractsState, 'contracts'> = {
  decider: {
    service: 'contracts',
    version: 5,
    reads: ['policy'],
    createState,
    evolve: countingBytes(
      evolveBy<ContractsState>(identityEvolutions, contractEvolutions, approvalEvolutions),
    ),
    timers: [inquiries, silentDrafts, expiries],
  },
  commands: withinQuota({
    ...writeCommands,
    ...finalizeCommands,
    ...answerCommands,
    ...verifyCommands,
    ...requestCommands,
    ...verdictCommands,
    ...runCommands,
  }),
  queries: { ...contractQueries, ...approvalQueries },
  costs: readingCosts,
};
