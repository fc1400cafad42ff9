import type { Profile } from '#protocol';

/** Policy's facts about identities and channels. `by` is who did it. */
export type IdentityEvent =
  | {
      type: 'agent.registered';
      agent: string;
      by: string;
      profile: Profile;
      token_sha256: string;
      expires_at?: string;
    }
  | { type: 'agent.updated'; agent: string; by: string; changes: Partial<Profile> }
  /** The tokens that it replaces work for `grace_ms` more at most. */
  | {
      type: 'agent.rotated';
      agent: string;
      by: string;
      token_sha256: string;
      expires_at?: string;
      grace_ms?: number;
    }
  | { type: 'agent.revoked'; agent: string; by: string }
  | { type: 'channel.joined' | 'channel.left'; channel: string; agent: string; by: string };
