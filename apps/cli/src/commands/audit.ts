import type { Command } from 'commander';
import { download, proofFileName } from '../audit/download';
import { type Filters, filtered, search, tail } from '../audit/records';
import { TaskProofReader } from '../audit/task-proof';
import { verify } from '../audit/verify';
import { witness } from '../audit/witness';
import { decimal, integer, paged } from '../options';
import { clientCommand, examples, operatorAction } from '../session';

const KEY = "the log's public key, as `remit audit key` prints it, or a file that holds it";
const NO_BODIES = ['--no-bodies', 'leave out what people and agents wrote; the rest still verifies'] as const;

interface FileOptions {
  out?: string;
  bodies: boolean;
}

export function command(): Command {
  const audit = clientCommand('audit', 'read the audit log, and prove what it says');
  audit.addHelpText(
    'after',
    examples(
      'remit audit tail --agent worker',
      'remit audit search --type approval --since 2h',
      'remit audit key > audit.key',
      'remit audit export --out audit.jsonl && remit audit verify audit.jsonl --key audit.key',
      'remit audit prove --task t-1',
      'remit audit witness --key audit.key --dir witness',
    ),
  );
  filtered(audit.command('tail'))
    .description('print the latest records, then each new one; with --json, one to a line')
    .option('-n, --lines <n>', 'how many earlier records to start with', integer, 10)
    .option('--after <index>', 'start after this record instead', integer)
    .action(operatorAction(tail));
  paged(filtered(audit.command('search')))
    .description('list the records that match every filter')
    .option('--newest-first', 'the default is oldest first')
    .action(operatorAction(search));
  audit
    .command('key')
    .description("print the log's public key")
    .action(
      operatorAction(async (session) => {
        const { origin, key, public_key } = await session.call('getCheckpoint', {});
        session.show({ origin, key, public_key }, () => key);
      }),
    );
  audit
    .command('checkpoint')
    .description('print a signed checkpoint of all that has happened, to keep for `verify --since`')
    .action(
      operatorAction(async (session) => {
        const answer = await session.call('getCheckpoint', {});
        session.show(answer, () => answer.checkpoint.trimEnd());
      }),
    );
  audit
    .command('export')
    .description('write the whole log as JSON Lines, ending with its signed checkpoint')
    .requiredOption('--out <file>', 'where to write it')
    .option(...NO_BODIES)
    .action(
      operatorAction((session, { out, bodies }: Required<FileOptions>) =>
        download(session, out, (after) => session.client.readFilePage('exportAudit', { bodies, after })),
      ),
    );
  audit
    .command('prove')
    .description('write a bundle: the records about one thing, each with its proof')
    .option('--task <id>', "a task's records")
    .option('--contract <id>', "a contract's records")
    .option('--approval <id>', "an approval's records")
    .option('--index <n>', 'one record', integer)
    .option('--out <file>', 'where to write it (default: ID.proof.jsonl)')
    .option(...NO_BODIES)
    .action(
      operatorAction((session, { out, bodies, ...subject }: FileOptions & Filters & { index?: number }) => {
        const name = proofFileName(Object.values(subject));
        return download(
          session,
          out ?? name,
          (after) => session.client.readFilePage('proveAudit', { ...subject, bodies, after }),
          subject.task === undefined ? undefined : new TaskProofReader(),
        );
      }),
    );
  audit
    .command('verify <file>')
    .description('check an export or a bundle (- is standard input); it needs no bus')
    .requiredOption('--key <key>', KEY)
    .option(
      '--since <checkpoint>',
      'an earlier checkpoint, or a file that holds it, which the export must extend',
    )
    .option('--since-key <key>', "the key that signed that one, if the log's key has changed since")
    .option('--no-signatures', "skip senders' signatures, which take most of the time")
    .action(operatorAction(verify));
  audit
    .command('witness')
    .description("keep the log's checkpoints, and exit 1 if history is ever rewritten")
    .option('--dir <folder>', 'where to keep them', 'remit-witness')
    .option('--key <key>', `${KEY} (default: the first one seen)`)
    .option('--every <seconds>', 'how often to look', decimal, 10)
    .option('--once', 'look once and exit, as from cron')
    .action(operatorAction(witness));
  return audit;
}
