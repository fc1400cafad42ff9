import { type Command, Option } from 'commander';
import type { Output, Params } from '#protocol';
import { clientCommand, examples, operatorAction } from '../session';
import { table } from '../terminal';
import { amounts, dollars } from '../views';

const GROUPS = ['day', 'agent', 'model'] as const;

function usageView({ rows, total }: Output<'getUsage'>, by: Params<'getUsage'>['by']): string {
  if (rows.length === 0) return 'No usage was reported.';
  const cells = rows.map((row) => ({
    ...Object.fromEntries((by ? [by] : GROUPS).map((group) => [group, row[group]])),
    cost: dollars(row.usd),
    input_tokens: row.input_tokens,
    output_tokens: row.output_tokens,
  }));
  return `${table(cells, '')}\n\nTotal: ${amounts(total)}, as workers reported it.`;
}

export function command(): Command {
  return clientCommand('usage', 'show what was spent, by day, agent and model')
    .addOption(new Option('--by <group>', 'sum over the other two').choices(GROUPS))
    .option('--agent <id>', "only this agent's")
    .option('--team <name>', "only this team's")
    .option('--since <day>', 'the first UTC day, such as 2030-05-04 (default: 30 days ago)')
    .option('--until <day>', 'the last one (default: today)')
    .addHelpText('after', examples('remit usage --by model', 'remit usage --agent dev --by day'))
    .action(
      operatorAction(async (session, { by, agent, team, since, until }: Params<'getUsage'>) => {
        const answer = await session.call('getUsage', { by, agent, team, since, until });
        session.show(answer, () => usageView(answer, by));
        if (answer.truncated)
          session.hint('Some rows are left out, but not from the total. Add --by or --agent.');
      }),
    );
}
