import { isRead, type OperationName, operations } from '#protocol';

/** Reads that show only names, counts and hashes, or the caller's own mail. Any other read counts as showing bodies. */
const WITHOUT_BODIES = new Set<OperationName>([
  'whoami',
  'listAgents',
  'getAgent',
  'getAgentMetrics',
  'getReputation',
  'listChannels',
  'listTeams',
  'receive',
  'getPulse',
  'getFlows',
  'listPools',
  'getActivity',
  'getCheckpoint',
  'getInclusionProof',
  'getConsistencyProof',
]);

/** Whether the answer to a call can hold what people or agents wrote. */
export function showsBodies(operation: OperationName, input: unknown): boolean {
  if (!isRead(operations[operation]) || WITHOUT_BODIES.has(operation)) return false;
  return (input as { bodies?: boolean }).bodies !== false;
}
