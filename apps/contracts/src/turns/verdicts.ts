import { type Commands, type Proposal } from '#domain';
import { RemitError, stringifyJson } from '#protocol';
import { hasContent } from '../envelope/json';
import { Problems } from '../envelope/problems';
import { contractToVerify } from '../permissions';
import { about, type ContractsState, type OpenContract } from '../state';
import { raced, stillOpen } from './access';
import { firstUse } from './idempotency';
import { closeInquiry, tellOwner, tellResumed } from './resumption';
import { summarize } from './views';

const EVIDENCE_BYTES = 64 * 1024;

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

function assertEvidence(evidence: unknown): void {
  const problems = new Problems();
  if (!hasContent(evidence) || typeof evidence === 'boolean') {
    problems.add(
      'EVIDENCE_REQUIRED',
      'evidence',
      'is required for a verdict: say what you checked, and what you saw',
    );
  }
  problems.throwIfAny();
  if (Buffer.byteLength(stringifyJson(evidence)) > EVIDENCE_BYTES) {
    throw new RemitError(
      'TOO_LARGE',
      `A verdict's evidence holds up to ${EVIDENCE_BYTES} bytes. Store the rest as an artifact.`,
    );
  }
}

export const verifyCommands: Commands<ContractsState, 'verifyContract'> = {
  verifyContract: (state, command, context) => {
    const { caller, input, body, idempotencyKey: key } = command;
    const { contract_id, close, result, evidence } = input;
    const by = caller.id;
    const found = contractToVerify(state, contract_id, caller);
    const passedBefore =
      result === 'pass' && found.finalized?.verified_by === by && found.finalized.close === close;
    if (passedBefore || firstUse(state, contract_id, command, { type: 'contract.verified', body }, context)) {
      return { events: [], reply: { ...summarize(found), duplicate: true } };
    }
    const contract = stillOpen(found);
    assertAwaitsVerdict(contract, close);
    assertEvidence(evidence);
    const events: Proposal[] = [
      { type: 'contract.verified', ...about(contract.terms), by, close, result, key, body },
      ...closeInquiry(state, contract, `${by} gave a verdict`),
      result === 'pass'
        ? tellOwner(contract, 'contract.verified', { close, by }, context)
        : tellResumed(contract, { cause: 'verification.failed', by, evidence }, context),
    ];
    return raced(contract, events, context, (judged) => ({ ...summarize(judged), duplicate: false }));
  },
};
