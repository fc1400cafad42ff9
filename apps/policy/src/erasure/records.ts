import type { BusEvent, Entry, Proposal } from '#domain';
import { sentKey } from '../mail/accounts';
import type { PolicyState } from '../state';
import type { Erasure } from './state';

/** An entry whose body is to be erased. Unlike the entry, it keeps no text in memory. */
export interface Found {
  position: number;
  bodyHash: string;
  event: BusEvent;
}

export const foundIn = ({ position, bodyHash, header }: Entry): Found => ({
  position,
  bodyHash: bodyHash as string,
  event: JSON.parse(header) as BusEvent,
});

/** The `erasure.recorded` event for these bodies. */
export async function recordOf(
  state: PolicyState,
  { id: erasure_id, by }: Erasure,
  found: Found[],
): Promise<Proposal> {
  const events = found.map(({ event }) => event);
  const named = events.flatMap((event) =>
    event.type === 'message.accepted' && event.id !== event.ref ? event : [],
  );
  const sent = await state.sent.loadAll(named.map(({ from, id }) => sentKey(from, id)));
  const ids = (idOf: (event: BusEvent) => string | false | undefined): string[] => [
    ...new Set(events.flatMap((event) => idOf(event) || [])),
  ];
  return {
    type: 'erasure.recorded',
    erasure_id,
    by,
    bodies: found.map(({ bodyHash }) => bodyHash),
    positions: found.map(({ position }) => position),
    closings: ids((event) => event.type === 'task.closed' && event.task_id),
    contracts: ids((event) => 'contract_id' in event && event.contract_id),
    refusals: ids(
      (event) =>
        (event.type === 'approval.rejected' || event.type === 'approval.revoked') && event.approval_id,
    ),
    messages: named
      .filter(({ ref }, i) => sent[i]?.ref === ref)
      .map(({ from, id, ref, hops }) => ({ from, id, ref, hops })),
  };
}
