import { z } from 'zod';
import { dollars } from '../budget';
import { count, next, paging } from '../fields';
import { type Operation, OVERSEERS } from './operation';
import { teamName } from './team-names';

const bytes = z.int().positive();

/** Each is for all of a team's identities together, beside their own limits. Null is none. */
const quotas = z.strictObject({
  rate_limit: count.nullable().describe('Messages in any minute.'),
  daily_bytes: bytes.nullable().describe('Bytes written to the log in a UTC day.'),
  artifact_bytes: bytes.nullable().describe('Bytes of artifacts kept.'),
  daily_usd: dollars.positive().nullable().describe('Dollars reported in a UTC day.'),
});
export type TeamQuotas = z.infer<typeof quotas>;

export const NO_QUOTAS: TeamQuotas = {
  rate_limit: null,
  daily_bytes: null,
  artifact_bytes: null,
  daily_usd: null,
};

const team = z.object({
  name: teamName,
  ...quotas.shape,
  members: z.int().describe('Its identities, apart from revoked ones.'),
  used: z.object({ daily_bytes: z.int(), artifact_bytes: z.int(), daily_usd: z.number() }),
});
export type TeamView = z.infer<typeof team>;

export const teamOperations = {
  putTeam: {
    summary: "Set a team's quotas. One that is left out is lifted. For an admin with no team.",
    method: 'PUT',
    path: '/api/v1/teams/:name',
    service: 'policy',
    roles: ['admin'],
    input: quotas.partial().extend({ name: teamName }),
    output: z.object({ team, changed: z.boolean() }),
  },
  listTeams: {
    summary: 'The teams that have members or quotas, in order of name.',
    method: 'GET',
    path: '/api/v1/teams',
    service: 'policy',
    roles: OVERSEERS,
    input: z.strictObject(paging),
    output: z.object({ teams: z.array(team), next }),
  },
} as const satisfies Record<string, Operation>;
