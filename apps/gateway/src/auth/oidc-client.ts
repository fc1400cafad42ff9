import { RemitError, shorten } from '#protocol';
import type { SignOnGrant, SignOnTokens } from '#protocol/sign-on';
import { isSecureUrl, type JwtIssuer } from '#service';
import type { Logger } from '#util';
import { discover, type IssuerMetadata, requestIssuer } from './issuer-requests';

const TIMEOUT_MS = 5000;
const RETRY_MS = 1000;
/** Anyone can ask for an exchange, and that must not flood the provider. */
const MAX_EXCHANGES_AT_ONCE = 16;

type TokenResponse = Partial<Record<'id_token' | 'refresh_token' | 'error' | 'error_description', string>>;

const tryLater = (message: string): RemitError =>
  new RemitError('UNAVAILABLE', message, { retry_after_ms: RETRY_MS });

/** The bus as a client of the OpenID Connect provider with which people sign in. `JwtVerifier` checks its ID tokens. */
export class OidcClient {
  private metadata?: Promise<IssuerMetadata>;
  private exchanges = 0;

  constructor(
    private readonly provider: JwtIssuer,
    private readonly secret: string | undefined,
    private readonly logger: Logger,
  ) {}

  async authorizationUrl(): Promise<string> {
    const { authorization_endpoint = '', scopes_supported } = await this.discover();
    if (!isSecureUrl(authorization_endpoint))
      this.fail(new Error('It has no https:// authorization_endpoint.'));
    // OpenID Connect grants a refresh token only with this scope and this prompt.
    const refreshes = scopes_supported?.includes('offline_access');
    const params = {
      ...(refreshes ? { scope: 'openid offline_access', prompt: 'consent' } : { scope: 'openid' }),
      ...this.provider.authorization_params,
      client_id: this.provider.client_id,
      response_type: 'code',
      code_challenge_method: 'S256',
    };
    const url = new URL(authorization_endpoint);
    for (const [name, value] of Object.entries(params)) if (value) url.searchParams.set(name, value);
    return url.href;
  }

  async exchange(grant: SignOnGrant): Promise<Pick<SignOnTokens, 'token' | 'refresh_token'>> {
    const { token_endpoint = '' } = await this.discover();
    if (this.exchanges >= MAX_EXCHANGES_AT_ONCE) throw tryLater('Too many sign-ins are under way.');
    this.exchanges++;
    const previous = 'refresh_token' in grant ? grant.refresh_token : undefined;
    const answer = await this.post(token_endpoint, {
      ...grant,
      grant_type: previous ? 'refresh_token' : 'authorization_code',
    })
      .catch(this.fail)
      .finally(() => this.exchanges--);
    if (answer.id_token) return { token: answer.id_token, refresh_token: answer.refresh_token ?? previous };
    const why = shorten(answer.error_description ?? answer.error ?? 'it gave no ID token', 200);
    throw new RemitError('UNAUTHENTICATED', `The sign-on provider refused: ${why}. Sign in again.`);
  }

  private async post(url: string, fields: Record<string, string>): Promise<TokenResponse> {
    const client_id = this.provider.client_id as string;
    const basic = this.secret && [client_id, this.secret].map(encodeURIComponent).join(':');
    const { status = 0, text } = await requestIssuer(this.provider, url, {
      form: new URLSearchParams({ ...fields, client_id }),
      authorization: basic && `Basic ${Buffer.from(basic).toString('base64')}`,
      signal: AbortSignal.timeout(TIMEOUT_MS),
    });
    if (status === 429 || status >= 500 || !text.trimStart().startsWith('{'))
      throw new Error(`${url} answered with HTTP ${status}.`);
    return JSON.parse(text) as TokenResponse;
  }

  private discover(): Promise<IssuerMetadata> {
    return (this.metadata ??= discover(this.provider, AbortSignal.timeout(TIMEOUT_MS)).catch(
      (error: unknown) => {
        setTimeout(() => (this.metadata = undefined), RETRY_MS).unref();
        return this.fail(error);
      },
    ));
  }

  private readonly fail = (err: unknown): never => {
    this.logger.warn({ err }, 'the sign-on provider gave no usable answer');
    throw tryLater(`The sign-on provider, ${this.provider.issuer}, gave no usable answer.`);
  };
}
