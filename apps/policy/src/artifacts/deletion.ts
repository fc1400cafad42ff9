import type { Leader, Proposal } from '#domain';
import { overwriteObject } from '#event-store';
import { BUCKETS } from '#protocol';
import type { PolicyState } from '../state';
import { holdingKey } from './state';

/** Takes an artifact from these identities. If no other holds it, overwrites its bytes and returns true. */
export async function deleteHoldings(
  leader: Leader<PolicyState>,
  sha256: string,
  agents: string[],
  by: string,
): Promise<boolean> {
  const object = await leader.run((state) => {
    const { object: kept = '', bytes = 0, holders = 0 } = state.artifacts.get(sha256) ?? {};
    const events = [...new Set(agents)]
      .filter((agent) => state.holdings.get(holdingKey(sha256, agent)))
      .map((agent, i): Proposal => ({
        type: 'artifact.deleted',
        sha256,
        agent,
        by,
        bytes,
        kept,
        holders: holders - 1 - i,
      }));
    return { events, reply: events.length === holders ? kept : '', privileged: true };
  });
  if (object) await overwriteObject(leader.log.stream.manager, BUCKETS.artifacts, object);
  return object !== '';
}
