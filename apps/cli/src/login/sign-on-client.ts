import { iso } from '#util/time';
import { SIGN_ON_PATH, type SignOnGrant, type SignOnOffer, type SignOnTokens } from '#protocol/sign-on';
import type { CredentialsFile } from '#sdk/credentials';
import { requestJson } from '#sdk/transport/http-request';

const TIMEOUT_MS = 20_000;

/** What `remit login` writes. */
export interface LoginFile extends CredentialsFile {
  refresh_token?: string;
  renew_at?: string;
}

const ask = (url: string, body?: string): Promise<unknown> =>
  requestJson({ url, token: '' }, SIGN_ON_PATH, { body, timeoutMs: TIMEOUT_MS });

export const fetchOffer = (url: string): Promise<SignOnOffer> => ask(url) as Promise<SignOnOffer>;

export async function exchange(url: string, grant: SignOnGrant): Promise<LoginFile> {
  const { renew_in_ms, ...tokens } = (await ask(url, JSON.stringify(grant))) as SignOnTokens;
  return { ...tokens, url, renew_at: iso(Date.now() + renew_in_ms) };
}
