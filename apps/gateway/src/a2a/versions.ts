import type { FastifyRequest } from 'fastify';

/** The versions of A2A that are served, the preferred one first. */
export const A2A_VERSIONS = ['1.0', '0.3'] as const;
export type A2aVersion = (typeof A2A_VERSIONS)[number];

/** The specification reads a missing version as 0.3, and has a patch number ignored. */
export function askedVersion({ headers, query }: FastifyRequest): string {
  const asked = headers['a2a-version'] || (query as Record<string, string>)['A2A-Version'] || '0.3';
  return String(asked).split('.', 2).join('.');
}

export const servedVersion = (request: FastifyRequest): A2aVersion =>
  askedVersion(request) === '0.3' ? '0.3' : '1.0';
