import { randomUUID } from 'node:crypto';
import type { Command } from 'commander';
import type { Message, Output } from '#protocol';
import { withFields } from '#protocol/json';
import { readObject } from '#protocol/validation';
import { UsageError } from '../failure';
import { readText, readValue } from '../input';
import { action, clientCommand, examples, type Session } from '../session';
import { sentView } from '../views';

interface Flags {
  to?: string;
  channel?: string;
  body?: string;
  replyTo?: string;
  id?: string;
}

/** The user's text goes as it was written, with only `id` and `from` added where it has none. */
async function sendFile(session: Session, file: string, { id }: Flags): Promise<Output<'send'>> {
  const { client } = session;
  const text = await readText(file, 'INVALID_MESSAGE');
  const message = readObject(text, 'INVALID_MESSAGE');
  if (message.type === undefined) return client.call('send', message as Message);
  if (id !== undefined && 'id' in message && message.id !== id) {
    throw new UsageError('The message has an id of its own. Leave out --id.');
  }
  return client.sendText(
    withFields(text, {
      id: 'id' in message ? undefined : (id ?? randomUUID()),
      from: 'from' in message ? undefined : await client.identity(),
    }),
  );
}

async function fromFlags({ to, channel, body, replyTo, id }: Flags): Promise<Message> {
  if (body !== undefined && to !== undefined && channel === undefined) {
    return { type: 'message', id, to, body: (await readValue(body)) as object, in_reply_to: replyTo };
  }
  if (body !== undefined && channel !== undefined && (to ?? replyTo) === undefined) {
    return { type: 'context_broadcast', id, channel, context: (await readValue(body)) as object };
  }
  throw new UsageError('Give a message file, or --body with one of --to and --channel.');
}

export function command(): Command {
  return clientCommand('send', 'send a message of any type, signed if the credentials hold a key')
    .argument('[file]', 'a message in JSON; "-" or a pipe for standard input')
    .option('--to <agent>', 'send --body to this agent')
    .option('--channel <name>', 'broadcast --body to this channel')
    .option('--body <value>', 'text, a JSON object or array, or @FILE')
    .option('--reply-to <ref>', 'the message that this one answers')
    .option('--id <id>', 'your own name for the message, which makes running this again harmless')
    .addHelpText(
      'after',
      examples(
        'remit send --to worker --body "The build is green"',
        `remit send --channel releases --body '{"freeze": true}'`,
        'remit send examples/messages/task_delegation.json',
      ),
    )
    .action(
      action(async (session, file: string | undefined, flags: Flags) => {
        const hasFlags = (flags.to ?? flags.channel ?? flags.body ?? flags.replyTo) !== undefined;
        if (hasFlags && file !== undefined) throw new UsageError('Give a message file or --body, not both.');
        const sent =
          hasFlags || (file === undefined && process.stdin.isTTY)
            ? await session.call('send', await fromFlags(flags))
            : await sendFile(session, file ?? '-', flags);
        session.show(sent, () => sentView(sent));
      }),
    );
}
