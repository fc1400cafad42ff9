import type { CommandOf } from '#domain';
import { SERVICES } from '#protocol';
import type { CompleteSpec } from '#service';
import { checkpointTimer, type SignerFor } from './checkpoints';
import { Notary } from './notary';
import { proofQueries } from './proofs';
import { searchQueries } from './search/search';
import { type AuditState, createState, evolve } from './state';

/** The Merkle tree over every event, its checkpoints, proofs and search. */
export const createAudit = (
  signerFor: SignerFor,
): CompleteSpec<AuditState, 'audit', 'getCheckpoint' | 'exportAudit' | 'proveAudit'> => ({
  decider: {
    service: 'audit',
    version: 1,
    reads: SERVICES,
    createState,
    evolve,
    timers: [checkpointTimer(signerFor)],
  },
  queries: { ...searchQueries, ...proofQueries },
  lead: (leader, reading) => {
    const notary = new Notary(leader, reading, signerFor);
    return {
      getCheckpoint: (command: CommandOf<'getCheckpoint'>) => notary.checkpoint(command),
      exportAudit: (command: CommandOf<'exportAudit'>) => notary.export(command),
      proveAudit: (command: CommandOf<'proveAudit'>) => notary.prove(command),
    };
  },
});
