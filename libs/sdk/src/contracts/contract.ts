import type {
  ApprovalView,
  Close,
  ClosingState,
  CommandSet,
  ContractView,
  EnvelopePatch,
  EvidenceList,
  FailureReport,
  Finding,
  Output,
  UsageReport,
  WorkPhase,
} from '#protocol';
import { isEvidenceList } from '#protocol/envelope';
import { RemitError } from '#protocol/errors';
import { type Closing, finalizeRequest } from '#protocol/finalize-request';
import { merge } from '#protocol/json';
import { contentDigest } from '#protocol/request-ids';
import { shorten, tailOf } from '#protocol/text';
import { Recorder } from './recorder';
import {
  type Check,
  type CheckOptions,
  type Ran,
  recordedRuns,
  recordOf,
  runApproved,
  runCheck,
  type RunOptions,
} from './command-runner';
import { isRetryable } from '../tasks/retryable-errors';
import type { TaskRun } from '../tasks/task-run';

export type Outcome = NonNullable<Close['outcome']>;

/** How much of it a contract's history keeps. */
const NEXT_ACTION_LENGTH = 200;

const NO_EVIDENCE = `A task completes only with evidence and a passed check, and the SDK invents neither. In the handler, add:
  contract.add('key_outputs', 'what you found');
  await contract.check('npm test'); // or, having checked it yourself: contract.reviewed('what you checked');`;

/**
 * The record of a handler's turn. Writes are stored in the order of the calls, whether they are awaited or
 * not, and returning from the handler finalizes it.
 */
export class Contract {
  readonly id: string;
  private readonly recorder: Recorder;
  /** Why a write that was not at fault is missing from the contract. */
  private lostWrite?: RemitError;
  private verifies = false;

  constructor(private readonly run: TaskRun) {
    const { contract_id, turn: number } = run.delegation;
    const { host } = run;
    this.id = contract_id as string;
    this.recorder = new Recorder(
      ([operation, write]) => host.record(operation, { contract_id: this.id, turn: number, ...write }),
      run.isFirstRun && !run.hasChecks,
      (error) => {
        if (isRetryable(error)) this.lostWrite = error as RemitError;
        if (!run.aborted) host.onError(error);
      },
    );
  }

  /** Declares the phase whose work begins now. */
  phase(phase: WorkPhase): Promise<void> {
    return this.set('work_phase', phase);
  }

  /** Adds to an evidence list, or to any list by its dotted path. */
  add(list: EvidenceList | (string & {}), finding: Finding): Promise<void> {
    const field = isEvidenceList(list) ? `evidence_report.${list}` : list;
    return this.recorder.write(['addContractEntry', { field, value: finding }]);
  }

  set(field: string, value: unknown): Promise<void> {
    this.verifies ||= field.startsWith('evidence_report');
    return this.recorder.write(['setContractField', { field, value }]);
  }

  fill(patch: EnvelopePatch): Promise<void> {
    this.verifies ||= Boolean(patch.evidence_report?.verification);
    return this.recorder.write(['fillContract', { patch }]);
  }

  /** Records that the work changed this file. The task's checks must run again after that. */
  changed(path: string): Promise<void> {
    return this.add('files_checked', { path, changed: true });
  }

  /**
   * Records what this program saw a model or another process do, marked apart from what that one claims.
   * `commit` is what was checked out when the commands ran.
   */
  observe(findings: Partial<Record<EvidenceList, Finding[]>>, commit?: string): Promise<void> {
    return this.recorder.write([
      'fillContract',
      { patch: { evidence_report: findings }, observed: true, commit },
    ]);
  }

  /** Runs a command with no shell, and records it, its output and its verdict. The last check is the one that counts. */
  async check(command: string | readonly string[], options: CheckOptions = {}): Promise<Check> {
    const check = await runCheck(command, {
      signal: this.run.signal,
      artifacts: this.run.host.artifacts,
      withCommit: this.run.hasChecks,
      ...options,
    });
    return this.recordCheck(check, options);
  }

  /** @internal */
  async recordCheck(check: Check, options: CheckOptions): Promise<Check> {
    this.verifies = true;
    await Promise.all(recordOf(check, options).map((write) => this.recorder.write(write)));
    return check;
  }

  /** States that the handler has checked its own work and found it right, and what it checked. */
  reviewed(what: string): Promise<void> {
    return this.set('evidence_report.verification', { type: 'self_review', reviewed: what, result: 'pass' });
  }

  /** The stored contract, with what earlier turns found and what a verifier said. */
  async view(): Promise<ContractView> {
    await this.recorder.flushed();
    return this.run.host.call('getContract', { contract_id: this.id });
  }

  /** Asks the delegator, and resolves to the answer. */
  needsInput(question: string, options: string[]): Promise<string> {
    // The history keeps only this text of a close, so the digest tells questions apart there.
    const digest = contentDigest({ question, options }).slice(0, 8);
    const nextAction = `await the answer to: ${shorten(question, 120)} (${digest})`;
    return this.awaitAnswer('NEEDS_INPUT', nextAction, { input_request: { question, options } });
  }

