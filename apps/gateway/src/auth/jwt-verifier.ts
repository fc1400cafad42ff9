import { Inject, Injectable, type OnModuleInit } from '@nestjs/common';
import { decodeJwt, errors, type JWTPayload, jwtVerify } from 'jose';
import { LRUCache } from 'lru-cache';
import { type Login, loginSchema, quote, RemitError } from '#protocol';
import { ProcessControl, ServiceLogger, Settings } from '#service';
import { repeat } from '#util';
import { IssuerKeys } from './issuer-keys';

export interface VerifiedJwt {
  login: Login;
  /** It may have passed: the caller checks it, with no tolerance. */
  expiresAt: number;
}

interface TrustedIssuer {
  audiences: string[];
  keys: IssuerKeys;
}

/** So a key that an issuer withdraws works this much longer at most. */
const KEY_REFRESH_MS = 60_000;
/** A new token's `nbf` is in the future if the issuer's clock is ahead. */
const CLOCK_SKEW_SECONDS = 60;
const CACHED_TOKENS = 10_000;

/** Remit's own tokens have no dots. */
export const looksLikeJwt = (token: string): boolean => /^ey[\w-]+\.[\w-]+\.[\w-]*$/.test(token);

const refused = (why: string): RemitError => new RemitError('UNAUTHENTICATED', `The JWT is refused: ${why}.`);

/** Checks JWTs against REMIT_JWT_ISSUERS. It fetches only from the addresses that the operator has named. */
@Injectable()
export class JwtVerifier implements OnModuleInit {
  private readonly issuers = new Map<string | undefined, TrustedIssuer>();
  /** Over HTTP every request brings the token again, and its signature costs more than most calls. */
  private readonly verified = new LRUCache<string, { jwt: VerifiedJwt; keysVersion: number }>({
    max: CACHED_TOKENS,
  });

  constructor(
    @Inject(Settings) { jwtIssuers = [] }: Settings,
    @Inject(ServiceLogger) logger: ServiceLogger,
    @Inject(ProcessControl) private readonly control: ProcessControl,
  ) {
    for (const config of jwtIssuers) {
      const trusted = this.issuers.get(config.issuer) ?? {
        audiences: [],
        keys: new IssuerKeys(config, logger),
      };
      // An ID token's audience is the client that asked for it.
      trusted.audiences.push(...[config.audience, config.client_id ?? []].flat());
      this.issuers.set(config.issuer, trusted);
    }
  }

  onModuleInit(): void {
    const { control } = this;
    for (const { keys } of this.issuers.values())
      void repeat(
        KEY_REFRESH_MS,
        control.signal,
        () => keys.refresh(),
        (error) => control.fail(error),
      );
  }

  async verify(token: string, tokenSha256: string): Promise<VerifiedJwt> {
    const cached = this.verified.get(tokenSha256);
    if (cached && cached.keysVersion === this.issuers.get(cached.jwt.login.issuer)?.keys.version)
      return cached.jwt;
    try {
      const { iss: issuer } = decodeJwt(token);
      const trusted = this.issuers.get(issuer);
      if (!issuer || !trusted)
        throw refused(`its issuer, ${quote(String(issuer))}, is not in REMIT_JWT_ISSUERS`);
      const keysVersion = trusted.keys.version;
      const { sub, exp = 0 } = await claimsOf(token, trusted);
      // A refusal's record names the login in its header, which holds no free text.
      const { data: login } = loginSchema.safeParse({ issuer, subject: sub });
      if (!login) throw refused('"sub" must be 1 to 512 printable ASCII characters');
      const jwt = { login, expiresAt: exp * 1000 };
      this.verified.set(tokenSha256, { jwt, keysVersion });
      return jwt;
    } catch (error) {
      throw error instanceof RemitError ? error : refused((error as Error).message);
    }
  }
}

async function claimsOf(token: string, { keys, audiences }: TrustedIssuer): Promise<JWTPayload> {
  const rules = { audience: audiences, requiredClaims: ['sub', 'exp'], clockTolerance: CLOCK_SKEW_SECONDS };
  try {
    return (await jwtVerify(token, keys.find, rules)).payload;
  } catch (error) {
    // Its signature is good, so the refusal can say whose token it was.
    if (error instanceof errors.JWTExpired) return error.payload;
    throw error;
  }
}
