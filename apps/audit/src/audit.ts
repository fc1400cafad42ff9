import type { Command, CommandOf } from '#domain';
import { SERVICES } from '#protocol';
import type { CompleteSpec } from '#service';
import { checkpointTimer, type SignerFor } from './checkpoints';
import { SignedFiles } from './signed-files';
import { locateRecord, proofQueries } from './proofs';
import { searchQueries } from './search/search';
import { type AuditState, createState, evolve } from './state';
import { preserveRecords } from './trimmed/preservation';

/** The Merkle tree over every event, its checkpoints, proofs and search. */
export const createAudit = (
  signerFor: SignerFor,
  archiveDir?: string,
): CompleteSpec<AuditState, 'audit', 'getCheckpoint' | 'exportAudit' | 'proveAudit' | 'locateRecord'> => ({
  decider: {
    service: 'audit',
    version: 3,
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
      locateRecord: ({ input }: Command<{ index: number }>) => locateRecord(reading, input.index),
      preserveRecords: ({ input }: Command<{ first: number }>) =>
        preserveRecords(leader, input.first, signerFor, archiveDir),
    };
  },
});
