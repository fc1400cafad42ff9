/** How the dashboard and `remit login` get a person's token. docs/sign-on.md explains it. */

export const SIGN_ON_PATH = '/api/v1/sign-on';

/** The answer to a GET. The client adds `redirect_uri`, `state` and `code_challenge` to the address. */
export interface SignOnOffer {
  /** Null if the bus has no single sign-on. */
  authorization_url: string | null;
}

/** The body of a POST. */
export type SignOnGrant =
  { code: string; code_verifier: string; redirect_uri: string } | { refresh_token: string };

export interface SignOnTokens {
  id: string;
  /** The provider's ID token. */
  token: string;
  refresh_token?: string;
  /** When to exchange `refresh_token` for the next token, counted from now so that clocks may differ. */
  renew_in_ms: number;
}
