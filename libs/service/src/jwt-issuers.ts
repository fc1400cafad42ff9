import { z } from 'zod';

const LOOPBACK = /^(localhost|127(\.\d+){3}|\[::1\])$/;

/** Whoever can change an issuer's keys on their way here can log in as anyone, so they come over TLS. */
export function isSecureUrl(text: string): boolean {
  if (!URL.canParse(text)) return false;
  const { protocol, hostname } = new URL(text);
  return protocol === 'https:' || (protocol === 'http:' && LOOPBACK.test(hostname));
}

const text = z.string().min(1);
const NEEDS_TLS = 'must be an https:// URL, or http:// on loopback';

const issuer = z
  .strictObject({
    issuer: text,
    audience: z.union([text, z.array(text).min(1)], { error: 'must be a string or a list of strings' }),
    jwks_url: text.refine(isSecureUrl, NEEDS_TLS).optional(),
    /** A private CA's certificate, and a bearer token for fetching the keys. A Kubernetes API server needs both. */
    ca_file: text.optional(),
    token_file: text.optional(),
    /** Makes this the issuer with which people sign in. */
    client_id: text.optional(),
    authorization_params: z.record(text, z.string()).optional(),
  })
  .refine((each) => (each.jwks_url !== undefined && !each.client_id) || isSecureUrl(each.issuer), {
    path: ['issuer'],
    error: NEEDS_TLS,
  });
export type JwtIssuer = z.infer<typeof issuer>;

const issuers = z
  .array(issuer, { error: 'must be a JSON list of {"issuer", "audience"}' })
  .refine((all) => all.filter(({ client_id }) => client_id).length <= 1, 'may have only one client_id');

/** What is wrong with a value of REMIT_JWT_ISSUERS, if anything. */
export function problemWithIssuers(value: unknown): string | undefined {
  const [issue] = issuers.safeParse(value).error?.issues ?? [];
  if (!issue) return undefined;
  const [index, ...field] = issue.path;
  return index === undefined
    ? issue.message
    : `has a bad ${field.join('.') || 'field'} in entry ${Number(index) + 1}: ${issue.message}`;
}
