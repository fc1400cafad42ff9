import { readFile } from 'node:fs/promises';
import http from 'node:http';
import https from 'node:https';
import { text as readText } from 'node:stream/consumers';
import { isSecureUrl, type JwtIssuer } from '#service';

/** What OpenID Connect discovery says of an issuer. A Kubernetes API server gives only the first two. */
export interface IssuerMetadata {
  issuer: string;
  jwks_uri: string;
  authorization_endpoint?: string;
  token_endpoint?: string;
  scopes_supported?: string[];
}

/** A GET, or with `form` a POST. It follows no redirect. It is not `fetch`, which takes no CA for one request. */
export async function requestIssuer(
  { ca_file }: JwtIssuer,
  url: string,
  {
    form,
    ...options
  }: Pick<http.RequestOptions, 'signal'> & { authorization?: string; form?: URLSearchParams },
): Promise<{ status?: number; text: string }> {
  if (!isSecureUrl(url)) throw new Error(`"${url}" is not an https:// URL.`);
  const { signal, authorization } = options;
  const ca = ca_file && (await readFile(ca_file));
  const headers = {
    accept: 'application/json, application/jwk-set+json',
    ...(authorization && { authorization }),
    ...(form && { 'content-type': 'application/x-www-form-urlencoded' }),
  };
  const response = await new Promise<http.IncomingMessage>((resolve, reject) => {
    (new URL(url).protocol === 'https:' ? https : http)
      .request(url, { method: form ? 'POST' : 'GET', headers, signal, ca, agent: false }, resolve)
      .on('error', reject)
      .end(form?.toString());
  });
  return { status: response.statusCode, text: await readText(response) };
}

export async function fetchDocument(issuer: JwtIssuer, url: string, signal: AbortSignal): Promise<string> {
  const authorization = issuer.token_file && `Bearer ${(await readFile(issuer.token_file, 'utf8')).trim()}`;
  const { status, text } = await requestIssuer(issuer, url, { signal, authorization });
  if (status !== 200) throw new Error(`${url} answered with HTTP ${status}.`);
  return text;
}

export async function discover(issuer: JwtIssuer, signal: AbortSignal): Promise<IssuerMetadata> {
  const url = `${issuer.issuer.replace(/\/$/, '')}/.well-known/openid-configuration`;
  const metadata = JSON.parse(await fetchDocument(issuer, url, signal)) as IssuerMetadata;
  if (metadata.issuer !== issuer.issuer) throw new Error(`${url} is for another issuer, ${metadata.issuer}.`);
  return metadata;
}
