import type { Command, Context, Entry, Proposal } from '#domain';
import { RemitError } from '#protocol';
import type { ContractsState } from '../state';

/** An Idempotency-Key holds for one caller and one contract, while that is open. An `init` has no contract yet. */
export const keyName = (contractId: string | undefined, caller: string, key: string): string =>
  `${contractId ?? ''} ${caller} ${key}`;

/** The entry that this command made when it came before, if it did. `as` is the event that it would make now. */
export function firstUse(
  state: ContractsState,
  contractId: string | undefined,
  { caller, idempotencyKey: key }: Command,
  as: Pick<Proposal, 'type' | 'body'> & { op?: string },
  context: Context,
): Entry | undefined {
  const use = key === undefined ? undefined : state.keys.get(keyName(contractId, caller.id, key));
  if (!use) return undefined;
  const entry = context.entry(use.position);
  const { type, op } = entry.event as typeof as;
  if (type === as.type && op === as.op && entry.body?.text === as.body?.text) return entry;
  throw new RemitError('ID_REUSED', 'This Idempotency-Key was used for another request. Give each its own.');
}
