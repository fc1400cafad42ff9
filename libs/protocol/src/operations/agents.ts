import { z } from 'zod';
import { dollars } from '../budget';
import { agentId, count, label, next, paging, time } from '../fields';
import { type Operation, ROLES } from './operation';
import { teamName } from './team-names';

const publicKey = z.string().regex(/^[A-Za-z0-9+/]{43}=$/, 'must be 32 raw Ed25519 bytes in base64');

const claim = z.string().regex(/^[!-~][ -~]{0,511}$/, 'must be 1 to 512 printable ASCII characters');
export const loginSchema = z.strictObject({ issuer: claim, subject: claim });
export type Login = z.infer<typeof loginSchema>;

const MAX_GRACE_MS = 30 * 24 * 3_600_000;
const expires_at = time.nullish().describe('When the new token stops working.');
const grace_ms = z
  .int()
  .min(0)
  .max(MAX_GRACE_MS)
  .optional()
  .describe('How long the old token still works. Default: 0.');

/** What an admin sets. Null returns a limit to the deployment's default. */
const profile = z.strictObject({
  role: z.enum(ROLES),
  team: teamName.nullable().describe('It sees and reaches only this team. Null is global.'),
  accepts_from: z
    .array(z.string().regex(/^(team:)?[a-z0-9][a-z0-9_-]{0,63}$/, 'must be an id, or "team:" and a name'))
    .max(200)
    .nullable()
    .describe('When set, exactly these ids and `team:NAME`s may start tasks or conversations with it.'),
  trust_level: z.int().min(0).max(4),
  public_key: publicKey.nullable(),
  login: loginSchema.nullable().describe('A JWT with this `iss` and `sub` serves as its token.'),
  reads_bodies: z.boolean().describe('False limits an auditor to records without what anyone wrote.'),
  contracts: z.boolean().describe('False lets it complete tasks with no contract, as `unverified`.'),
  originator: z.boolean().describe('May start a new tree while it holds a task.'),
  auto_ack: z.boolean().describe('Never has to ack, and gives up redelivery.'),
  disabled: z.boolean(),
  rate_limit: count.nullable(),
  ack_timeout_ms: count.nullable(),
  idle_ms: count.nullable(),
  daily_usd: dollars
    .positive()
    .nullable()
    .describe('A ceiling on what it reports in a UTC day. Null is none.'),
  capabilities: z.array(label).max(100),
  description: z.string().max(2000),
});
export type Profile = z.infer<typeof profile>;

/** The identity that a new bus starts with. */
export const FIRST_ADMIN = 'admin';

export const DEFAULT_PROFILE: Profile = {
  role: 'agent',
  team: null,
  accepts_from: null,
  trust_level: 1,
  public_key: null,
  login: null,
  reads_bodies: true,
  contracts: true,
  originator: false,
  auto_ack: false,
  disabled: false,
  rate_limit: null,
  ack_timeout_ms: null,
  idle_ms: null,
  daily_usd: null,
  capabilities: [],
  description: '',
};

const reputation = z.object({
  score: z.number().nullable().describe('0 to 1; null until something has been counted.'),
  completed: z.int(),
  failed: z.int(),
  rejected: z.int(),
  overdue: z.int(),
  cut: z.int(),
  verification_passed: z.int(),
  verification_failed: z.int(),
  disputed: z.int(),
  average_pickup_ms: z.number().nullable().describe('From a delegation to the first sign of work on it.'),
});
export type Reputation = z.infer<typeof reputation>;

const agent = z.object({
  id: agentId,
  ...profile.shape,
  revoked: z.boolean(),
  expires_at: time.nullable().describe('When its token stops working.'),
  created_at: time,
  last_seen: time.nullable(),
  backlog: z.int().describe('Messages that it has not acked.'),
  connected: z.boolean().describe('An instance of it is asking for mail, or did in the last 30 seconds.'),
  open_tasks: z.int(),
  ready_tasks: z.int().describe('Open tasks that wait only for a free slot. Scale its pool on this.'),
  channels: z.array(label),
  reputation,
});
export type AgentView = z.infer<typeof agent>;

const byId = z.strictObject({ id: agentId });
const changes = byId.extend(profile.partial().shape);
const one = z.object({ agent });
const withToken = one.extend({ token: z.string().describe('Shown once, and stored hashed.') });
const admin = { service: 'policy', roles: ['admin'] } as const;

