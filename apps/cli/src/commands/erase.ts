import { randomUUID } from 'node:crypto';
import type { Command } from 'commander';
import type { ErasureView } from '#protocol';
import { RemitError } from '#protocol/errors';
import { UsageError } from '../failure';
import { integer } from '../options';
import { clientCommand, examples, operatorAction, type Session } from '../session';
import { countOf } from '../views';

interface Flags {
  task?: string;
  ref?: string;
  record?: number;
  reason: string;
}

async function erase(session: Session, { task: task_id, ref, record, reason }: Flags): Promise<void> {
  if ([task_id, ref, record].filter((each) => each !== undefined).length !== 1)
    throw new UsageError('Give exactly one of --task, --ref and --record.');
  const options = { idempotencyKey: randomUUID() };
  const ask = (): Promise<ErasureView> =>
    session.call('erase', { task_id, ref, record, reason }, options).catch(async (error: unknown) => {
      if (!(error instanceof RemitError) || error.code !== 'UNAVAILABLE') throw error;
      // An erasure far back in a long log outlasts one request. A bus that is away fails this call too.
      await session.call('whoami', {});
      session.hint(`${error.message} Still waiting.`);
      return ask();
    });
  const erasure = await ask();
  session.show(
    erasure,
    () =>
      `Erased ${countOf(erasure.bodies, 'text')} and ${countOf(erasure.artifacts, 'artifact')}. It is on record as ${erasure.id}.`,
  );
}

export function command(): Command {
  return clientCommand('erase', 'as an admin, erase the text of a message or a task for good')
    .option('--task <id>', 'a task and all below it; if it is open, it is cancelled')
    .option('--ref <ref>', 'one message, as `remit send` printed it')
    .option(
      '--record <index>',
      'a pause, resume, bulk cancel or refusal, as `remit audit search` numbers it',
      integer,
    )
    .requiredOption('--reason <text>', 'stays on record, so do not quote the text in it')
    .addHelpText(
      'after',
      examples(
        'remit erase --ref REF --reason "It held a password"',
        'remit erase --task fix-login --reason "Customer data"',
      ),
    )
    .action(operatorAction(erase));
}
