import { positionOf } from '#event-store';
import type { PolicyState } from '../state';

export interface ArtifactExpiry {
  /** The identities whose upload leaves the log. */
  expired: [sha256: string, agents: string[]][];
  /** The earliest upload that must stay, because work that stays cites it. */
  heldBy?: number;
}

/** What becomes of these artifacts if the log starts at the message `first`. */
export async function expiryOf(
  state: PolicyState,
  uploaded: Iterable<string>,
  first: number,
): Promise<ArtifactExpiry> {
  const expiry: ArtifactExpiry = { expired: [] };
  for (const sha256 of uploaded) {
    if (!(await state.artifacts.load(sha256))?.holders) continue;
    const agents = new Set<string>();
    let [upload, isStoredAgain] = [Infinity, false];
    for await (const {
      order: position,
      value: { agent, stored },
    } of state.mentions.scan(sha256)) {
      const stays = position >= positionOf(first, 0);
      if (stored && stays) {
        agents.delete(agent);
        isStoredAgain = true;
      } else if (stored) {
        agents.add(agent);
        upload = position;
      } else if (stays && !isStoredAgain) expiry.heldBy = Math.min(expiry.heldBy ?? Infinity, upload);
    }
    expiry.expired.push([sha256, [...agents]]);
  }
  return expiry;
}
