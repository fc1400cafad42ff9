import type { CommandOf } from '#domain';
import { SERVICES } from '#protocol';
import type { CompleteSpec } from '#service';
import { checkpointTimer, type SignerFor } from './checkpoints';
import { SignedFiles } from './signed-files';
import { proofQueries } from './proofs';
import { searchQueries } from './search/search';
import { type AuditState, createState, evolve } from './state';

/** The Merkle tree over every event, its checkpoints, proofs and search. */
export const createAudit = (
  signerFor: SignerFor,
): CompleteSpec<AuditState, 'audit', 'getCheckpoint' | 'exportAudit' | 'proveAudit'> => ({
  decider: {
    service: 'audit',
    version: 2,
    reads: SERVICES,
    createState,
    evolve,
    timers: [checkpointTimer(signerFor)],
  },
  queries: { ...searchQueries, ...proofQueries },
  lead: (leader, reading) => {
    const files = new SignedFiles(leader, reading, signerFor);
    return {
      getCheckpoint: (command: CommandOf<'getCheckpoint'>) => files.checkpoint(command),
      exportAudit: (command: CommandOf<'exportAudit'>) => files.export(command),
      proveAudit: (command: CommandOf<'proveAudit'>) => files.prove(command),
    };
  },
});
