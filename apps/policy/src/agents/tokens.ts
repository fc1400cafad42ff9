import { type Identity, iso, MAX_ROTATIONS_PER_HOUR } from '#domain';
import { invalid, RemitError } from '#protocol';

export interface NewToken {
  token_sha256: string;
  expires_at?: string | null;
  grace_ms?: number;
}

interface OwnRotation {
  expires_at?: string | null;
  /** Absent for a JWT, and over NATS, where a call does not say which token opened its connection. */
  caller_token_sha256?: string;
}

const HOUR_MS = 3_600_000;
/** A client works out `expires_at` by its own clock. */
const CLOCK_SKEW_MS = 5000;

export const badField = (field: string, problem: string): RemitError =>
  invalid('INVALID_REQUEST', [{ code: 'FIELD_VALUE', field, message: `${field} ${problem}` }]);

export function checkedExpiry(expiresAt: string | null | undefined, now: number): string | undefined {
  if (!expiresAt) return undefined;
  if (Date.parse(expiresAt) <= now) throw badField('expires_at', 'must be in the future');
  return iso(Date.parse(expiresAt));
}

function usesCurrentToken(identity: Identity, presented: string | undefined, now: number): boolean {
  if (presented !== undefined) return presented === identity.token_sha256;
  return !identity.login && !identity.replaced_tokens?.some(({ expires_at }) => expires_at > now);
}

/**
 * The expiry of a token that an identity makes for itself. It must gain nothing by that: a JWT or a replaced token
 * cannot be traded for one that outlives it, and an expiring token cannot be traded for a longer-lived one.
 */
export function ownTokenExpiry(
  identity: Identity,
  rotation: OwnRotation,
  now: number,
): string | null | undefined {
  const { id, token_lifetime_ms: lifetimeMs, rotated_at = [] } = identity;
  if (!usesCurrentToken(identity, rotation.caller_token_sha256, now)) {
    const why = `${id} can rotate only with its current token, over HTTP or WebSocket. A JWT or a replaced token cannot.`;
    throw new RemitError('FORBIDDEN', why);
  }
  const retry_after_ms = (rotated_at.at(-MAX_ROTATIONS_PER_HOUR) ?? -Infinity) + HOUR_MS - now;
  if (retry_after_ms > 0) {
    const why = `${id} may rotate its token ${MAX_ROTATIONS_PER_HOUR} times in an hour.`;
    throw new RemitError('RATE_LIMITED', why, { retry_after_ms });
  }
  if (lifetimeMs === undefined) return rotation.expires_at;
  const latest = now + lifetimeMs;
  const asked =
    rotation.expires_at === undefined
      ? latest
      : rotation.expires_at === null
        ? Infinity
        : Date.parse(rotation.expires_at);
  if (asked <= latest + CLOCK_SKEW_MS) return iso(Math.min(asked, latest));
  const why = `A token that ${id} makes now must expire by ${iso(latest)}. Only an admin can give it longer.`;
  throw new RemitError('FORBIDDEN', why);
}
