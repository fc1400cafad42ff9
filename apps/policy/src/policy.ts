import { type CommandOf, countingBytes, evolveBy, identify, identityEvolutions, withinQuota } from '#domain';
import type { Payload } from '#event-store';
import type { CompleteSpec } from '#service';
import { channelCommands, channelEvolutions, channelQueries } from './agents/channels';
import { registryCommands, registryEvolutions } from './agents/registry';
import { reputationEvolutions, reputationQueries } from './agents/reputation';
import { agentQueries } from './agents/views';
import { artifactQueries, citationEvolutions } from './artifacts/citations';
import { artifactCommands, storageEvolutions, uploadCommands } from './artifacts/uploads';
import { announcementEvolutions } from './humans/announcements';
import { answerCommands } from './humans/answers';
import { conflictDeadlines, conflictEvolutions, conflictQueries, mootConflicts } from './humans/conflicts';
import { escalationEvolutions } from './humans/escalations';
import { mootQuestionEvolutions, mootQuestions } from './humans/moot-questions';
import { escalationQueries } from './humans/queue';
import { accountEvolutions } from './mail/accounts';
import { dropBoxEvolutions } from './mail/dropped';
import { explainToSender } from './mail/send-answer';
import { accept, sendPrefetchKeys } from './mail/send';
import { openBytesEvolutions } from './open-limits';
import { createState, type PolicyState } from './state';
import { deadlines, idleTimeouts } from './tasks/timers';
import { contractEvolutions } from './tasks/contracts';
import { taskEvolutions } from './tasks/evolutions';
import { handoverEvolutions } from './tasks/handover';
import { taskQueries } from './tasks/queries';
import { heartbeatCommands } from './tasks/responses';
import { reviewCommands, reviewTimeouts } from './tasks/scope-review';

/** Identities, limits, tasks and the rules of delegation, and what goes to the humans. */
export const policy: CompleteSpec<PolicyState, 'policy'> = {
  decider: {
    service: 'policy',
    version: 2,
    reads: ['router', 'contracts'],
    createState,
    // Reputation and open bytes come before tasks, because they read the row that a closing takes away.
    evolve: countingBytes(
      evolveBy<PolicyState>(
        identityEvolutions,
        registryEvolutions,
        accountEvolutions,
        dropBoxEvolutions,
        channelEvolutions,
        reputationEvolutions,
        openBytesEvolutions,
        handoverEvolutions,
        taskEvolutions,
        contractEvolutions,
        escalationEvolutions,
        mootQuestionEvolutions,
        conflictEvolutions,
        announcementEvolutions,
        storageEvolutions,
        citationEvolutions,
      ),
    ),
    timers: [idleTimeouts, deadlines, reviewTimeouts, conflictDeadlines, mootQuestions, mootConflicts],
  },
  commands: withinQuota({
    send: (state, { caller, input: message, body, traceparent }, context) => {
      const sender = identify(state, caller);
      const submission = { message, sender, body: body as Payload, instance: caller.instance, traceparent };
      return explainToSender(state, message, accept(state, submission, context));
    },
    ...registryCommands,
    ...channelCommands,
    ...heartbeatCommands,
    ...reviewCommands,
    ...answerCommands,
    ...artifactCommands,
  }),
  internalCommands: uploadCommands,
  prefetchKeys: (state, command) =>
    command.operation === 'send'
      ? sendPrefetchKeys(state, command.caller.id, (command as CommandOf<'send'>).input)
      : undefined,
  queries: {
    ...agentQueries,
    ...reputationQueries,
    ...channelQueries,
    ...taskQueries,
    ...escalationQueries,
    ...conflictQueries,
    ...artifactQueries,
  },
};
