import type { RemitError } from '#protocol/errors';
import { SIGN_ON_PATH, type SignOnGrant, type SignOnOffer, type SignOnTokens } from '#protocol/sign-on';
import { fetchJson } from './http';
import { session, share, signOut } from './session';

/** What a tab keeps while the person is at the provider. */
interface Attempt {
  state: string;
  code_verifier: string;
  /** The page that was asked for, such as a link that somebody shared. */
  returnTo: string;
}

const STORED_ATTEMPT = 'remit.sign-on';
const CALLBACK_PATH = '/sign-on';
/** How long a tab keeps the lock after a renewal, for the others to hear of it or before the next try. */
const LOCK_MS = 2000;

const redirect_uri = location.origin + CALLBACK_PATH;

const base64url = (bytes: Uint8Array): string =>
  btoa(String.fromCharCode(...bytes))
    .replaceAll('+', '-')
    .replaceAll('/', '_')
    .replaceAll('=', '');
const randomText = (): string => base64url(crypto.getRandomValues(new Uint8Array(32)));

export const fetchOffer = (): Promise<SignOnOffer> => fetchJson(SIGN_ON_PATH);

/** The authorization code flow with PKCE. It leaves the page. */
export async function startSignOn(authorizationUrl: string): Promise<void> {
  if (!isSecureContext)
    throw new Error('Single sign-on needs HTTPS or localhost, and this page is on neither.');
  const attempt: Attempt = { state: randomText(), code_verifier: randomText(), returnTo: location.href };
  sessionStorage.setItem(STORED_ATTEMPT, JSON.stringify(attempt));
  const digest = await crypto.subtle.digest('SHA-256', new TextEncoder().encode(attempt.code_verifier));
  const url = new URL(authorizationUrl);
  const params = { redirect_uri, state: attempt.state, code_challenge: base64url(new Uint8Array(digest)) };
  for (const [name, value] of Object.entries(params)) url.searchParams.set(name, value);
  location.assign(url);
}

/** Ends a sign-in, if the provider has just sent the person back. */
export async function finishSignOn(): Promise<void> {
  if (location.pathname !== CALLBACK_PATH) return;
  const query = new URLSearchParams(location.search);
  const attempt = JSON.parse(sessionStorage.getItem(STORED_ATTEMPT) ?? 'null') as Attempt | null;
  sessionStorage.removeItem(STORED_ATTEMPT);
  history.replaceState(null, '', attempt?.returnTo ?? '/');
  // Otherwise a link could sign this person in as whoever made it, or sign them out.
  if (!attempt || query.get('state') !== attempt.state) return;
  const code = query.get('code');
  if (!code)
    return signOut(`The sign-on provider refused: ${query.get('error_description') ?? query.get('error')}`);
  await exchange({ code, code_verifier: attempt.code_verifier, redirect_uri }).catch((error: Error) =>
    signOut(error.message),
  );
}

/** With `key` it renews that session, unless the person has signed out meanwhile. */
async function exchange(grant: SignOnGrant, key?: string): Promise<void> {
  const request = { method: 'POST', body: JSON.stringify(grant) };
  const { token, refresh_token, renew_in_ms } = await fetchJson<SignOnTokens>(SIGN_ON_PATH, request);
  if (key && key !== session.get().key) return;
  share({
    token,
    key: key ?? token,
    renewal: refresh_token ? { refresh_token, at: Date.now() + renew_in_ms } : undefined,
  });
}

/** One tab renews for all, since a provider may end the session if a refresh token is used twice. */
export async function renewIfDue(): Promise<void> {
  const { key, renewal } = session.get();
  if (!renewal || renewal.at > Date.now()) return;
  await new Promise<void>((done) => {
    void navigator.locks.request(`${STORED_ATTEMPT} ${renewal.at}`, { ifAvailable: true }, async (lock) => {
      if (!lock) return done();
      await exchange({ refresh_token: renewal.refresh_token }, key).catch(({ code, message }: RemitError) => {
        if (code === 'UNAUTHENTICATED' && session.get().renewal === renewal) signOut(message);
      });
      done();
      await new Promise((resolve) => setTimeout(resolve, LOCK_MS));
    });
  });
}