  /** Tells the humans what must happen before the work can go on, and resolves to their answer. */
  blocked(nextAction: string, failure?: FailureReport): Promise<string> {
    return this.awaitAnswer('BLOCKED', nextAction, { failure_report: failure });
  }

  /**
   * Asks a human to sign these commands. Resolves once that is decided: look at `status`. A later run of the
   * handler gets the same decision, so a set that has run since is `approved` again.
   */
  async requestApproval({ commands, rationale, commit }: CommandSet): Promise<ApprovalView> {
    const { host, history, delegation } = this.run;
    const set = { commands, rationale, commit };
    const { id, giveUp } = history.next(contentDigest(set));
    const { approval_id, status } = await host
      .call(
        'requestApproval',
        { contract_id: this.id, turn: delegation.turn, ...set },
        { idempotencyKey: id },
      )
      .catch(giveUp);
    if (status === 'pending') {
      if ((await this.view()).approval_id !== approval_id)
        await this.close({ state: 'APPROVAL_REQUEST', approval: { approval_id, ...set } });
      await host.resumption(this.run);
    }
    const approval = await host.call('getApproval', { approval_id });
    const isUnusable = approval.status === 'frozen' || approval.status === 'expired';
    if (isUnusable && (await history.endedBeforeRetry(approval.closed_at))) return this.requestApproval(set);
    const hasRun = approval.status === 'executed' || approval.status === 'frozen';
    return hasRun ? { ...approval, status: 'approved' } : approval;
  }

  /**
   * Runs an approved set, and records each command. Throws if it is not approved, or if a command fails. A command
   * that an earlier run of the handler ran is not run again, and its recorded outcome is returned.
   */
  async runApproved(
    { approval_id }: Pick<ApprovalView, 'approval_id'>,
    options: RunOptions = {},
  ): Promise<Ran[]> {
    const { host, signal, delegation, history } = this.run;
    const isFirstCall = history.next(approval_id).occurrence === 1;
    await this.recorder.flushed();
    const before = await host.call('getApproval', { approval_id });
    const earlier = isFirstCall && before.steps.length > 0 ? recordedRuns(before, await this.view()) : [];
    if (isFirstCall && before.status === 'executed') return earlier;
    const { approval, ran } = await runApproved(host.call, approval_id, {
      signal,
      artifacts: host.artifacts,
      ...options,
      contract_id: this.id,
      turn: delegation.turn,
      onPaused: () => {
        this.run.pause.pause();
        return this.run.untilResumed();
      },
    });
    if (approval.status === 'executed') return [...earlier, ...ran];
    throw new RemitError(
      'COMMAND_SET_FROZEN',
      `The set ${approval_id} is ${approval.status}: ${approval.reason}.\n${tailOf(ran.at(-1)?.output ?? '', 2000)}`,
    );
  }

  /** @internal */
  get claimsVerification(): boolean {
    return this.verifies;
  }

  /** @internal Resolves once all that was written is stored. */
  flushed(): Promise<void> {
    return this.recorder.flushed();
  }

  /** @internal What returning from the handler does. */
  async deliver(result: unknown, toVerifier: boolean, usage?: UsageReport): Promise<void> {
    const patch = toVerifier ? { agent_status: { next_action: 'await the verdict' } } : undefined;
    try {
      await this.close({ state: toVerifier ? 'NEEDS_VERIFICATION' : 'COMPLETE', patch, result }, usage);
    } catch (error) {
      const { code, message, details } = error as RemitError;
      if (code === 'CONTRACT_REJECTED' && this.lostWrite) throw this.lostWrite;
      if (!details?.some((each) => each.code === 'EVIDENCE_REQUIRED' || each.code === 'VERIFICATION_RESULT'))
        throw error;
      throw new RemitError(code, `${NO_EVIDENCE}\n${message}`, { details });
    }
  }

  /** Closes the turn with a question, unless an earlier run of the handler did. */
  private async awaitAnswer(state: ClosingState, next_action: string, patch: EnvelopePatch): Promise<string> {
    const summary = shorten(next_action, NEXT_ACTION_LENGTH);
    const { occurrence } = this.run.history.next(`${state} ${summary}`);
    const { history, status } = await this.view();
    const sinceRework = history.slice(
      history.findLastIndex(({ outcome }) => outcome?.cause === 'verification.failed') + 1,
    );
    const same = sinceRework.filter((close) => close.state === state && close.next_action === summary);
    const answered = same.filter(({ outcome }) => outcome?.cause === 'answered')[occurrence - 1];
    if (answered) return answered.outcome?.answer ?? '';
    if (status !== 'waiting' || same.at(-1) !== history.at(-1))
      await this.close({ state, patch: { ...patch, agent_status: { next_action } } });
    return (await this.run.host.resumption(this.run)).answer ?? '';
  }

  private close(closing: Closing, usage?: UsageReport): Promise<Output<'finalizeContract'>> {
    const { host, delegation } = this.run;
    return this.recorder.closeWith((recorded) =>
      host.call('finalizeContract', {
        contract_id: this.id,
        turn: delegation.turn,
        instructions_read: this.run.instructionsSettled,
        usage,
        ...finalizeRequest({ ...closing, patch: merge(recorded, closing.patch ?? {}) }),
      }),
    );
  }
}
