import type { Command } from 'commander';
import type { Delivered } from '#protocol';
import { briefingFor } from '#protocol/briefing';
import { decimal, integer } from '../options';
import { action, clientCommand, examples, type Session } from '../session';
import { fields } from '../terminal';

interface Flags {
  max?: number;
  maxTasks?: number;
  wait?: number;
  instance?: string;
  proof?: boolean;
  ack?: boolean;
}

const flatten = ({ type, from, delivery, ...content }: Delivered): object => ({
  type,
  from,
  ...content,
  ...delivery,
});

/** A message that starts or resumes a turn is followed by its contract. */
async function views(session: Session, messages: Delivered[]): Promise<string> {
  const blocks: string[] = [];
  for (const message of messages) {
    blocks.push(fields(flatten(message)));
    const briefing = await briefingFor(message, (operation, params) => session.call(operation, params));
    if (briefing) blocks.push(briefing, 'How to work under it: remit contract guide');
  }
  return blocks.join('\n\n') || 'No messages.';
}

export function command(): Command {
  return clientCommand('receive', 'take messages from your inbox; they come again until they are acked')
    .option('--max <n>', 'at most this many (default: 100)', integer)
    .option(
      '--max-tasks <n>',
      'claim at most this many more tasks (with --instance, default: hold one)',
      integer,
    )
    .option('--wait <seconds>', 'wait this long for the first, up to 60', decimal)
    .option('--ack', 'ack them once they are printed')
    .option('--instance <name>', 'which running copy of the agent this is (default: "default")')
    .option('--proof', "include each sender's signed bytes and signature")
    .addHelpText(
      'after',
      examples('remit receive --wait 30 --ack', "remit receive --json | jq '.messages[]'"),
    )
    .action(
      action(async (session, { max, maxTasks, wait, instance, proof, ack }: Flags) => {
        // A named instance is one of a pool, and leaves to the others what it cannot start.
        const holdsOne = instance !== undefined && maxTasks === undefined;
        const capacity = holdsOne ? { max_tasks: 1, repeat_tasks: true } : { max_tasks: maxTasks };
        const answer = await session.call('receive', { max, ...capacity, wait, instance, proof });
        const text = session.asJson ? '' : await views(session, answer.messages);
        session.show(answer, () => text);
        const receipts = answer.messages.map(({ delivery }) => delivery.receipt);
        if (receipts.length === 0) return;
        if (!ack) return session.hint('Confirm with `remit ack RECEIPT…`, or receive with --ack.');
        // If the output could not be written, the messages are left unacked.
        const failure = await new Promise((resolve) => process.stdout.write('', resolve));
        if (!failure) await session.call('ack', { receipts });
      }),
    );
}
