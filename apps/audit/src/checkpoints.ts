import type { Context, Proposal, Timer } from '#domain';
import { NoteSigner, rootOf, signCheckpoint } from '#tlog';
import { type AuditState, sizeOf, SINGLETON_KEY, type Tree, treeOf } from './state';

/** Half of the second that is promised, which leaves the other half for the commit. */
export const CHECKPOINT_MS = 500;

/** Gives what signs in the name of an origin. The rules get this in place of the key. */
export type SignerFor = (origin: string) => NoteSigner;

/** It keeps the last signer, since importing a key costs more than signing with it. */
export function signerWith(key: string): SignerFor {
  let signer: NoteSigner | undefined;
  return (origin) =>
    signer?.name === origin ? signer : (signer = new NoteSigner(origin, Buffer.from(key, 'base64')));
}

const needsCheckpoint = (state: AuditState): boolean =>
  treeOf(state).sizeToSign > (state.checkpoint.get(SINGLETON_KEY)?.size ?? 0);

/**
 * Signs the committed tree, unless all that is new is the last checkpoint's own record. That tree only grows
 * and is the same on every replica, so no size can get two roots. A new key or origin goes on record first.
 */
export function checkpointIfNeeded(state: AuditState, context: Context, signerFor: SignerFor): Proposal[] {
  if (!needsCheckpoint(state)) return [];
  const { config } = context;
  const known = state.key.get(SINGLETON_KEY);
  const origin = config.auditOrigin ?? known?.origin ?? `remit/${context.randomHex(8)}`;
  const signer = signerFor(origin);
  const tree = treeOf(state);
  const size = sizeOf(tree);
  const note = signCheckpoint({ size, root: rootOf(tree.frontier) }, signer);
  const checkpoint: Proposal = { type: 'audit.checkpoint', size, note };
  if (known?.key === signer.verifierKey) return [checkpoint];
  return [{ type: 'audit.key_set', origin, key: signer.verifierKey }, checkpoint];
}

export const checkpointTimer = (signerFor: SignerFor): Timer<AuditState, Tree> => ({
  table: (state) => state.tree,
  dueAt: (_tree, state) =>
    needsCheckpoint(state) ? (state.checkpoint.get(SINGLETON_KEY)?.at ?? 0) + CHECKPOINT_MS : undefined,
  fire: (_tree, state, context) => checkpointIfNeeded(state, context, signerFor),
});
