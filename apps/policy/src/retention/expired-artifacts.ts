import { positionOf } from '#event-store';
import type { PolicyState } from '../state';

export interface ArtifactFate {
  /** The identities whose upload leaves the log. */
  expired: [sha256: string, agents: string[]][];
  /** The earliest upload that must stay, because work that stays cites it. */
  heldBy?: number;
}

/** What becomes of these artifacts if the log starts at the message `first`. */
export async function fateOf(
  state: PolicyState,
  uploaded: Iterable<string>,
  first: number,
): Promise<ArtifactFate> {
  const fate: ArtifactFate = { expired: [] };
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
      } else if (stays && !isStoredAgain) fate.heldBy = Math.min(fate.heldBy ?? Infinity, upload);
    }
    fate.expired.push([sha256, [...agents]]);
  }
  return fate;
}
