import { iso } from '#domain';
import { quote, type Rejection, RemitError } from '#protocol';
import { digestOf } from '../envelope/digests';
import { commandDigest } from '../envelope/runs';
import type { Approval, ContractsState, OpenContract } from '../state';

/** A contract remembers the command sets that were rejected, so that asking again cannot wear a human down. */

const MAX_REJECTIONS = 3;

export const wordsDigestOf = (commands: readonly string[]): string => digestOf(commands.map(commandDigest));

export function rejectionsOf(contract: OpenContract | undefined, digest: string): Rejection[] | undefined {
  const same = contract?.rejectedSets?.filter(({ words_digest }) => words_digest === digest);
  return same?.length ? same.map(({ rejection }) => rejection) : undefined;
}

export function rememberRejection({ contracts }: ContractsState, approval: Approval): void {
  const { approval_id, contract_id, words_digest, status, ended } = approval;
  const contract = contracts.get(contract_id);
  if (!contract || status !== 'rejected' || !ended?.by) return;
  const rejection = { approval_id, by: ended.by, at: iso(ended.at), reason: ended.reason ?? null };
  contracts.update(contract_id, {
    rejectedSets: [...(contract.rejectedSets ?? []), { words_digest, rejection }],
  });
}

export function assertMayAskAgain(contract: OpenContract, digest: string): void {
  const rejections = rejectionsOf(contract, digest) ?? [];
  if (rejections.length < MAX_REJECTIONS) return;
  const reasons = rejections.map(({ by, reason }) => `by ${by}${reason ? ` (${quote(reason)})` : ''}`);
  throw new RemitError(
    'ALREADY_DECIDED',
    `These commands were rejected ${rejections.length} times: ${reasons.join(', ')}. This contract cannot ask for them again. Go on without them, or close as BLOCKED.`,
  );
}
