import { hash } from 'node:crypto';
import type { Proposal } from '#domain';
import { DEFAULT_PROFILE, type Profile } from '#protocol';

/** A plain agent, unless the profile says more. Its token is its id. */
export function registered(id: string, profile: Partial<Profile> = {}): Proposal {
  return {
    type: 'agent.registered',
    agent: id,
    by: 'admin',
    profile: { ...DEFAULT_PROFILE, ...profile },
    token_sha256: hash('sha256', id),
  };
}
