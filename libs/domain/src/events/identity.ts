import type { Profile, TeamQuotas } from '#protocol';

/** Policy's facts about identities, teams and channels. `by` is who did it. */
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
  | { type: 'team.updated'; team: string; by: string; quotas: TeamQuotas }
  /** A team has spent its `daily_usd`, which pauses it; or a new day or a higher quota has ended that. */
  | { type: 'team.budget_exhausted' | 'team.budget_renewed'; team: string }
  /** `team` owns the channel. With `private`, it is by invitation from here on. */
  | { type: 'channel.joined'; channel: string; agent: string; by: string; team?: string; private?: true }
  | { type: 'channel.left'; channel: string; agent: string; by: string };
