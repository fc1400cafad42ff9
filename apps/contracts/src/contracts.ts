import {
  countingBytes,
  evolveBy,
  identityEvolutions,
  instructionEvolutions,
  pauseEvolutions,
  teamQuotaEvolutions,
  withinQuota,
} from '#domain';
import type { CompleteSpec } from '#service';
import { approvalExpiry, decisionCommands } from './approvals/decisions';
import { approvalEvolutions } from './approvals/evolutions';
import { approvalQueries } from './approvals/queries';
import { requestCommands } from './approvals/requests';
import { runCommands } from './approvals/reservations';
import { erasureEvolutions } from './erasure';
import { readCosts } from './read-costs';
import { type ContractsState, createState } from './state';
import { contractEvolutions } from './turns/evolutions';
import { finalizeCommands } from './turns/finalize';
import { contractQueries } from './turns/queries';
import { answerCommands, questions, idleDrafts } from './turns/resumption';
import { overdueVerdicts } from './turns/stalled-verification';
import { verifyCommands } from './turns/verdicts';
import { writeCommands } from './turns/writes';

/** Contracts, their verification, and humans' approvals of commands. */
export const contracts: CompleteSpec<ContractsState, 'contracts'> = {
  decider: {
    service: 'contracts',
    version: 6,
    reads: ['policy', 'router'],
    createState,
    evolve: countingBytes(
      evolveBy<ContractsState>(
        identityEvolutions,
        teamQuotaEvolutions,
        pauseEvolutions,
        instructionEvolutions,
        contractEvolutions,
        approvalEvolutions,
        erasureEvolutions,
      ),
    ),
    timers: [questions, idleDrafts, overdueVerdicts, approvalExpiry],
  },
  commands: withinQuota({
    ...writeCommands,
    ...finalizeCommands,
    ...answerCommands,
    ...verifyCommands,
    ...requestCommands,
    ...decisionCommands,
    ...runCommands,
  }),
  queries: { ...contractQueries, ...approvalQueries },
  *holds({ contracts, approvals }) {
    for (const { terms } of contracts.values())
      yield [terms.task_id === undefined ? 'contract' : 'task', terms.position];
    for (const { position } of approvals.values()) yield ['approval', position];
  },
  costs: readCosts,
};
