import { z } from 'zod';
import { ARTIFACTS_PATH } from '../citations';
import { agentId, label, time } from '../fields';
import { ACTORS, type Operation, ROLES } from './operation';

const sha256 = z.string().regex(/^[0-9a-f]{64}$/, "must be an artifact's SHA-256 in lower-case hex");

const mediaType = z
  .string()
  .max(200)
  .regex(/^[\w.+-]+\/[\w.+-]+( *;[ -~]*)?$/, 'must be a media type such as text/plain');

const reference = z.object({
  url: z.string().describe('Put this in a message or a contract to cite the artifact.'),
  sha256,
  bytes: z.int(),
  media_type: z.string(),
  name: z.string().optional(),
});
export type ArtifactReference = z.infer<typeof reference>;

const byHash = z.strictObject({ sha256 });

export const artifactOperations = {
  getArtifact: {
    summary: 'Describe an artifact that you stored, or that was cited to you.',
    method: 'GET',
    path: `${ARTIFACTS_PATH}/:sha256/info`,
    service: 'policy',
    roles: ROLES,
    input: byHash,
    output: reference.extend({
      stored_by: agentId,
      stored_at: time,
      object: z.string().describe('Its name in the NATS object store.'),
    }),
  },
  deleteArtifact: {
    summary: "Remove an identity's artifact and free its quota. The bytes go unless another stored them too.",
    method: 'DELETE',
    path: `${ARTIFACTS_PATH}/:sha256`,
    service: 'policy',
    roles: ['admin'],
    input: byHash.extend({ agent: agentId.describe('Who stored it.') }),
    output: z.object({ sha256, agent: agentId, erased: z.boolean() }),
  },
} as const satisfies Record<string, Operation>;

/** These carry bytes instead of JSON, so HTTP is their only door. */
export const artifactTransfers = {
  uploadArtifact: {
    summary: 'Store what is too large for a message. The body is the bytes, and Content-Type their type.',
    method: 'POST',
    path: ARTIFACTS_PATH,
    service: 'policy',
    roles: ACTORS,
    input: z.strictObject({ name: label.optional().describe('A file name.'), media_type: mediaType }),
    output: reference,
    status: 201,
  },
  downloadArtifact: {
    summary: "An artifact's bytes, as an attachment.",
    method: 'GET',
    path: `${ARTIFACTS_PATH}/:sha256`,
    service: 'policy',
    roles: ROLES,
    input: byHash,
    output: z.unknown(),
  },
} as const satisfies Record<string, Operation>;
