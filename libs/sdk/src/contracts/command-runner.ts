import { type ChildProcessByStdio, spawn } from 'node:child_process';
import { constants } from 'node:os';
import type { Readable, Writable } from 'node:stream';
import type { ApprovalView, ContractView, Output, Params, RemitError } from '#protocol';
import { joinCommand, splitCommand } from '#protocol/commands';
import { outputEntry, ranEntry } from '#protocol/envelope';
import type { Artifacts } from '../artifacts';
import type { CallOperation } from '#protocol/calls';
import { OutputCapture } from './output-capture';

/** Runs commands on this machine, with no shell, and puts what really happened on record. */

type Start = (
  program: string,
  args: string[],
  options: Pick<RunOptions, 'cwd' | 'signal'>,
) => ChildProcessByStdio<Writable | null, Readable, Readable>;

export interface RunOptions {
  cwd?: string;
  /** Aborting it ends the command. */
  signal?: AbortSignal;
  /** Gets the output as it comes. */
  onOutput?: (text: string, stream: 'stdout' | 'stderr') => void;
  /** Where the whole of a long output is stored. */
  artifacts?: Artifacts;
  /** Starts the process, for a caller that supervises its children. Default: `child_process.spawn`. */
  start?: Start;
}

export interface CheckOptions extends RunOptions {
  /** The check passes only if its output also holds this, anywhere in its first 100 Mi characters. */
  expect?: string | RegExp;
  /** Note the commit that is checked out in `cwd`, if there is one. */
  withCommit?: boolean;
}

export interface Ran {
  command: string;
  /** As a shell reports it: 127 if the program cannot be started, and 128 more than a signal that ended it. */
  exitCode: number;
  /** Both streams. Of a long one, the start and the end. */
  output: string;
}

export interface Check extends Ran {
  passed: boolean;
  /** What was checked out when it started. Looked up only with `withCommit`. */
  commit?: string;
}

const SEARCHED_LENGTH = 100 * 1024 ** 2;
const NOT_STARTED = 127;

const startWithoutInput: Start = (program, args, options) =>
  spawn(program, args, { ...options, stdio: ['ignore', 'pipe', 'pipe'] });

/** What a child process's `close` event says, as a shell reports it. */
export function exitCodeOf(code: number | null, killer: NodeJS.Signals | null): number {
  if (killer) return 128 + constants.signals[killer];
  return code !== null && code >= 0 ? code : NOT_STARTED;
}

export function runCommand(command: string, options: RunOptions = {}): Promise<Ran> {
  const [program, ...args] = splitCommand(command);
  return runProgram(command, program, args, options);
}

function runProgram(
  command: string,
  program: string,
  args: string[],
  { cwd, signal, onOutput, artifacts, start = startWithoutInput }: RunOptions,
): Promise<Ran> {
  const capture = new OutputCapture(artifacts);
  const take = (text: string, stream: 'stdout' | 'stderr'): void => {
    onOutput?.(text, stream);
    capture.write(text);
  };
  return new Promise((resolve) => {
    const child = start(program, args, { cwd, signal });
    for (const stream of ['stdout', 'stderr'] as const)
      child[stream].setEncoding('utf8').on('data', (text: string) => take(text, stream));
    child.on('error', (error) => take(`${error.message}\n`, 'stderr'));
    child.on('close', (code, killer) =>
      resolve(capture.text().then((output) => ({ command, exitCode: exitCodeOf(code, killer), output }))),
    );
  });
}

export const passes = ({ exitCode, output }: Ran, { expect = '' }: CheckOptions): boolean =>
  exitCode === 0 && (typeof expect === 'string' ? output.includes(expect) : output.search(expect) >= 0);

/** `command` is one plain command as text, or a program and its arguments. */
export async function runCheck(
  command: string | readonly string[],
  options: CheckOptions = {},
): Promise<Check> {
  const [program = '', ...args] = typeof command === 'string' ? splitCommand(command) : command;
  const { expect = '', onOutput } = options;
  const commit = options.withCommit ? await checkedOutCommit(options) : undefined;
  // Apart from the kept output, which lacks the middle and has words of ours in its place.
  let whole = '';
  const ran = await runProgram(typeof command === 'string' ? command : joinCommand(command), program, args, {
    ...options,
    onOutput: (text, stream) => {
      onOutput?.(text, stream);
      if (expect) whole += text.slice(0, SEARCHED_LENGTH - whole.length);
    },
  });
  return { ...ran, passed: passes({ ...ran, output: whole }, options), ...(commit && { commit }) };
}

