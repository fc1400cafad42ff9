import type { Command } from 'commander';
import type { TeamView } from '#protocol';
import { decimal, integer, paged, type Paging } from '../options';
import { clientCommand, examples, operatorAction } from '../session';
import { table } from '../terminal';

interface QuotaFlags {
  rateLimit?: number;
  dailyBytes?: number;
  artifactBytes?: number;
  dailyUsd?: number;
}

const usedOf = (used: number, quota: number | null): string =>
  quota === null ? `${used}` : `${used} of ${quota}`;

const rowOf = ({ name, members, rate_limit, used, ...quotas }: TeamView): Record<string, unknown> => ({
  name,
  members,
  rate_limit,
  bytes_today: usedOf(used.daily_bytes, quotas.daily_bytes),
  artifact_bytes: usedOf(used.artifact_bytes, quotas.artifact_bytes),
  usd_today: usedOf(used.daily_usd, quotas.daily_usd),
});

export function command(): Command {
  const team = clientCommand('team', 'list teams and set their quotas').addHelpText(
    'after',
    examples(
      'remit agent add pay-lead --team payments',
      'remit team set payments --daily-usd 200',
      'remit team list',
    ),
  );
  team
    .command('set <name>')
    .description("replace a team's quotas; one that is left out is lifted")
    .option('--rate-limit <n>', 'messages in any minute', integer)
    .option('--daily-bytes <n>', 'bytes written to the log in a UTC day', integer)
    .option('--artifact-bytes <n>', 'bytes of artifacts kept', integer)
    .option('--daily-usd <dollars>', 'dollars reported in a UTC day', decimal)
    .action(
      operatorAction(async (session, name: string, flags: QuotaFlags) => {
        const answer = await session.call('putTeam', {
          name,
          rate_limit: flags.rateLimit,
          daily_bytes: flags.dailyBytes,
          artifact_bytes: flags.artifactBytes,
          daily_usd: flags.dailyUsd,
        });
        session.show(answer, () => table([rowOf(answer.team)], ''));
      }),
    );
  paged(team.command('list'))
    .description('list the teams, with what each has used of its quotas')
    .action(
      operatorAction(async (session, paging: Paging) => {
        const answer = await session.call('listTeams', paging);
        session.show(answer, () => table(answer.teams.map(rowOf), 'No teams.'));
      }),
    );
  return team;
}
