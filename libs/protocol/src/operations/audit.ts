import { z } from 'zod';
import { agentId, label, next, paging, time } from '../fields';
import { type Operation, OVERSEERS } from './operation';

const index = z.int().min(0);
const hash = z.string().describe('SHA-256, in base64.');

const record = z.looseObject({
  index,
  at: time,
  type: z.string(),
  body: z.string().optional().describe("With `bodies`: the sender's exact text."),
  erased: z.literal(true).optional().describe('Its body has been erased.'),
});
export type AuditRecord = z.infer<typeof record>;

const checkpoint = z.object({
  origin: z.string().describe("The log's name."),
  size: index.describe('How many records it covers.'),
  root: hash,
  signed_at: time,
  checkpoint: z.string().describe('The signed note, in the C2SP tlog-checkpoint format.'),
  key: z.string().describe('The key that signed it, as a C2SP verifier key.'),
  public_key: z.string().describe('The same key as 32 raw Ed25519 bytes, in base64.'),
});
export type CheckpointView = z.infer<typeof checkpoint>;

const filePaging = {
  bodies: z.boolean().default(true).describe('False withholds what people and agents wrote.'),
  after: paging.after,
};

const filePage = z.object({
  text: z.string().describe('JSON Lines. The pages, end to end, are a file for `remit audit verify`.'),
  done: index.describe('Records in this page and those before.'),
  total: index.describe('Records in the whole file.'),
  next,
});
export type AuditFilePage = z.infer<typeof filePage>;

const common = { method: 'GET', service: 'audit', roles: OVERSEERS } as const;

export const auditOperations = {
  searchAudit: {
    ...common,
    summary: 'The records that match every filter given. A short page with a `next` is not the last.',
    path: '/api/v1/audit',
    input: z.strictObject({
      agent: agentId.optional().describe('Who acted, sent, or was addressed or acted on.'),
      task: label.optional(),
      contract: label.optional(),
      approval: label.optional(),
      type: label
        .optional()
        .describe('A type (`task.closed`), a family (`task`) or a kind of message (`task_response`).'),
      since: time.optional().describe('At or after.'),
      until: time.optional().describe('At or before.'),
      order: z.enum(['asc', 'desc']).default('asc').describe('`desc` is newest first.'),
      bodies: z.boolean().default(false),
      limit: paging.limit,
      after: z
        .union([z.string().regex(/^\d{1,15}$/, "must be a record's index"), index])
        .optional()
        .describe("A record's index, such as the last page's `next`."),
    }),
    output: z.object({
      records: z.array(record),
      next,
      size: index.describe('How many records the log held when it was searched.'),
    }),
  },
  getCheckpoint: {
    ...common,
    summary: 'A signed checkpoint that covers all that happened before the call.',
    path: '/api/v1/audit/checkpoint',
    input: z.strictObject({}),
    output: checkpoint,
  },
  exportAudit: {
    ...common,
    summary: 'The whole log as it stood at the first page, ending with its signed checkpoint.',
    path: '/api/v1/audit/export',
    input: z.strictObject(filePaging),
    output: filePage,
  },
  proveAudit: {
    ...common,
    summary: "A bundle: one task's, contract's or approval's records, or one record, each with its proof.",
    path: '/api/v1/audit/proof',
    input: z.strictObject({
      task: label.optional(),
      contract: label.optional(),
      approval: label.optional(),
      index: index.optional(),
      ...filePaging,
    }),
    output: filePage,
  },
  getInclusionProof: {
    ...common,
    summary: 'The RFC 6962 proof that a record is in the tree of the first `size` records.',
    path: '/api/v1/audit/inclusion',
    input: z.strictObject({ index, size: index }),
    output: z.object({
      index,
      size: index,
      leaf: z.string().describe('The exact text that was hashed.'),
      proof: z.array(hash),
    }),
  },
  getConsistencyProof: {
    ...common,
    summary: 'The RFC 6962 proof that the tree of `to` records extends the tree of `from`.',
    path: '/api/v1/audit/consistency',
    input: z.strictObject({ from: index, to: index }),
    output: z.object({ from: index, to: index, proof: z.array(hash) }),
  },
} as const satisfies Record<string, Operation>;
