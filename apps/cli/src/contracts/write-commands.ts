import type { Command } from 'commander';
import type { EnvelopePatch } from '#protocol';
import { progressOf } from '#protocol/briefing';
import { parseJson } from '#protocol/json';
import { report, UsageError } from '../failure';
import { action, type Session } from '../session';
import { json } from '../terminal';
import { type DraftFlags, onDraft, pathOf, target } from './drafts';

// `add` runs very often, so modules that only other subcommands need are loaded lazily.

interface WriteFlags extends DraftFlags {
  file?: string;
  key?: string;
}

const TAKES_TEXT =
  /^(report_prose|work_phase|agent_status\.(agent_state|agent_id|next_action)|input_request\.question|evidence_report\.verification\.(result|type|command|method)|approval_request\.(exact_content|commit|operation)|failure_report\.(attempted|symptom|component|severity))$/;
const HOLDS_TEXT = /^(evidence_report|agent_status|input_request|approval_request|failure_report)\.\w+$/;

/** JSON where the field takes it, else text: an output that happens to be JSON stays the output. */
function valueOf(verb: 'set' | 'add', field: string, text: string): unknown {
  const isPinnedFile = field === 'evidence_report.files_checked' && text.trimStart().startsWith('{');
  if (verb === 'set' ? TAKES_TEXT.test(field) : HOLDS_TEXT.test(field) && !isPinnedFile) return text;
  try {
    return parseJson(text);
  } catch {
    if (isPinnedFile) throw new UsageError('A pinned file is JSON: {"path":"src/a.ts","commit":"4be19c7"}.');
    return text;
  }
}

async function textOf(given: string | undefined, file: string | undefined, what: string): Promise<string> {
  if (file === undefined && given !== undefined) return given;
  if (file === undefined || given !== undefined) throw new UsageError(`Give ${what}, and only one of them.`);
  return (await import('../input.js')).readText(file);
}

const write =
  (verb: 'set' | 'add') =>
  async (session: Session, name: string, given: string | undefined, flags: WriteFlags): Promise<void> => {
    const field = verb === 'add' ? pathOf(name) : name;
    const value = valueOf(verb, field, await textOf(given, flags.file, 'a value or --file'));
    const params = { ...(await target(session, flags)), field, value };
    const answer = await session.call(verb === 'set' ? 'setContractField' : 'addContractEntry', params, {
      idempotencyKey: flags.key,
    });
    session.show(answer, () => `${answer.contract_id}: ${progressOf(answer)}`);
  };

/** The parent command reads `--json` as its own flag, so the patch after it arrives as an argument. */
async function fill(
  session: Session,
  given: string | undefined,
  flags: WriteFlags & { json?: string; jsonFile?: string },
): Promise<void> {
  try {
    const text = await textOf(given ?? flags.json, flags.jsonFile, '--json PATCH or --json-file PATH');
    const patch = (await import('#protocol/validation')).readObject(text, 'INVALID_REQUEST') as EnvelopePatch;
    const answer = await session.call(
      'fillContract',
      { ...(await target(session, flags)), patch },
      { idempotencyKey: flags.key },
    );
    process.stdout.write(`${json(answer)}\n`);
  } catch (error) {
    process.exitCode = report(error, true);
  }
}

async function run(
  session: Session,
  words: string[],
  flags: DraftFlags & { expect?: string },
): Promise<void> {
  const { recordOf, runCheck } = await import('#sdk/contracts/command-runner');
  const { Artifacts } = await import('#sdk/artifacts');
  const draft = await target(session, flags);
  // Being refused after a long run would lose its outcome.
  await session.call('fillContract', { ...draft, patch: {} });
  const check = await runCheck(words, {
    expect: flags.expect,
    withCommit: true,
    artifacts: new Artifacts(session.client.credentials),
    onOutput: (text, stream) => process[session.asJson ? 'stderr' : stream].write(text),
  });
  for (const [operation, fields] of recordOf(check, flags))
    await session.call(operation, { ...draft, ...fields });
  const { command, exitCode, output, passed } = check;
  if (session.asJson)
    session.show({ contract_id: draft.contract_id, command, exit_code: exitCode, passed, output }, String);
  session.hint(`Recorded in ${draft.contract_id}: exit ${exitCode}, ${passed ? 'pass' : 'fail'}.`);
  process.exitCode = exitCode || Number(!passed);
}

export function addWriting(contract: Command): void {
  const writing = (usage: string, description: string): Command =>
    onDraft(contract.command(usage))
      .description(description)
      .option('--key <key>', 'makes running this again harmless');
  const fromFile = ['--file <path>', 'read the value from a file, or standard input for -'] as const;
  writing('set <field> [value]', 'set a field; the value is JSON where the field takes it, else text')
    .option(...fromFile)
    .action(action(write('set')));
  writing(
    'add <field> [value]',
    'add an entry to an evidence list, such as key_outputs, or to any list by its path',
  )
    .option(...fromFile)
    .action(action(write('add')));
  writing('fill [patch]', 'merge a JSON patch, which erases no evidence; prints JSON')
    .option('--json <patch>', 'the patch')
    .option('--json-file <path>', 'a file that holds it, or - for standard input')
    .action(action(fill));
  onDraft(contract.command('run <command...>'))
    .description(
      'run a check with no shell, record its output and verdict, and exit as it did; put -- before it',
    )
    .option('--expect <text>', 'it passes only if its output holds this')
    .action(action(run));
}
