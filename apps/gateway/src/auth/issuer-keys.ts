import { createLocalJWKSet, errors, type JSONWebKeySet, type JWTVerifyGetKey } from 'jose';
import { unavailable } from '#protocol';
import type { JwtIssuer } from '#service';
import type { Logger } from '#util';
import { discover, fetchDocument } from './issuer-requests';

/** NATS waits five seconds for the verdict on a login. */
const FETCH_TIMEOUT_MS = 3000;
/** Anyone can send a token that names an unknown key, and that must not flood the issuer. */
const MIN_FETCH_GAP_MS = 1000;

/**
 * One issuer's public keys. A fetch that fails leaves the last ones in use, however old, which is where
 * jose's own remote key set would refuse every token.
 */
export class IssuerKeys {
  /** Rises whenever the keys have changed. */
  version = 0;
  private keys?: { text: string; find: JWTVerifyGetKey };
  private fetching?: Promise<void>;
  /** When a token last caused a fetch. */
  private missedAt = -Infinity;

  constructor(
    private readonly config: JwtIssuer,
    private readonly logger: Logger,
  ) {}

  readonly find: JWTVerifyGetKey = async (header, token) => {
    try {
      if (this.keys) return await this.keys.find(header, token);
    } catch (error) {
      if (!(error instanceof errors.JWKSNoMatchingKey)) throw error;
    }
    if (performance.now() - this.missedAt >= MIN_FETCH_GAP_MS) {
      await this.refresh();
      this.missedAt = performance.now();
    }
    if (!this.keys) throw unavailable(`The keys of ${this.config.issuer} cannot be fetched.`);
    return this.keys.find(header, token);
  };

  /** It never fails. */
  async refresh(): Promise<void> {
    this.fetching ??= this.fetchKeys()
      .catch((err: unknown) =>
        this.logger.warn({ err, issuer: this.config.issuer }, "an issuer's keys cannot be fetched"),
      )
      .finally(() => (this.fetching = undefined));
    await this.fetching;
  }

  private async fetchKeys(): Promise<void> {
    const signal = AbortSignal.timeout(FETCH_TIMEOUT_MS);
    const url = this.config.jwks_url ?? (await discover(this.config, signal)).jwks_uri;
    const text = await fetchDocument(this.config, url, signal);
    if (text === this.keys?.text) return;
    this.keys = { text, find: createLocalJWKSet(JSON.parse(text) as JSONWebKeySet) };
    this.version++;
  }
}
