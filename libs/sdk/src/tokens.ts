import { RemitError } from '#protocol/errors';

/** Gives the token to use now. It is called for each HTTP request and every few seconds, so it should cache. */
export type TokenSource = () => string | Promise<string>;

const CHECK_MS = 2000;
const MIN_CHECK_MS = 200;
const MAX_CHECK_MS = 300_000;

export const isWellFormed = (token: unknown): token is string =>
  typeof token === 'string' && /^[!-~]+$/.test(token);

/** A source that fails counts as an outage, so that the call is retried. */
export async function currentToken(token: string | TokenSource): Promise<string> {
  if (typeof token === 'string') return token;
  try {
    const given = await token();
    if (isWellFormed(given)) return given;
    throw new Error('what it gave is not a token');
  } catch (error) {
    if (error instanceof RemitError) throw error;
    throw new RemitError('UNAVAILABLE', `The token's source failed: ${(error as Error).message}`);
  }
}

/** When to look for this token's successor. A JWT says when it expires, and any other may be rotated at any time. */
export function msUntilNextCheck(token: string): number {
  const claims = Buffer.from(token.split('.')[1] ?? '', 'base64url').toString();
  const exp = Number(/"exp"\s*:\s*(\d+)/.exec(claims)?.[1]);
  if (!exp) return CHECK_MS;
  return Math.min(Math.max((exp * 1000 - Date.now()) / 2, MIN_CHECK_MS), MAX_CHECK_MS);
}
