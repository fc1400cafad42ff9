import {
  type CommandOf,
  countingBytes,
  evolveBy,
  identify,
  identityEvolutions,
  instructionEvolutions,
  pauseEvolutions,
  pushAheadEvolutions,
  teamQuotaEvolutions,
  withinQuota,
} from '#domain';
import type { Payload } from '#event-store';
import type { CompleteSpec } from '#service';
import { channelCommands, channelEvolutions, channelQueries } from './agents/channels';
import { registryCommands, registryEvolutions } from './agents/registry';
import { reputationEvolutions, reputationQueries } from './agents/reputation';
import { agentQueries } from './agents/views';
import { artifactQueries, citationEvolutions } from './artifacts/citations';
import { artifactCommands, storageEvolutions, uploadCommands } from './artifacts/uploads';
import { dailyBudgetEvolutions, dailyOverruns, dailyRenewals } from './budgets/daily-budgets';
import { pauseCommands, pausedTaskEvolutions, pauseNotices, pauseQueries } from './budgets/pauses';
import { reportCommands, reportEvolutions, reportPrefetchKeys } from './budgets/reports';
import { budgetLevels, taskBudgetEvolutions } from './budgets/task-budgets';
import { usageQueries } from './budgets/usage-query';
import { erasureEvolutions } from './erasure/evolutions';
import { erasureQueries, requestErasure } from './erasure/requests';
import { announcementEvolutions } from './humans/announcements';
import { answerCommands } from './humans/answers';
import { conflictDeadlines, conflictEvolutions, conflictQueries, mootConflicts } from './humans/conflicts';
import { escalationEvolutions } from './humans/escalations';
import { mootQuestionEvolutions, mootQuestions } from './humans/moot-questions';
import { escalationQueries } from './humans/queue';
import { accountEvolutions } from './mail/accounts';
import { dropBoxEvolutions } from './mail/dropped';
import { chainEvolutions } from './mail/chains';
import { explainToSender } from './mail/send-answer';
import { accept, sendPrefetchKeys } from './mail/send';
import { openBytesEvolutions } from './open-limits';
import { holds } from './retention/holds';
import { createState, type PolicyState } from './state';
import { assignmentEvolutions } from './tasks/assignment';
import { bulkCancelCommands, bulkCancelEvolutions } from './tasks/bulk-cancel';
import { dependencyEvolutions } from './tasks/dependencies';
import { releases } from './tasks/holds';
import { stallEvolutions, stalls } from './tasks/stalls';
import { taskTimer } from './tasks/task-timer';
import { deadlines, endings, idleTimeouts } from './tasks/timers';
import { contractEvolutions } from './tasks/contracts';
import { disputeCommands, disputeEvolutions } from './tasks/disputes';
import { taskEvolutions } from './tasks/evolutions';
import { handoverEvolutions } from './tasks/handover';
import { taskQueries } from './tasks/queries';
import { heartbeatCommands } from './tasks/responses';
import { reviewCommands, reviewTimeouts } from './tasks/scope-review';
import { unheardCancelEvolutions } from './tasks/unheard-cancels';
import { teamCommands, teamEvolutions, teamQueries } from './agents/teams';
import { teamBudgetEvolutions, teamBudgets } from './budgets/team-budgets';
import { consentEvolutions } from './mail/consent';

/** Identities, limits, tasks and the rules of delegation, and what goes to the humans. */
export const policy: CompleteSpec<PolicyState, 'policy'> = {
  decider: {
    service: 'policy',
    version: 4,
    reads: ['router', 'contracts'],
    createState,
    // Those that read the row that a closing takes away, such as reputation, come before tasks.
    evolve: countingBytes(
      evolveBy<PolicyState>(
        identityEvolutions,
        registryEvolutions,
        teamQuotaEvolutions,
        teamEvolutions,
        consentEvolutions,
        accountEvolutions,
        dropBoxEvolutions,
        channelEvolutions,
        reputationEvolutions,
        openBytesEvolutions,
        reportEvolutions,
        pushAheadEvolutions,
        handoverEvolutions,
        unheardCancelEvolutions,
        stallEvolutions,
        taskEvolutions,
        contractEvolutions,
        disputeEvolutions,
        dependencyEvolutions,
        assignmentEvolutions,
        bulkCancelEvolutions,
        instructionEvolutions,
        chainEvolutions,
        pauseEvolutions,
        pausedTaskEvolutions,
        taskBudgetEvolutions,
        dailyBudgetEvolutions,
        teamBudgetEvolutions,
        escalationEvolutions,
        mootQuestionEvolutions,
        conflictEvolutions,
        announcementEvolutions,
        storageEvolutions,
        citationEvolutions,
        erasureEvolutions,
      ),
    ),
    timers: [
      taskTimer(
        endings,
        budgetLevels,
        idleTimeouts,
        releases,
        reviewTimeouts,
        deadlines,
        stalls,
        pauseNotices,
      ),
      dailyOverruns,
      dailyRenewals,
      teamBudgets,
      conflictDeadlines,
      mootQuestions,
      mootConflicts,
    ],
  },
  commands: withinQuota({
    send: (state, { caller, input: message, body, traceparent }, context) => {
      const sender = identify(state, caller);
      const submission = { message, sender, body: body as Payload, instance: caller.instance, traceparent };
      return explainToSender(state, message, accept(state, submission, context));
    },
    ...registryCommands,
    ...teamCommands,
    ...channelCommands,
    ...heartbeatCommands,
    ...reviewCommands,
    ...disputeCommands,
    ...bulkCancelCommands,
    ...reportCommands,
    ...pauseCommands,
    ...answerCommands,
    ...artifactCommands,
  }),
  holds,
  internalCommands: { ...uploadCommands, requestErasure },
  prefetchKeys: (state, command) => {
    const { operation, caller, idempotencyKey } = command;
    if (operation === 'send') return sendPrefetchKeys(state, caller.id, (command as CommandOf<'send'>).input);
    if (operation !== 'reportUsage') return undefined;
    return reportPrefetchKeys(state, (command as CommandOf<'reportUsage'>).input.id, idempotencyKey);
  },
  queries: {
    ...agentQueries,
    ...teamQueries,
    ...reputationQueries,
    ...channelQueries,
    ...taskQueries,
    ...usageQueries,
    ...pauseQueries,
    ...escalationQueries,
    ...conflictQueries,
    ...artifactQueries,
    ...erasureQueries,
  },
};