export const agentOperations = {
  whoami: {
    summary: "The caller's own identity, and the limits that apply to it.",
    method: 'GET',
    path: '/api/v1/whoami',
    service: 'policy',
    roles: ROLES,
    input: z.strictObject({}),
    output: one.extend({
      nats_url: z.string().nullable().describe('Where agents reach NATS, if the operator has said.'),
      limits: z.object({ rate_limit: count, ack_timeout_ms: count, idle_ms: count }),
    }),
  },
  registerAgent: {
    summary: 'Register an identity and get its token.',
    method: 'POST',
    path: '/api/v1/agents',
    ...admin,
    input: changes.extend({ expires_at }),
    output: withToken,
    status: 201,
  },
  listAgents: {
    summary: 'Find identities, in order of id unless `sort` is given.',
    method: 'GET',
    path: '/api/v1/agents',
    service: 'policy',
    roles: ROLES,
    input: z.strictObject({
      capability: label.optional(),
      role: z.enum(ROLES).optional(),
      team: teamName.optional(),
      search: label.optional().describe('A part of the id or the description.'),
      revoked: z.boolean().default(false).describe('Include revoked identities.'),
      sort: z
        .enum(['id', 'trust_level', 'last_seen', 'backlog', 'open_tasks', 'reputation'])
        .optional()
        .describe('All but `id` list the highest first.'),
      ...paging,
    }),
    output: z.object({ agents: z.array(agent), total: z.int(), next }),
  },
  getAgent: {
    summary: 'Read one identity. Its fields stand at the top level and under `agent`.',
    method: 'GET',
    path: '/api/v1/agents/:id',
    service: 'policy',
    roles: ROLES,
    input: byId,
    output: agent.extend({ agent }),
  },
  updateAgent: {
    summary: 'Change some fields of an identity. The change binds at once.',
    method: 'PATCH',
    path: '/api/v1/agents/:id',
    ...admin,
    input: changes,
    output: one,
  },
  putAgent: {
    summary:
      'Make an identity exactly as described, creating it if need be. Without `team`, it keeps its team.',
    method: 'PUT',
    path: '/api/v1/agents/:id',
    ...admin,
    input: changes.extend({
      token_sha256: z
        .string()
        .regex(/^[0-9a-f]{64}$/, "must be the token's SHA-256 in lower-case hex")
        .optional(),
      expires_at,
      grace_ms,
      channels: z.array(label).max(1000).optional(),
    }),
    output: one.extend({
      change: z.enum(['created', 'updated', 'unchanged']),
      token: z.string().optional().describe('Only when created without `token_sha256`.'),
    }),
  },
  revokeAgent: {
    summary: 'Revoke an identity for good and cut its connections.',
    method: 'DELETE',
    path: '/api/v1/agents/:id',
    ...admin,
    input: byId,
    output: one,
  },
  rotateToken: {
    summary:
      "Replace one's own token, or as an admin any token and key. The old token's connections end with it.",
    method: 'POST',
    path: '/api/v1/agents/:id/rotate',
    service: 'policy',
    roles: ROLES,
    input: byId.extend({ public_key: publicKey.optional(), expires_at, grace_ms }),
    output: withToken,
  },
  getAgentMetrics: {
    summary: "An identity's counts since it was registered.",
    method: 'GET',
    path: '/api/v1/agents/:id/metrics',
    service: 'policy',
    roles: ROLES,
    input: byId,
    output: z.object({
      messages_sent: z.int(),
      messages_received: z.int(),
      tasks_delegated: z.int(),
      tasks_completed: z.int(),
      average_response_ms: z.number().describe('From a delegation to its closing response.'),
      error_rate: z.number().describe('The share of the tasks that it closed that failed or were rejected.'),
    }),
  },
  getReputation: {
    summary: "An identity's score, and the events that it traces to, newest first.",
    method: 'GET',
    path: '/api/v1/agents/:id/reputation',
    service: 'policy',
    roles: ROLES,
    input: byId.extend(paging),
    output: z.object({
      reputation,
      ledger: z.array(
        z.object({ at: time, entry: z.string(), event: z.string(), task_id: label.nullable() }),
      ),
      next,
    }),
  },
} as const satisfies Record<string, Operation>;
