import type { Evolutions } from '#domain';
import { ERASED } from '#protocol';
import type { ContractsState } from './state';
import { summarizeDraft } from './turns/views';

/** Every field of an ended contract's row that comes from a body. An erasure closes a task first, so none is open. */
const ERASED_CONTRACT = {
  summary: { ...summarizeDraft(), next_action: ERASED },
  reason: ERASED,
  'finalized.patch_digest': '',
  'finalized.result_digest': '',
};

export const erasureEvolutions: Evolutions<ContractsState> = {
  'erasure.recorded': ({ endedContracts, approvals, endedApprovals }, { contracts, refusals }) => {
    for (const id of contracts) endedContracts.redact(id, ERASED_CONTRACT);
    for (const id of refusals) {
      // A revoked approval stays in memory while one of its commands is out.
      const ended = approvals.get(id)?.ended;
      if (ended?.reason === undefined) endedApprovals.redact(id, { 'ended.reason': ERASED });
      else approvals.update(id, { ended: { ...ended, reason: ERASED } });
    }
  },
};
