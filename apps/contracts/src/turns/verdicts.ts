import { type Commands, type Context, type Proposal } from '#domain';
import { areOtherCommits, commitIn, type Input, RemitError, stringifyJson } from '#protocol';
import { hasContent } from '../envelope/json';
import { Problems } from '../envelope/problems';
import { contractToVerify } from '../permissions';
import { about, type ContractsState, type OpenContract } from '../state';
import { decideUnlessOvertaken, stillOpen } from './access';
import { requireRunsForPass } from './checks';
import { firstUse } from './idempotency';
import { closeQuestion, tellOwner, tellResumed } from './resumption';
import { haltRework } from './stalled-verification';
import { summarize } from './views';

const EVIDENCE_BYTES = 64 * 1024;
const CHECKS_BYTES = 512 * 1024;

function assertAwaitsVerdict({ terms: { contract_id }, finalized }: OpenContract, close: number): void {
  if (finalized?.state !== 'NEEDS_VERIFICATION') {
    throw new RemitError(
      'CONTRACT_NOT_FINALIZED',
      `The contract ${contract_id} is not finalized as NEEDS_VERIFICATION, so there is nothing to judge.`,
    );
  }
  if (close !== finalized.close) {
    throw new RemitError(
      'ALREADY_DECIDED',
      `Close ${close} of the contract ${contract_id} is not the work that is handed in now. Read the contract again, and judge that.`,
    );
  }
}

function assertSound(contract: OpenContract, verdict: Input<'verifyContract'>, context: Context): void {
  const { result, evidence, checks = [] } = verdict;
  const [checked, handedIn] = [commitIn(verdict), contract.finalized?.commit];
  if (areOtherCommits(checked, handedIn)) {
    throw new RemitError(
      'ALREADY_DECIDED',
      `The commit ${checked} is not the work that is handed in. Check ${handedIn}, and judge that.`,
    );
  }
  const problems = new Problems();
  if (checks.length === 0 && (!hasContent(evidence) || typeof evidence === 'boolean')) {
    problems.add(
      'EVIDENCE_REQUIRED',
      'evidence',
      'is required for a verdict: say what you checked, and what you saw',
    );
  }
  if (result === 'pass') requireRunsForPass(contract, checks, handedIn ?? checked, context, problems);
  problems.throwIfAny();
  assertFits('evidence', evidence ?? null, EVIDENCE_BYTES);
  assertFits('checks', checks, CHECKS_BYTES);
}

function assertFits(field: string, value: unknown, maxBytes: number): void {
  if (Buffer.byteLength(stringifyJson(value)) <= maxBytes) return;
  throw new RemitError(
    'TOO_LARGE',
    `A verdict's ${field} holds up to ${maxBytes} bytes. Store the rest as an artifact.`,
  );
}

export const verifyCommands: Commands<ContractsState, 'verifyContract'> = {
  verifyContract: (state, command, context) => {
    const { caller, input, body, idempotencyKey: key } = command;
    const { contract_id, close, result, evidence, checks } = input;
    const by = caller.id;
    const found = contractToVerify(state, contract_id, caller);
    const passedBefore =
      result === 'pass' && found.finalized?.verified_by === by && found.finalized.close === close;
    if (passedBefore || firstUse(state, contract_id, command, { type: 'contract.verified', body }, context)) {
      return { events: [], reply: { ...summarize(found), duplicate: true } };
    }
    const contract = stillOpen(found);
    assertAwaitsVerdict(contract, close);
    assertSound(contract, input, context);
    const events: Proposal[] = [
      {
        type: 'contract.verified',
        ...about(contract.terms),
        by,
        close,
        result,
        commit: commitIn(input),
        key,
        body,
      },
      ...closeQuestion(state, contract, `${by} gave a verdict`),
      ...(result === 'pass'
        ? [tellOwner(contract, 'contract.verified', { close, by }, context)]
        : (haltRework(state, contract, context) ?? [
            tellResumed(contract, { cause: 'verification.failed', by, evidence, checks }, context),
          ])),
    ];
    return decideUnlessOvertaken(contract, events, context, (judged) => ({
      ...summarize(judged),
      duplicate: false,
    }));
  },
};
