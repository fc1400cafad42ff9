import { Argument, type Command } from 'commander';
import type { ConflictDecision, Params } from '#protocol';
import { paged } from '../options';
import { action, clientCommand, examples } from '../session';
import { age, briefLine, fields, table } from '../terminal';
import { sentView } from '../views';

const DECISIONS: ConflictDecision[] = ['change_a', 'change_b', 'both', 'neither'];

export function command(): Command {
  const conflicts = clientCommand('conflicts', 'list and rule on conflicting changes').addHelpText(
    'after',
    examples(
      'remit conflicts list --file src/cart.ts',
      'remit conflicts resolve ID change_a --rationale "It keeps the public API"',
    ),
  );
  paged(conflicts.command('list'))
    .description('list open conflicts, oldest first')
    .option('--file <path>', 'only those over this file')
    .action(
      action(async (session, filters: Params<'listConflicts'>) => {
        const answer = await session.call('listConflicts', filters);
        const rows = answer.conflicts.map(
          ({ id, from, resolver, created_at, deadline, files_in_conflict }) => ({
            id,
            from,
            resolver,
            age: age(created_at),
            deadline,
            files: briefLine(files_in_conflict),
          }),
        );
        session.show(answer, () => table(rows, 'No open conflicts.'));
      }),
    );
  conflicts
    .command('show <id>')
    .description('show both changes, and the ruling if there is one')
    .action(
      action(async (session, id: string) => {
        const answer = await session.call('getConflict', { id });
        const { conflict, ...known } = answer;
        const { change_a, change_b, agent_analysis } = conflict;
        session.show(answer, () => fields({ ...known, change_a, change_b, agent_analysis }));
      }),
    );
  conflicts
    .command('resolve <id>')
    .description('rule on a conflict; for its resolver and for humans')
    .addArgument(new Argument('<decision>', 'which change stands').choices(DECISIONS))
    .requiredOption('--rationale <text>', 'what both parties are told')
    .action(
      action(
        async (
          session,
          conflict_id: string,
          decision: ConflictDecision,
          { rationale }: { rationale: string },
        ) => {
          const sent = await session.call('send', {
            type: 'conflict_resolution',
            conflict_id,
            decision,
            rationale,
          });
          session.show(sent, () => sentView(sent, `Ruled ${decision}`));
        },
      ),
    );
  return conflicts;
}
