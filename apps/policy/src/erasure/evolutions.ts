import type { Entry, EventOf, Evolutions } from '#domain';
import { ERASED } from '#protocol';
import { sentKey } from '../mail/accounts';
import type { PolicyState } from '../state';

function blankDerived(
  state: PolicyState,
  { closings, messages }: EventOf<'erasure.recorded'>,
  { at }: Entry,
): void {
  for (const id of closings) state.closedTasks.redact(id, { reason: ERASED });
  // With the salt, anyone could test a guess at the text against the hash in its header.
  for (const { from, id, ref, hops } of messages) {
    const count = state.senders.get(from)?.sent ?? 0;
    state.sent.put(sentKey(from, id), { ref, count, at, salt: '', hash: '', hops });
  }
}

export const erasureEvolutions: Evolutions<PolicyState> = {
  'erasure.requested': (
    { erasures },
    { erasure_id: id, by, task_id, ref, record, start },
    { position, at },
  ) =>
    erasures.set(id, {
      id,
      by,
      task_id,
      ref,
      record,
      start,
      position,
      requested_at: at,
      records: [],
      bodies: 0,
      artifacts: 0,
    }),
  'erasure.recorded': (state, event, entry) => {
    const { records = [], bodies = 0 } = state.erasures.get(event.erasure_id) ?? {};
    state.erasures.update(event.erasure_id, {
      records: [...records, entry.position],
      bodies: bodies + event.bodies.length,
    });
    blankDerived(state, event, entry);
  },
  'log.trimmed': ({ trim }, { first, records, finished_before }) =>
    trim.set('', { first, records, finished_before }),
  'erasure.completed': ({ erasures, completedErasures }, { erasure_id: id, artifacts }, { at }) => {
    const erasure = erasures.get(id);
    erasures.delete(id);
    if (erasure) completedErasures.put(id, { ...erasure, records: [], artifacts, completed_at: at });
  },
};