export type ContractWrite = [
  operation: 'addContractEntry' | 'setContractField',
  write: Pick<Params<'setContractField'>, 'field' | 'value' | 'observed' | 'commit'>,
];

/** The verdict goes first, so that a contract too full for the output never keeps an earlier pass. */
export function recordOf(
  { command, exitCode, output, passed, commit }: Check,
  { expect }: CheckOptions,
): ContractWrite[] {
  const details = `exit ${exitCode}${expect ? `; the output was to hold ${String(expect)}` : ''}`;
  const writes: ContractWrite[] = [
    [
      'setContractField',
      {
        field: 'evidence_report.verification',
        value: { type: 'command', command, result: passed ? 'pass' : 'fail', details },
      },
    ],
    [
      'addContractEntry',
      {
        field: 'evidence_report.commands_run',
        value: ranEntry(command, exitCode, passed),
        observed: true,
        commit,
      },
    ],
  ];
  if (output.trim())
    writes.push([
      'addContractEntry',
      { field: 'evidence_report.verbatim_outputs', value: outputEntry(command, output), observed: true },
    ]);
  return writes;
}

export interface ApprovedOptions extends RunOptions, Pick<Params<'reserveCommand'>, 'contract_id' | 'turn'> {
  onCommand?: (command: string) => void;
  /** Resolves when a command that a pause held back may be asked for again. Without it, the refusal is thrown. */
  onPaused?: () => Promise<void>;
}

async function checkedOutCommit({ cwd }: RunOptions): Promise<string | undefined> {
  const { exitCode, output } = await runCommand('git rev-parse HEAD', { cwd });
  return exitCode === 0 ? /^[0-9a-f]{40,64}$/m.exec(output)?.[0] : undefined;
}

/** The commands of a set that have run, with the output that its contract holds. */
export function recordedRuns({ commands, steps }: ApprovalView, { envelope }: ContractView): Ran[] {
  const outputs = envelope.evidence_report.verbatim_outputs.filter((entry) => typeof entry === 'string');
  return commands.flatMap((command, i) => {
    const exitCode = steps[i]?.exit_code;
    if (typeof exitCode !== 'number') return [];
    const heading = outputEntry(command, '');
    const output = outputs.findLast((entry) => entry.startsWith(heading))?.slice(heading.length) ?? '';
    return { command, exitCode, output };
  });
}

/** Runs what remains of an approved set, each command once the bus has granted it, and stops at a failure. */
export async function runApproved(
  call: CallOperation,
  approval_id: string,
  options: ApprovedOptions = {},
): Promise<{ approval: ApprovalView; ran: Ran[] }> {
  const { contract_id, turn, signal, onCommand, onPaused } = options;
  const { commands, steps, commit: pinned } = await call('getApproval', { approval_id });
  const ran: Ran[] = [];
  const reserve = async (command: string): Promise<Output<'reserveCommand'>> => {
    signal?.throwIfAborted();
    const commit = pinned === null ? undefined : await checkedOutCommit(options);
    try {
      return await call('reserveCommand', { approval_id, command, commit, contract_id, turn });
    } catch (error) {
      if (!onPaused || (error as RemitError).code !== 'PAUSED') throw error;
      await onPaused();
      return reserve(command);
    }
  };
  // With nothing left the last is asked for again, so that the bus says why it cannot run.
  for (const command of commands.slice(Math.min(steps.length, commands.length - 1))) {
    const { remaining } = await reserve(command);
    onCommand?.(command);
    const outcome = await runCommand(command, options);
    ran.push(outcome);
    await call('settleCommand', { approval_id, exit_code: outcome.exitCode, output: outcome.output });
    if (outcome.exitCode !== 0 || remaining === 0) break;
  }
  return { approval: await call('getApproval', { approval_id }), ran };
}
