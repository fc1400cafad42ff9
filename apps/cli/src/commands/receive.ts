import type { Command } from 'commander';
import type { Delivered } from '#protocol';
import { briefingFor } from '#protocol/briefing';
import { decimal, integer } from '../options';
import { action, clientCommand, examples, type Session } from '../session';
import { fields } from '../terminal';

interface Flags {
  max?: number;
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
    .option('--wait <seconds>', 'wait this long for the first, up to 60', decimal)
    .option('--ack', 'ack them once they are printed')
    .option('--instance <name>', 'which running copy of the agent this is (default: "default")')
    .option('--proof', "include each sender's signed bytes and signature")
    .addHelpText(
      'after',
      examples('remit receive --wait 30 --ack', "remit receive --json | jq '.messages[]'"),
    )
    .action(
      action(async (session, { max, wait, instance, proof, ack }: Flags) => {
        const answer = await session.call('receive', { max, wait, instance, proof });
        const text = session.asJson ? '' : await views(session, answer.messages);
        session.show(answer, () => text);
        const receipts = answer.messages.map(({ delivery }) => delivery.receipt);
        if (receipts.length === 0) return;
        if (!ack) return session.hint('Confirm with `remit ack RECEIPT…`, or receive with --ack.');
        // What never reached the reader must come again.
        const failure = await new Promise((resolve) => process.stdout.write('', resolve));
        if (!failure) await session.call('ack', { receipts });
      }),
    );
}
