import type { Command } from 'commander';
import { quote, RemitError } from '#protocol/errors';
import { action, clientCommand, examples } from '../session';
import { timeoutOption, waitForAnswer, waitForTask } from '../waits';

/** The form of the ids that the bus makes. Asking for any other as an escalation would only put a refusal on record. */
const REF = /^[0-9a-z]{8,9}[0-9a-f]{4}-[0-9a-z]+$/;

export function command(): Command {
  return clientCommand('wait', 'wait until a task closes or a question is answered')
    .argument('<id>', "a task's id, or an escalation's")
    .addOption(timeoutOption())
    .addHelpText('after', '\nExits 0 only if the task completed or the question was answered.')
    .addHelpText('after', examples('remit wait fix-rounding --timeout 600 && ./deploy'))
    .action(
      action(async (session, id: string, { timeout }: { timeout?: number }) => {
        // Escalations first: their ids come from the bus, and anyone could give a task the same one.
        for (const wait of REF.test(id) ? [waitForAnswer, waitForTask] : [waitForTask]) {
          try {
            return await wait(session, id, timeout);
          } catch (error) {
            if (!(error instanceof RemitError && error.code === 'NOT_FOUND')) throw error;
          }
        }
        throw new RemitError(
          'NOT_FOUND',
          `You can see no task or escalation ${quote(id)}. Try \`remit task list\`.`,
        );
      }),
    );
}
