import { z } from 'zod';
import { CommandSyntaxError, splitCommand } from './commands';
import { COMMIT } from './envelope';
import { LIMITS } from './limits';
import { CAPABILITY_PREFIX } from './names';

/** The small schemas that messages and operations are made of. */

export const agentId = z
  .string()
  .regex(
    /^[a-z0-9][a-z0-9_-]{0,63}$/,
    'must be 1 to 64 of a-z, 0-9, "_" and "-", starting with a letter or digit',
  );

/** A name of the user's choice: for a message, task, channel or instance. */
export const label = z
  .string()
  .min(1)
  .max(LIMITS.idLength)
  .refine((text) => !/[\p{Cc}\p{Cs}\p{Zl}\p{Zp}]/u.test(text), 'must hold printable characters only');

/** An identity's id, or `capability:NAME` to let the bus choose. */
export const assignee = z.string().superRefine((text, context) => {
  const byCapability = text.startsWith(CAPABILITY_PREFIX);
  const { error } = byCapability
    ? label.safeParse(text.slice(CAPABILITY_PREFIX.length))
    : agentId.safeParse(text);
  if (error)
    context.addIssue(
      byCapability ? 'must name a capability after "capability:"' : (error.issues[0]?.message as string),
    );
});

export const prose = z.string().regex(/\S/, 'must not be blank');

export const time = z.iso.datetime({
  offset: true,
  error: 'must be an RFC 3339 time such as 2030-05-04T16:00:00Z',
});

/** Any JSON value, which must be there. */
export const anyJson = z.unknown().refine((value) => value !== undefined, 'is required');

export const count = z.int().min(1);

export const paging = {
  limit: count.max(LIMITS.page).default(100),
  after: z.string().max(LIMITS.idLength).optional().describe("The last page's `next`."),
};

export const next = z.string().nullable().describe('Pass as `after` for the next page; null on the last.');

export const URGENCIES = ['low', 'medium', 'high', 'critical'] as const;
export const urgency = z.enum(URGENCIES);
export type Urgency = z.infer<typeof urgency>;
/** Where an urgency or a task's priority sorts: 0 is first. */
export const rankOf = (level: Urgency = 'medium'): number => URGENCIES.length - 1 - URGENCIES.indexOf(level);

export const assurance = z.enum(['unverified', 'self_reported', 'verified']);
export type Assurance = z.infer<typeof assurance>;

export const DECISIONS = ['change_a', 'change_b', 'both', 'neither'] as const;
export const decision = z.enum(DECISIONS);
export type ConflictDecision = z.infer<typeof decision>;

export const filePath = z.string().min(1).max(1024);

export const scope = z.strictObject({
  repositories: z.array(label).max(200).optional(),
  paths: z.array(filePath).max(1000).optional().describe('Each is a file, or a prefix written `dir/**`.'),
  actions: z.array(label).max(200).optional(),
});
export type Scope = z.infer<typeof scope>;

export const commitHash = z.string().regex(COMMIT, 'must be 7 to 64 hex digits');

export const MAX_CHECKS = 50;

export const checkCommand = z
  .string()
  .max(4096)
  .superRefine((command, context) => {
    try {
      splitCommand(command);
    } catch (error) {
      if (!(error instanceof CommandSyntaxError)) throw error;
      context.addIssue(`${error.message}. A check runs with no shell: for one, write sh -c '…'`);
    }
  });

export const checks = z
  .array(checkCommand)
  .max(MAX_CHECKS)
  .describe('Commands that must exit 0 on the finished work. Sub-tasks do not inherit them.');

export const traceparent = z
  .string()
  .regex(/^00-[0-9a-f]{32}-[0-9a-f]{16}-[0-9a-f]{2}$/, 'must be a W3C traceparent');

/** For a read whose subject has yet to end. */
export const wait = z
  .number()
  .min(0)
  .max(LIMITS.waitSeconds)
  .optional()
  .describe(
    'Seconds to wait. The answer comes as soon as it is closed or decided, or else when they are over.',
  );
