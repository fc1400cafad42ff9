import type { Command } from 'commander';
import { paged, type Paging } from '../options';
import { action, clientCommand, examples } from '../session';
import { age, briefLine, line, table } from '../terminal';

const MEMBERSHIP = [
  { verb: 'join', operation: 'joinChannel', outcome: 'is a member of' },
  { verb: 'leave', operation: 'leaveChannel', outcome: 'is not a member of' },
] as const;

const TEAM = ['--team <name>', "if you have no team: this team's channel of that name"] as const;

export function command(): Command {
  const channel = clientCommand('channel', 'join, leave and read broadcast channels').addHelpText(
    'after',
    examples(
      'remit channel join releases',
      'remit send --channel releases --body "Frozen until Monday"',
      'remit channel history releases',
    ),
  );
  for (const { verb, operation, outcome } of MEMBERSHIP) {
    const change = channel
      .command(`${verb} <name>`)
      .description(`${verb} a channel`)
      .option('--agent <id>', "on behalf of this agent; for admins, humans and a private channel's members")
      .action(
        action(async (session, name: string, flags: { agent?: string; team?: string; private?: true }) => {
          const agent = flags.agent ?? (await session.client.identity());
          session.show(
            await session.call(operation, { ...flags, name, agent }),
            () => `${agent} ${outcome} ${line(name)}.`,
          );
        }),
      );
    if (verb === 'join')
      change.option('--private', 'only those who are invited can join from now on').option(...TEAM);
  }
  paged(channel.command('list'))
    .description('list the channels that have members')
    .action(
      action(async (session, paging: Paging) => {
        const answer = await session.call('listChannels', paging);
        session.show(answer, () =>
          table(
            answer.channels.map(({ name, members, team, private: isPrivate }) => ({
              name,
              members,
              team,
              private: isPrivate,
            })),
            'No channels.',
          ),
        );
      }),
    );
  paged(channel.command('history <name>'))
    .alias('messages')
    .option(...TEAM)
    .description("show a channel's broadcasts, oldest first; --json has them whole")
    .action(
      action(async (session, name: string, paging: Paging) => {
        const answer = await session.call('listChannelMessages', { name, ...paging });
        const rows = answer.messages.map((each) => ({
          ref: each.ref,
          from: each.from,
          age: age(each.accepted_at),
          context: briefLine('context' in each ? each.context : undefined),
        }));
        session.show(answer, () => table(rows, 'No broadcasts.'));
      }),
    );
  return channel;
}
