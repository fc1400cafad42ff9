import type { z } from 'zod';
import type { ServiceName } from '../names';

export const ROLES = ['agent', 'human', 'auditor', 'admin'] as const;
export type Role = (typeof ROLES)[number];

/** Those who take part in the work. An auditor only reads. */
export const ACTORS: readonly Role[] = ['agent', 'human', 'admin'];
/** Those who may read everything. */
export const OVERSEERS: readonly Role[] = ['human', 'auditor', 'admin'];

/** The one definition of an operation, from which every door, the OpenAPI document and the clients follow. */
export interface Operation {
  summary: string;
  method: 'GET' | 'POST' | 'PUT' | 'PATCH' | 'DELETE';
  /** Each `:name` is a field of the input. */
  path: string;
  /** Who decides it, or answers it. */
  service: ServiceName;
  /** Who may call it. `ROLES` is everyone. */
  roles: readonly Role[];
  /** Path, query and body parameters as one object. */
  input: z.ZodType;
  output: z.ZodType;
  /** The HTTP status of success. Default: 200. */
  status?: 201 | 202;
  /**
   * An identity with a key must sign the body, which must then hold these fields so that it cannot be replayed
   * elsewhere.
   */
  signed?: readonly string[];
  /** The service is handed the caller's exact text, to store in the log. Implied by `signed`. */
  keepsBody?: true;
  /** A POST that changes nothing. */
  reads?: true;
}

export const isRead = (operation: Operation): boolean =>
  operation.method === 'GET' || operation.reads === true;
